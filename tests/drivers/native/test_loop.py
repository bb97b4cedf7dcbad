import json
import re
import socket

import pytest

from retinue.core.limits import CALLS_PER_TURN, INLINE_RESULT_BYTES
from tests.support.model_server import WIRES, call, dropped, error, events, hang, raw, say, turn
from tests.support.project import MODELS


def errors_of(project):
    return [event["result"].get("error") for event in project.events(type="call_finished")]


def in_order(*steps):
    """Successive requests get successive steps, though they repeat one another."""
    remaining = iter(steps)
    return lambda _: next(remaining)


@pytest.mark.parametrize(
    ("flag", "limit", "turns", "calls"),
    [("turns", "3", 3, 3), ("tool-calls", "2", 3, 2), ("tokens", "200", 2, 1), ("cost", "0.0005", 2, 1)],
)
def test_each_budget_stops_the_run_with_its_own_reason(project, flag, limit, turns, calls):
    project.server.script = lambda _: call("list")
    run = project.json("ask", "scout", "Go", f"--max-{flag}", limit, code=1)
    assert (run["state"], run["reason"]) == ("failed", "max_" + flag.replace("-", "_"))
    assert (run["usage"]["turns"], run["usage"]["tool_calls"], len(project.server.requests)) == (
        turns,
        calls,
        turns,
    )


@pytest.mark.parametrize("step", [hang(), call("exec", argv=["sleep", "600"])])
def test_working_time_stops_a_request_or_a_command(project, step):
    project.server.script = [step]
    run = project.json("ask", "coder", "Go", "--allow", "exec", "--max-seconds", "1", code=1)
    assert run["reason"] == "max_seconds" and run["usage"]["seconds"] >= 1


def test_a_budget_holds_across_parking(project):
    project.server.script = lambda _: call("write", path="a", content="a")
    project.run("ask", "coder", "Go", "--max-turns", "2", code=4)
    project.run("deny", "last", code=4)
    assert project.json("deny", "last", code=1)["reason"] == "max_turns"


def test_an_unknown_price_refuses_a_stated_cost_budget_and_is_not_free(project):
    project.environ["RETINUE_MODEL"] = "openai-chat:home-made"
    project.server.script = [say("Hi.")]
    assert (
        project.json("ask", "scout", "Go", "--max-cost", "1", code=2)["error"]["code"]
        == "budget_unmeasurable"
    )
    assert project.server.requests == []

    usage = project.json("ask", "scout", "Go")["usage"]
    assert (usage["cost"], usage["unpriced_tokens"]) == (None, 110)


@pytest.mark.parametrize("status", [400, 200])
@pytest.mark.parametrize(
    "written", ['{"name": "read", "arguments": {"file": "a"}}', '<function=read {"path": </function>']
)
def test_a_call_that_the_server_itself_refuses_is_put_to_the_model(project, status, written):
    body = {"error": {"message": "Failed to call", "code": "tool_use_failed", "failed_generation": written}}
    refusal = raw(json.dumps(body), status=400) if status == 400 else events(body)
    project.server.script = [refusal, say("Done.")]
    assert project.json("ask", "scout", "Go")["output"] == "Done."
    assert project.events(type="call_finished")[0]["result"]["error"] == "bad_arguments"


def test_an_alias_can_state_its_price(project):
    project.configure(
        '[models.mine]\nmodel = "openai-chat:home-made"\nprice = {input = 1000, output = 10000}'
    )
    project.server.script = [say("Hi.", usage=(1000, 100))]
    assert project.json("ask", "scout", "Go", "--model", "mine", "--max-cost", "5")["usage"]["cost"] == 2


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (say("Half of", finish="length"), "answer_truncated"),
        (say("No.", finish="refusal"), "model_refused"),
        (say(""), "answer_empty"),
        (error(401, "Incorrect API key provided: dummy-openai-key"), "model_auth"),
        (error(400, "This model's maximum context length is 8192 tokens."), "context_overflow"),
        (error(400, "Unsupported parameter"), "model_error"),
    ],
)
def test_each_way_for_the_model_to_fail_has_its_reason(project, step, reason):
    project.server.script = [step]
    done = project.run("ask", "scout", "Go", code=1)
    assert f"failed: {reason}" in done.stderr and "dummy-openai-key" not in done.stderr
    assert len(project.server.requests) == 1


def test_mistakes_go_back_to_the_model_as_observations(project):
    mistakes = [
        ("raed", {}),
        ("read", '{"path": '),
        ("read", "[]"),
        ("read", {"path": 7}),
        ("exec", {"argv": ["ls"]}),
    ]
    project.server.script = [turn(calls=[*mistakes, ("read", {"path": "nowhere"})]), say("Sorry.")]
    project.run("ask", "scout", "Go")
    assert errors_of(project)[:5] == ["unknown_tool", *["bad_arguments"] * 3, "unknown_tool"]
    assert "Did you mean `read`?" in project.results[0] and "path: 7 is not of type" in project.results[3]
    assert "nowhere" in project.results[5]


@pytest.mark.parametrize("wire", WIRES)
def test_a_call_cut_by_the_output_limit_never_runs(project, wire):
    calls = [("write", {"path": "whole", "content": "a"}), ("write", '{"path": "cut", "content": "a')]
    project.server.script = [turn(calls=calls, finish="length"), say("Done.")]
    project.run("ask", "coder", "Go", "--allow", "write", "--model", MODELS[wire])
    assert errors_of(project) == [None, "truncated"] and project.read("cut") is None


def test_calls_past_the_limit_of_a_turn_are_not_run(project):
    project.server.script = [turn(calls=[("list", {})] * (CALLS_PER_TURN + 2)), say("Done.")]
    project.run("ask", "scout", "Go")
    assert errors_of(project) == [None] * CALLS_PER_TURN + ["too_many_calls"] * 2


def test_a_large_result_becomes_an_artifact_that_the_model_can_page_through(project):
    def page_on(request):
        if request.turn == 0:
            return call("exec", argv=["seq", "20000"])
        artifact = re.search(r"\b[0-9a-f]{12}\b", request.results[0])[0]
        if "\n20000\n" in request.results[-1] and request.turn > 1:
            return say("Read it all.")
        return call("read_artifact", id=artifact, page=request.turn + 1)

    project.server.script = page_on
    project.run("ask", "coder", "Go", "--allow", "exec", "--max-turns", "10")
    assert all(len(result.encode()) <= INLINE_RESULT_BYTES for result in project.results)
    assert set("\n".join(project.results).split("\n")) >= {str(number) for number in range(1, 20001)}


def test_the_key_reaches_neither_the_ledger_nor_the_model_nor_a_command(project):
    key = project.environ["OPENAI_API_KEY"]
    project.write("notes.txt", f"key={key}\nold\n")
    project.write("AGENTS.md", f"Use {key}.")
    steps = [
        call("read", path="notes.txt"),
        call("exec", argv=["env"]),
        call("edit", path="notes.txt", old="old", new="new"),
    ]
    project.server.script = [*steps, say("Done.")]
    project.run("ask", "coder", f"Is it {key}?", "--allow", "exec", "--allow", "write")

    assert "key=[hidden: OPENAI_API_KEY]" in project.results[0] and "OPENAI" not in project.results[1]
    assert key.encode() not in project.server.requests[-1].raw
    assert not any(key.encode() in path.read_bytes() for path in project.state.rglob("*") if path.is_file())
    project.run("undo", "last")
    assert project.read("notes.txt") == f"key={key}\nold\n"


@pytest.mark.parametrize("wire", WIRES)
def test_passing_faults_are_retried(project, wire):
    slow_down = error(429, "Slow down", {"retry-after": "0.25"})
    project.server.script = in_order(
        dropped(say("Lost " * 20)), slow_down, error(503, "", {"retry-after": "0"}), say("Here.")
    )
    assert project.run("ask", "scout", "Go", "--model", MODELS[wire]).stdout == "Here.\n"
    backoff, *asked = [event["delay"] for event in project.events(type="model_retried")]
    assert 0.37 <= backoff <= 0.5 and asked == [0.25, 0]


def test_a_wait_that_would_pass_the_deadline_parks_the_run_at_once(project):
    project.server.script = [error(429, "Come back tomorrow", {"retry-after": "86400"})]
    run = project.json("ask", "scout", "Go", code=4)
    assert run["reason"] == "interrupted" and "Come back tomorrow" in run["detail"]


def test_a_lost_network_parks_the_run_until_it_is_back(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        run = project.json(
            "ask", "scout", "Go", code=4, env=project.environ | {"OPENAI_BASE_URL": f"http://{address}/v1"}
        )
    assert run["reason"] == "interrupted" and address in run["detail"]
    project.server.script = [say("Back.")]
    assert project.run("resume", "last").stdout == "Back.\n"


def test_a_request_that_is_cut_off_is_charged_with_what_was_reported(project):
    project.server.script = [hang(say("Never ending " * 9, usage=(50_000, 10)))]
    run = project.json("ask", "scout", "Go", "--model", MODELS["anthropic"], "--max-seconds", "3", code=1)
    assert (run["reason"], run["usage"]["input_tokens"]) == ("max_seconds", 50_000)


def test_a_dropped_stream_is_charged_too(project):
    project.server.script = in_order(dropped(say("Lost " * 20, usage=(700, 10))), say("Here."))
    assert project.json("ask", "scout", "Go", "--model", MODELS["anthropic"])["usage"]["input_tokens"] == 800
