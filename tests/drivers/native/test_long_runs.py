"""Runs that outgrow their context, or go round in circles."""

import json
import re
from itertools import pairwise

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.runs.transcript import ModelReply, Prompt, ToolCall, ToolResult
from retinue.drivers.native.repetition import LoopDetector
from retinue.drivers.native.window import ContextWindow
from tests.support.model_server import WIRES, call, error, say, turn
from tests.support.project import MODELS

STEPS = 2000


def agent(project, context):
    budget = f"{{turns: 5000, tool_calls: 5000, tokens: 1000000000, cost: 9000, context: {context}}}"
    project.write(project.state / "agents/long.md", f"---\nbudget: {budget}\n---\nRead on.")


def counted(request, *calls):
    """A reply from a server whose tokenizer makes one token of three bytes."""
    return turn("" if calls else "Done.", calls, usage=(len(request.raw) // 3, 10))


def step_of(request):
    """The newest result says which file it was, since the turns before it may have been cut."""
    return int(re.search(r"note (\d+)", request.results[-1])[1]) + 1 if request.results else 0


def test_two_thousand_steps_never_send_more_than_the_context_and_memory_stays_flat(project):
    agent(project, 32_000)
    for number in range(STEPS):
        project.write(f"notes/{number}", f"note {number}\n" + f"{number:x} lorem ipsum\n" * 150)
    sizes, memory, starts, project.server.record = [], {}, [], False

    def reply(request):
        sizes.append(len(request.raw) // 3)
        starts.append(request.results[0][:12] if request.results else "")
        assert request.prompts[0] == "Read every note."
        if (step := step_of(request)) in (200, STEPS):
            memory[step] = psutil.Process(asking.pid).memory_info().rss
        return counted(request, *[("read", {"path": f"notes/{step}"})] * (step < STEPS))

    project.server.script = reply
    with project.start("ask", "long", "Read every note.", "--json", stderr=None) as asking:
        run = json.loads(asking.communicate()[0])

    assert (run["output"], run["usage"]["tool_calls"]) == ("Done.", STEPS)
    assert 24_000 < max(sizes) <= 32_000
    assert memory[STEPS] - memory[200] < 5e6
    cuts = project.events(type="context_cut")
    assert len(cuts) == sum(before != after for before, after in pairwise(starts[1:])) < STEPS / 10
    assert len(project.events(type="call_finished")) == STEPS


@pytest.mark.parametrize("wire", WIRES)
def test_a_cut_keeps_the_objective_and_the_working_state_and_is_the_same_after_a_resume(project, wire):
    agent(project, 6000)
    project.write("big", "note 0\n" + "many words here\n" * 5000)
    for number in range(1, 30):
        project.write(f"{number}", f"note {number}\n" + "words " * 200)

    def reply(request):
        if not request.results:
            return counted(
                request, ("write", {"path": "made.txt", "content": "x"}), ("read", {"path": "big"})
            )
        if (step := step_of(request)) == 30:
            return error(503, "away", {"retry-after": "100000"})
        return counted(request, ("read", {"path": str(step)}))

    project.server.script = reply
    project.run("ask", "long", "The objective.", "--allow", "write", "--model", MODELS[wire], code=4)
    last = project.server.requests[-1]
    project.run("resume", "last", code=4)

    assert project.server.requests[-1].raw == last.raw
    assert max(len(request.raw) for request in project.server.requests) // 3 <= 6000
    assert last.prompts[0] == "The objective."
    assert "Files changed so far: made.txt" in last.prompts[1]
    assert "left out to fit" in project.server.requests[1].results[-1]


def test_a_window_that_the_server_reveals_is_kept_to_from_then_on(project):
    for number in range(40):
        project.write(f"{number}", f"note {number}\n" + "words " * 300)

    def reply(request):
        if len(request.raw) > 25_000:
            return error(400, "Too much", code="context_length_exceeded")
        return counted(request, *[("read", {"path": str(step := step_of(request))})] * (step < 40))

    project.server.script = reply
    assert project.json("ask", "scout", "Read.")["output"] == "Done."
    assert sum(len(request.raw) > 25_000 for request in project.server.requests) == 1


def test_a_context_smaller_than_the_prompt_fails_before_anything_is_sent(project):
    agent(project, 3000)
    run = project.json("ask", "long", "word " * 4000, code=1)
    assert (run["reason"], project.server.requests) == ("context_overflow", [])
    assert "3,000 tokens is too small" in run["detail"]


@given(st.lists(st.lists(st.integers(0, 40_000), max_size=4), max_size=30), st.integers(600, 20_000))
def test_any_cut_fits_and_parts_no_call_from_its_result(turns, limit):
    window = ContextWindow(300)
    window.add(objective := Prompt("Do it."), is_objective=True)
    for number, sizes in enumerate(turns):
        calls = tuple(ToolCall(f"{number}.{index}", "read", "{}") for index in range(len(sizes)))
        window.measure(None)
        window.add(ModelReply("Next.", calls))
        for made, size in zip(calls, sizes, strict=True):
            window.add(ToolResult(made.id, "x" * size))
        if window.tokens > limit:
            window.apply(window.plan_cut(limit, lambda _, size: "n" * size))
        messages = window.messages
        asked = [made.id for each in messages if isinstance(each, ModelReply) for made in each.calls]
        assert asked == [each.call for each in messages if isinstance(each, ToolResult)]
        assert window.tokens <= limit
        assert objective in messages


def warnings(request):
    return [prompt for prompt in request.prompts if "Note from the runtime" in prompt]


SHUFFLED = [
    turn(calls=[("read", text)]) for text in ('{"path":"no","limit":1}', '{ "limit": 1, "path": "no" }')
]


@pytest.mark.parametrize(
    ("steps", "reason", "calls"),
    [
        (SHUFFLED, "loop_failure", 3),
        ([call("read", path="a"), call("read", path="no")], "loop_cycle", 10),
        ([call("read", path="a")], "loop_repeat", 10),
        ([turn(calls=[("read", {"path": "no"})] * 5)], "loop_failure", 10),
    ],
)
def test_a_loop_ends_the_run_after_one_warning(project, steps, reason, calls):
    project.write("a", "text")
    project.server.script = lambda request: steps[request.turn % len(steps)]
    run = project.json("ask", "scout", "Go.", code=1)
    assert (run["reason"], run["usage"]["tool_calls"]) == (reason, calls)
    assert len(warnings(project.server.requests[-1])) == 1


def test_a_test_that_fails_again_after_each_new_edit_is_no_loop(project):
    steps = [
        step
        for n in range(6)
        for step in (call("write", path=f"{n}", content="x"), call("exec", argv=["false"]))
    ]
    project.server.script = [*steps, say("Done.")]
    project.run("ask", "coder", "Go.", "--allow", "write", "--allow", "exec")
    assert warnings(project.server.requests[-1]) == []


def test_the_count_survives_a_resume_and_not_a_new_prompt(project):
    failing, away = call("read", path="no"), error(503, "away", {"retry-after": "100000"})
    project.server.script = [failing, failing, away]
    project.run("ask", "scout", "Go.", code=4)
    project.server.script = [failing, failing, failing, failing, say("Done.")]
    assert project.json("resume", "last", code=1)["usage"]["tool_calls"] == 3
    assert len(warnings(project.server.requests[-1])) == 1
    project.run("ask", "scout", "Once more.", "--continue", "last")


def test_what_the_model_itself_has_just_written_may_be_dense_too(project):
    agent(project, 12_000)
    sizes = []

    def reply(request):
        dense = request.raw.count(b"0f") * 2
        sizes.append((len(request.raw) - dense) // 4 + dense // 2)
        calls = [("write", {"path": "key", "content": "0f" * 12_000})] * (len(sizes) == 1)
        return turn("" if calls else "Done.", calls, usage=(sizes[-1], 10))

    project.server.script = reply
    project.run("ask", "long", "Go.", "--allow", "write")
    assert max(sizes) <= 12_000


def test_a_call_that_crashes_cut_off_again_and_again_is_no_loop():
    def detected(error):
        detector = LoopDetector()
        for number in map(str, range(5)):
            detector.add(ToolCall(number, "read", "{}"), ToolResult(number, "", error))
        return detector.detect()

    assert detected("interrupted") is None and detected("not_found").reason == "loop_failure"
