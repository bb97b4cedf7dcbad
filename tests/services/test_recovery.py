import os
import resource
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from retinue import Retinue
from retinue.core.limits import CLOCK_GAP_SECONDS
from retinue.system.files import temporary_path
from retinue.system.locks import Lock
from tests.support.agents import running
from tests.support.model_server import call, hang, say
from tests.support.waiting import wait_until

# Leaves a mark, starts a child that escapes the process group, and never ends.
ESCAPE = "import os, signal; os.setsid(); open('escaped', 'w'); signal.pause()"
STUCK = ["sh", "-c", f'echo once >> marks; python -c "{ESCAPE}" & wait']


def stuck_processes(project):
    wait_until((project.root / "escaped").exists)
    shell, escaped = running(project, STUCK[-1]), running(project, ESCAPE)
    assert len(shell) == len(escaped) == 1
    return shell + escaped


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def crash_during_a_command(project):
    project.server.script = [call("exec", argv=STUCK), say("Finished.")]
    with project.start("ask", "coder", "Go", "--allow", "exec"):
        return stuck_processes(project)


def crash_during_a_request(project, agent="coder", before=()):
    project.server.script = [*before, hang()]
    with project.start("ask", agent, "Go", "--allow", "exec", "--allow", "write"):
        project.wait_for_requests(len(before) + 1)
    project.server.script = [*before, say("Finished.")]


def lose_events_after_the_intent(project):
    """Puts the ledger as a crash just after the intent would have left it. No kill could be aimed so well."""
    seq = project.events(type="call_started")[-1]["seq"]
    with closing(sqlite3.connect(project.state / "ledger.db")) as ledger, ledger:
        ledger.execute("DELETE FROM events WHERE seq > ?", [seq])
        ledger.execute("UPDATE runs SET last_seq = ?", [seq])


@pytest.mark.smoke
def test_resume_reuses_stored_results(project):
    crash_during_a_request(
        project, before=[call("exec", argv=["sh", "-c", "echo once >> marks; echo result-$$"])]
    )
    before = project.results
    run = project.json("show", "last")
    assert (run["state"], run["reason"]) == ("waiting", "interrupted")

    assert project.run("resume", run["id"], cwd=project.home).stdout == "Finished.\n"
    assert project.results == before
    assert project.read("marks") == "once\n"
    assert project.run("resume", "last").stdout == "Finished.\n"
    assert len(project.server.requests) == 3


@pytest.mark.parametrize(
    ("finding", "told"), [("--happened", "did happen"), ("--did-not-happen", "did not happen")]
)
def test_an_interrupted_command_is_killed_and_waits_for_reconciliation(project, finding, told):
    processes = crash_during_a_command(project)
    for _ in range(2):
        run = project.json("resume", "last", code=4)
        assert (run["state"], run["reason"]) == ("waiting", "reconciliation")
        assert "echo once" in run["detail"]
    assert all(map(is_gone, processes))

    assert project.json("reconcile", "last", finding, "-m", "I looked.")["state"] == "completed"
    assert told in project.results[0] and "I looked." in project.results[0]
    assert project.read("marks") == "once\n"


def test_reconcile_needs_a_call_in_doubt_and_one_finding(project):
    crash_during_a_request(project)
    assert project.json("reconcile", "last", "--happened", code=5)["error"]["code"] == "nothing_to_reconcile"
    project.run("reconcile", "last", code=2)
    project.run("reconcile", "last", "--happened", "--did-not-happen", code=2)


def test_an_interrupted_read_is_reported_and_not_run_again(project):
    project.write("a.txt", "alpha")
    crash_during_a_request(project, before=[call("read", path="a.txt")])
    lose_events_after_the_intent(project)
    project.run("resume", "last")
    assert project.results == ["This call was interrupted, and changed nothing."]


@pytest.mark.parametrize(
    ("content", "told"), [("new", "Wrote a.txt."), ("old", "before it wrote"), ("other", None)]
)
def test_an_interrupted_edit_is_settled_from_its_hashes(project, content, told):
    file = project.write("a.txt", "old")
    crash_during_a_request(project, before=[call("edit", path="a.txt", old="old", new="new")])
    lose_events_after_the_intent(project)
    file.write_text(content)
    draft = project.write(temporary_path(file, project.json("show", "last")["id"]), "half")

    run = project.json("resume", "last", code=0 if told else 4)
    assert told in project.results[0] if told else run["reason"] == "reconciliation"
    assert file.read_text() == content and not draft.exists()


def test_a_second_resumer_is_refused(project):
    crash_during_a_request(project)
    project.server.script = [hang()]
    with project.start("resume", "last"):
        project.wait_for_requests(2)
        assert project.json("resume", "last", code=5)["error"]["code"] == "run_owned"
        assert project.json("show", "last")["state"] == "running"


def test_an_owner_that_has_parked_its_run_is_given_time_to_let_go(project, monkeypatch):
    def let_go_once_refused(*arguments, **options):
        lock = acquire(*arguments, **options)
        owners.release()
        return lock

    project.server.script = [call("ask_user", question="Which?"), say("Done.")]
    client, acquire = Retinue(project.root, environ=project.environ), Lock.acquire
    run = client.ask("coder", "Go")
    with project.reader() as ledger:
        owners = acquire(ledger.lock_path(run.id), 0)
    monkeypatch.setattr(Lock, "acquire", let_go_once_refused)
    assert client.answer(run, "Blue.").output == "Done."


def test_a_changed_definition_is_refused_with_the_difference(project):
    file = project.write(".retinue/agents/poet.md", "---\ntools: [read]\n---\nWrite sonnets.\n")
    crash_during_a_request(project, "poet")
    file.write_text("---\ntools: [read, exec]\n---\nWrite haiku.\n")

    error = project.json("resume", "last", code=5)["error"]
    assert error["code"] == "definition_changed"
    assert "-Write sonnets.\n+Write haiku." in error["message"] and '+    "exec"' in error["message"]

    file.write_bytes(b"---\r\ntools: [read]  # the same\r\n---\r\nWrite sonnets.\r\n")
    project.run("resume", "last")


def test_a_resumed_run_keeps_its_frozen_policy_and_instructions(project):
    project.write("AGENTS.md", "Use tabs.")
    project.server.script = [hang()]
    with project.start("ask", "coder", "Go"):
        project.wait_for_requests(1)
    project.write("AGENTS.md", "Use spaces.")
    project.configure('[policy]\nwrite = "allow"')
    project.environ["RETINUE_TRUST"] = "1"
    project.server.script = [call("write", path="a", content="a")]

    assert project.json("resume", "last", code=4)["reason"] == "approval"
    assert project.server.requests[-1].system.endswith("Use tabs.")


@pytest.mark.parametrize("way", ["ctrl-c", "cancel"])
def test_cancelling_kills_the_whole_tree(project, way):
    project.server.script = [call("exec", argv=STUCK), say("Understood.")]
    with project.start("ask", "coder", "Go", "--allow", "exec") as process:
        processes = stuck_processes(project)
        process.send_signal(signal.SIGINT) if way == "ctrl-c" else project.run("cancel", "last")
        assert process.wait(60) == 1
    assert all(map(is_gone, processes))
    assert project.json("show", "last")["state"] == "cancelled"
    assert project.json("resume", "last", code=5)["error"]["code"] == "run_ended"

    project.run("ask", "coder", "What happened?", "--continue", "last")
    assert "may have happened" in project.results[0]


def test_cancelling_a_crashed_run_kills_what_it_left(project):
    processes = crash_during_a_command(project)
    assert project.json("cancel", "last")["state"] == "cancelled"
    assert all(map(is_gone, processes))


def test_a_termination_signal_parks_the_run(project):
    project.server.script = [hang()]
    with project.start("ask", "scout", "Go") as process:
        project.wait_for_requests(1)
        process.terminate()
        assert process.wait(60) == 4
    project.server.script = [say("Back.")]
    assert project.run("resume", "last").stdout == "Back.\n"


def test_a_sleeping_machine_spends_no_time(project):
    os.mkfifo(project.root / "gate")
    project.server.script = [call("exec", argv=["sh", "-c", "touch began; cat gate"]), say("Awake.")]
    with project.start(
        "ask", "coder", "Go", "--allow", "exec", "--max-seconds", str(CLOCK_GAP_SECONDS)
    ) as process:
        wait_until((project.root / "began").exists)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(psutil.TimeoutExpired):
            psutil.Process(process.pid).wait(CLOCK_GAP_SECONDS + 0.5)
        process.send_signal(signal.SIGCONT)
        (project.root / "gate").write_text("open")
        assert process.wait(60) == 0


@pytest.mark.parametrize("room", [500_000, 600_000, 700_000])
def test_a_full_disk_parks_the_run_and_loses_nothing(project, room):
    steps = 30
    for step in range(steps):
        project.write(f"{step}.txt", "alpha " * 1000)
    project.server.script = [*(call("read", path=f"{step}.txt") for step in range(steps)), say("Finished.")]

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    run = project.json("ask", "scout", "Go", code=4, preexec_fn=limit_file_size)
    assert (run["state"], run["reason"]) == ("waiting", "interrupted")
    assert "ledger.db" in run["detail"] and "room" in run["detail"]
    sent = project.results

    assert project.run("resume", "last").stdout == "Finished.\n"
    assert project.results[: len(sent)] == sent and len(project.results) == steps
