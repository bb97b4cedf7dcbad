import json
import os
import subprocess

import pytest

from retinue.core.limits import PROMPT_BYTES
from tests.support.model_server import WIRES, call, hang, say, turn
from tests.support.project import MODELS
from tests.support.waiting import wait_until

PYTEST = ["python", "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]


@pytest.mark.parametrize("wire", WIRES)
def test_coder_fixes_a_failing_test(project, wire):
    project.write("sums.py", "def add(a, b):\n    return a - b\n")
    project.write("test_sums.py", "from sums import add\n\ndef test_add():\n    assert add(2, 3) == 5\n")
    project.commit()
    project.server.script = [
        call("exec", argv=PYTEST),
        turn("Looking.", calls=[("grep", {"pattern": "def add"}), ("read", {"path": "sums.py"})]),
        call("edit", path="sums.py", old="a - b", new="a + b"),
        call("exec", argv=PYTEST),
        call("git_diff"),
        say("Mended `add`."),
    ]

    done = project.run(
        "ask", "coder", "Mend it", "--model", MODELS[wire], "--allow", "write", "--allow", "exec"
    )

    assert done.stdout == "Mended `add`.\n"
    assert "edit sums.py" in done.stderr
    assert {request.wire for request in project.server.requests} == {wire}
    failing, found, content, _, passing, diff = project.results
    assert "1 failed" in failing and "sums.py" in found and "return a - b" in content
    assert "1 passed" in passing and "+    return a + b" in diff
    assert project.git("status", "--porcelain") == " M sums.py\n"
    run = project.json("show", "last")
    assert (run["state"], run["reason"], run["output"]) == ("completed", "answered", "Mended `add`.")
    assert (run["usage"]["turns"], run["usage"]["tool_calls"], run["usage"]["input_tokens"]) == (6, 6, 600)
    assert run["usage"]["cost"] > 0


@pytest.mark.smoke
def test_ask_show_and_runs_print_the_same_run(project):
    project.server.script = [say("Größe ✓")]
    run = project.json("ask", "scout", "How big?")
    assert run["output"] == "Größe ✓"
    assert project.json("show", run["id"][:5]) == run
    assert project.json("runs") == [run]


def test_a_prompt_from_stdin_arrives_whole(project):
    project.server.script = [say("ok")]
    project.run("ask", "scout", "-", input="\ufeffline one\n\n$(line two) ü\n")
    assert project.server.requests[0].prompts == ["line one\n\n$(line two) ü\n"]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        (b" \n", "empty"),
        (b"caf\xe9", "UTF-8"),
        ("hi".encode("utf-16"), "UTF-8"),
        (b"x" * (PROMPT_BYTES + 1), "larger"),
    ],
    ids=["empty", "latin-1", "utf-16", "huge"],
)
def test_a_bad_prompt_is_refused_and_makes_no_run(project, prompt, cause):
    assert cause in project.run("ask", "scout", "-", input=prompt, text=False, code=2).stderr.decode()
    assert project.json("runs") == []


def test_no_prompt_and_no_terminal_is_an_error(project):
    assert project.json("ask", "scout", code=2)["error"]["code"] == "bad_prompt"


@pytest.mark.fresh
def test_failures_are_json_too(project):
    assert project.json("ask", "scuot", "hi", code=3) == {
        "error": {
            "code": "agent_not_found",
            "message": "There is no agent `scuot`.",
            "hint": "Did you mean `scout`?",
        }
    }
    assert project.json("ask", "scout", "hi", "--max-turns", "0", code=2)["error"]["code"] == "bad_usage"
    assert project.json("ask", "scout", "hi", "--max-cost", "nan", code=2)["error"]["code"] == "bad_budget"
    assert "`write`" in project.json("ask", "scout", "hi", "--allow", "writ", code=2)["error"]["hint"]
    assert project.json("ask", "scout", "hi", "--key", "", code=2)["error"]["message"] == "The key is empty."
    assert (
        project.json("ask", "scout", "hi", "--model", b"openai:\xff", code=2)["error"]["code"]
        == "unknown_model"
    )
    assert project.json("rnus", code=2)["error"]["hint"] == "Did you mean `runs`?"


def test_continue_sends_the_history_even_to_another_wire_format(project):
    project.write("a.txt", "alpha")
    project.server.script = [call("read", path="a.txt"), say("It says alpha."), say("Five letters.")]
    first = project.json("ask", "scout", "Read it")
    second = project.json("ask", "scout", "How long?", "--continue", "last", "--model", MODELS["anthropic"])

    request = project.server.requests[-1]
    assert (request.wire, request.prompts) == ("anthropic", ["Read it", "How long?"])
    assert "alpha" in request.results[0]
    assert second["conversation"] == first["conversation"] and second["id"] != first["id"]
    assert second["usage"]["turns"] == 1


def test_continue_keeps_the_model_and_answers_calls_that_never_ran(project):
    project.server.script = [turn(calls=[("list", {}), ("list", {"path": "."})]), say("Done.")]
    project.run("ask", "scout", "Look", "--max-tool-calls", "1", "--model", MODELS["openai"], code=1)
    project.run("ask", "scout", "Go on", "--continue", "last")
    assert project.server.requests[-1].wire == "openai"
    assert project.results[1] == "Not run: the run ended first."


def test_a_conversation_has_one_unended_run_at_a_time(project):
    project.server.script = [call("write", path="a", content="a")]
    project.run("ask", "coder", "Write", code=4)
    assert (
        project.json("ask", "coder", "More", "--continue", "last", code=5)["error"]["code"]
        == "conversation_busy"
    )


def test_a_key_gives_the_same_run_again_and_refuses_other_content(project):
    project.server.script = [say("once")]
    first = project.json("ask", "scout", "Count", "--key", "nightly")
    assert project.json("ask", "scout", "Count", "--key", "nightly") == first
    assert project.json("ask", "scout", "Other", "--key", "nightly", code=5)["error"]["code"] == "key_taken"
    assert len(project.server.requests) == 1


@pytest.mark.fresh
def test_a_detached_run_outlives_the_command_and_can_be_watched(project):
    project.write("asyncio.py", "raise SystemExit('the repository was imported')")
    os.mkfifo(project.root / "gate")
    project.server.script = [call("exec", argv=["cat", "gate"]), say("Through.")]
    run = project.run("ask", "coder", "Wait", "--allow", "exec", "--detach").stdout.strip()
    assert project.json("show", run)["state"] in ("queued", "running")

    with project.start("watch", run, "--json", "--after", "1") as watcher:
        assert json.loads(watcher.stdout.readline())["seq"] == 2
        (project.root / "gate").write_text("open")
        events = [json.loads(line) for line in watcher.stdout]
        assert watcher.wait() == 0
    assert [event["seq"] for event in events] == list(range(3, 3 + len(events)))
    assert events[-1]["state"] == "completed"


def test_wait_ends_only_the_wait(project):
    project.server.script = [hang()]
    assert project.json("ask", "scout", "Slow", "--wait", "0.2", code=4)["state"] in ("queued", "running")
    project.wait_for_requests(1)
    assert project.json("cancel", "last")["state"] == "cancelled"

    project.server.script = [say("Quick.")]
    assert project.run("ask", "scout", "Quick", "--wait", "100").stdout == "Quick.\n"


@pytest.mark.fresh
def test_closed_pipes_lose_nothing(project):
    project.server.script = [call("list"), say("Recorded all the same.")]
    reading, writing = os.pipe()
    os.close(reading)
    with project.start("ask", "scout", "Look", stdout=writing, stderr=writing) as process:
        wait_until(lambda: process.poll() is not None)
    assert project.json("show", "last")["output"] == "Recorded all the same."

    with project.start("show", "last", stdout=writing, stderr=subprocess.PIPE) as process:
        assert process.stderr.read() == ""
    os.close(writing)
    project.run("runs", preexec_fn=lambda: os.close(1))
