"""What every driver that converses must do, whichever program is behind it."""

import signal
import sqlite3

import pytest

from tests.support.agents import PROVIDERS, approve, install, script, shell, survivors, turns
from tests.support.model_server import hang, say
from tests.support.project import TIMEOUT
from tests.support.waiting import wait_until

pytestmark = pytest.mark.parametrize("agent", ["coder", *PROVIDERS, "other"])


@pytest.fixture(autouse=True)
def installed(project, agent):
    install(project, agent)


def said(request):
    return "\n".join(request.prompts)


def claude_has_saved_a_reply(project):
    """Claude Code saves its messages in the background, and cannot resume a session that has none."""
    sessions = (project.state / "conversations").rglob("*.jsonl")
    return any(b'"role":"assistant"' in file.read_bytes() for file in sessions)


def test_it_answers_and_a_conversation_goes_on_in_exactly_its_own_session(project, agent):
    project.server.script = script(say("Noted."), say("It was blue."))
    first = project.json("ask", agent, "/help The colour is blue.")
    assert (first["state"], first["output"], first["usage"]["turns"]) == ("completed", "Noted.", 1)
    if agent != "other":
        requests = len(project.server.requests)  # opencode asks for a title too
        assert (first["usage"]["input_tokens"], first["usage"]["output_tokens"]) == (
            100 * requests,
            10 * requests,
        )
    project.json("ask", agent, "The colour is green.")

    again = project.json("ask", agent, "Which colour?", "--continue", first["id"])

    assert (again["output"], again["conversation"]) == ("It was blue.", first["id"])
    assert "/help The colour is blue." in said(last := turns(project)[-1])
    assert "green" not in said(last)
    assert project.events(again["id"], "run_created")[0]["prompt"] == "Which colour?"
    if agent != "other":
        assert (again["usage"]["input_tokens"], again["usage"]["output_tokens"]) == (100, 10)
    with sqlite3.connect(project.state / "ledger.db") as ledger:
        sessions = [session for (session,) in ledger.execute("SELECT session FROM bindings")]
        public = str(ledger.execute("SELECT * FROM events, runs").fetchall())
    assert len(sessions) == (0 if agent == "coder" else 2)
    assert not any(session in public for session in sessions)
    wait_until(lambda: not survivors(project))


def test_a_call_waits_for_its_verdict_and_runs_once_if_approved_and_never_if_denied(project, agent):
    project.server.script = script(
        shell(agent, "echo once >> approved"), shell(agent, "touch denied"), say("Finished.")
    )
    run = project.json("ask", agent, "Go.", code=4)
    assert (run["state"], run["reason"], project.read("approved")) == ("waiting", "approval", None)
    assert "echo once >> approved" in project.run("approvals").stdout

    assert approve(project, run) == 4
    ended = project.json("deny", run["id"], "--message", "Not that.")

    assert (ended["state"], ended["output"], ended["usage"]["tool_calls"]) == ("completed", "Finished.", 2)
    assert (project.read("approved"), project.read("denied")) == ("once\n", None)
    assert len(turns(project)[-1].results) == 2
    results = [event["result"] for event in project.events(type="call_finished")]
    assert [result.get("error") for result in results if "send" not in result["call"]] == [None, "denied"]
    wait_until(lambda: not survivors(project))


def test_cancel_ends_the_turn_and_all_that_it_started(project, agent):
    project.server.script = script(shell(agent, "touch started; sleep 600"), hang())
    run = project.json("ask", agent, "Go.", "--allow", "exec", "--detach")
    wait_until((project.root / "started").exists, timeout=TIMEOUT)

    assert project.json("cancel", run["id"])["state"] == "cancelled"

    wait_until(lambda: not survivors(project))
    assert project.events(type="call_finished")[-1]["result"]["error"] == "uncertain"


def test_killing_retinue_leaves_no_orphan_and_the_call_is_not_repeated(project, agent):
    project.server.script = script(shell(agent, "echo once >> log; sleep 600"), say("Finished."))
    with project.start("ask", agent, "Go.", "--allow", "exec") as asking:
        wait_until(lambda: project.read("log"), timeout=TIMEOUT)
        if agent == "claude":
            wait_until(lambda: claude_has_saved_a_reply(project))
        asking.send_signal(signal.SIGKILL)
    wait_until(lambda: not survivors(project))
    project.server.script = lambda request: say("Finished.")

    assert project.json("resume", "last", code=4)["reason"] == "reconciliation"
    ended = project.json("reconcile", "last", "--happened")

    assert (ended["output"], project.read("log")) == ("Finished.", "once\n")
    last = turns(project)[-1]
    assert "Go." in said(last)
    assert "it did happen" in said(last) + str(last.results)
