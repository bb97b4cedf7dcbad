"""After a restore nothing happens again by itself, and an unfinished run can be reconciled or cancelled."""

import json
from contextlib import closing
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from retinue.ledger import schedules
from retinue.ledger.writer import Ledger
from tests.support.agents import approve, install, running, script, shell, turns
from tests.support.model_server import call, say
from tests.support.waiting import wait_until

COUNT = shell("coder", "echo x >> count")
WAIT = "echo x >> count; while [ ! -e go ]; do sleep 0.05; done; echo y >> count"
LEAD = "---\ntools: [delegate]\ndelegates: [coder]\n---\nYou lead."
HELD = ("waiting", "reconciliation")


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, project):
    if request.param == "postgresql":
        project.share_ledger(request.getfixturevalue("postgresql").new_database())


def back_up(project):
    project.run("ledger", "backup", project.home / "saved")


def restore(project):
    return project.json("ledger", "restore", project.home / "saved", "--yes")


def queue(project, agent="coder", prompt="Go."):
    return project.json("ask", agent, prompt, "--allow", "exec", "--queue")["id"]


def work(project):
    assert project.run("worker", "--until-empty", code=None).returncode in (0, 4)


def standing(project, run):
    shown = project.json("show", run)
    return shown["state"], shown["reason"]


def careful(request):
    """A model that counts once, unless it is told that it may have."""
    return say("Done.") if request.turn or "repeat none" in request.prompts[-1] else COUNT


def test_a_finished_command_is_not_run_again_and_the_agent_is_told(project, either):
    project.server.script = careful
    run = queue(project)
    back_up(project)
    work(project)

    assert restore(project)["waiting"] == [run]
    work(project)

    assert (standing(project, run), project.read("count")) == (HELD, "x\n")
    for refused in (["resume", run], ["answer", run, "Yes."]):
        assert f"retinue reconcile {run[:8]}" in project.run(*refused, code=5).stderr
    project.run("reconcile", run, "--happened", "-m", "It counted.")
    work(project)
    assert (standing(project, run), project.read("count")) == (("completed", "answered"), "x\n")
    prompt, notice = project.server.requests[-1].prompts
    assert prompt == "Go." and "restored from a backup" in notice and "It counted." in notice


def test_a_run_that_did_nothing_since_goes_on(project):
    project.server.script = careful
    run = queue(project)
    back_up(project)
    restore(project)
    back_up(project)
    restore(project)
    project.run("reconcile", run, "--did-not-happen")
    assert project.json("reconcile", run, "--happened", code=5)["error"]["code"] == "nothing_to_reconcile"
    work(project)
    assert (standing(project, run), project.read("count")) == (("completed", "answered"), "x\n")


@pytest.mark.parametrize("decision", ["--happened", "--did-not-happen", "cancel"])
def test_an_approval_that_was_pending_is_withdrawn(project, decision):
    project.server.script = script(COUNT, say("Done."))
    parked = project.json("ask", "coder", "Go.", code=4)
    back_up(project)
    assert approve(project, parked) == 0
    restore(project)
    assert (project.json("approvals"), approve(project, parked)) == ([], 5)

    if decision == "--did-not-happen":
        assert approve(project, project.json("reconcile", parked["id"], decision, code=4)) == 0
        assert project.read("count") == "x\nx\n"
        return
    if decision == "cancel":
        project.run("cancel", parked["id"])
        project.run("ask", "coder", "More.", "--continue", parked["id"])
    else:
        project.run("reconcile", parked["id"], decision)
    assert project.read("count") == "x\n" and "may have been made after the backup" in project.results[0]
    assert "restored from a backup" in project.server.requests[-1].prompts[1]


def test_a_question_is_still_open_after_reconciliation(project):
    project.server.script = script(call("ask_user", question="Which?"), say("Thanks."))
    run = project.json("ask", "coder", "Go.", code=4)["id"]
    back_up(project)
    restore(project)
    assert project.json("reconcile", run, "--happened", code=4)["reason"] == "input"
    assert project.json("answer", run, "That.")["output"] == "Thanks."
    assert project.results == ["That."] and "restored" in project.server.requests[-1].prompts[-1]


def test_a_worker_stops_what_it_was_executing_and_goes_on_with_the_restored_ledger(project, either):
    project.server.script = script(shell("coder", WAIT), say("Done."))
    with project.start("worker", "--concurrency", "2"):
        run = queue(project)
        wait_until(lambda: project.read("count"))
        back_up(project)
        later = queue(project)
        wait_until(lambda: "waits for its turn" in project.run("show", later).stdout)

        restore(project)

        wait_until(lambda: not running(project, WAIT))
        project.write("go", "")
        shown = project.json("show", run)
        assert (shown["state"], shown["reason"]) == HELD and "echo x" in shown["detail"]
        project.run("show", later, code=3)
        project.run("reconcile", run, "--happened")
        wait_until(lambda: standing(project, run) == ("completed", "answered"))
    assert project.read("count") == "x\n" and "it did happen" in project.results[0]
    with project.reader() as ledger:
        assert ledger.problems() == []


def test_a_command_and_a_watcher_whose_run_is_gone_say_so(project, either):
    project.server.script = script(shell("coder", WAIT), say("Done."))
    queue(project)
    back_up(project)
    with project.start("ask", "coder", "Go.", "--allow", "exec") as ask:
        wait_until(lambda: project.read("count"))
        with project.start("watch", "last", "--json") as watch:
            watch.stdout.readline()
            restore(project)
            assert "no longer in the ledger" in "".join(watch.communicate(timeout=60))
        assert "restored from a backup" in ask.communicate(timeout=60)[1] and ask.returncode == 5
    assert not running(project, WAIT)


@pytest.mark.parametrize("damage", ["deleted", "overwritten"])
def test_a_worker_that_outlives_its_ledger_takes_up_the_restored_one(project, damage):
    project.server.script = careful
    run = queue(project)
    back_up(project)
    with project.start("worker"):
        wait_until(lambda: standing(project, run) == ("completed", "answered"))
        if damage == "deleted":
            (project.state / "ledger.db").unlink()
        else:
            (project.state / "ledger.db").write_bytes(b"garbage" * 999)
        restore(project)
        other = queue(project)
        wait_until(lambda: standing(project, other) == ("completed", "answered"))
    assert (standing(project, run), project.read("count")) == (HELD, "x\nx\n")


@pytest.mark.parametrize("ending", ["reconcile", "cancel", "cancel the child"])
def test_a_tree_is_held_and_released_as_a_whole(project, ending):
    project.write(".retinue/agents/lead.md", LEAD)

    def reply(request):
        first = call("delegate", agent="coder", prompt="Count.") if request.prompts[0] == "Go." else COUNT
        return say("Done.") if request.turn else first

    project.server.script = reply
    root = project.json("ask", "lead", "Go.", "--queue")["id"]
    work(project)
    (approval,) = project.json("approvals")
    child = approval["run"]
    back_up(project)
    approve(project, {"approval": approval["id"]})
    work(project)
    assert restore(project)["waiting"] == [root]
    assert standing(project, root) == standing(project, child) == HELD

    if ending == "cancel the child":
        project.run("cancel", child)
        work(project)
        assert standing(project, root) == HELD
    project.run(*(["cancel", root] if ending == "cancel" else ["reconcile", root, "--happened"]))
    work(project)

    wanted = {"reconcile": ["completed"] * 2, "cancel": ["cancelled"] * 2}.get(
        ending, ["completed", "cancelled"]
    )
    assert ([standing(project, run)[0] for run in (root, child)], project.read("count")) == (wanted, "x\n")


@pytest.mark.parametrize(
    ("decision", "state"), [("--happened", "cancelled"), ("--did-not-happen", "completed")]
)
def test_a_program_that_cannot_be_told_to_check_is_started_only_if_it_did_not_run(project, decision, state):
    command = json.dumps(["sh", "-c", "echo x >> count; echo Done."])
    project.configure(f'[providers.plain]\ncommand = {command}\nprotocol = "command"\n')
    allowed = [f"--allow={name}" for name in ("exec", "write", "network", "external")]
    run = project.json("ask", "plain", "Go.", *allowed, "--queue")["id"]
    back_up(project)
    restore(project)
    project.run("reconcile", run, decision, code=int(state == "cancelled"))
    work(project)
    assert (standing(project, run)[0], project.read("count")) == (
        state,
        "x\n" if state == "completed" else None,
    )


def test_claude_code_is_told_what_is_in_doubt(project):
    install(project, "claude")
    project.server.script = script(say("Done."))
    run = queue(project, "claude")
    back_up(project)
    restore(project)
    project.run("reconcile", run, "--happened")
    work(project)
    assert standing(project, run) == ("completed", "answered")
    assert "repeat none of it" in "".join(turns(project)[-1].prompts)


def test_an_occurrence_that_fired_since_the_backup_does_not_fire_again(project, either):
    project.server.script = lambda _: say("Seen.")
    project.run("schedule", "add", "0 0 1 1 *", "scout", "Look.", "--name", "yearly", "--timezone", "UTC")
    with closing(Ledger(project.state, project.address)) as ledger:
        (schedule,) = schedules.schedules(ledger, None)
        schedules.update(ledger, schedule, replace(schedule, due=datetime(2020, 1, 1, tzinfo=UTC)))
    back_up(project)
    work(project)

    assert restore(project)["skipped_schedules"] == ["yearly"]
    work(project)

    with project.reader() as ledger:
        assert (len(project.server.requests), schedules.schedules(ledger, None)[0].due) == (1, schedule.due)


def test_a_request_to_a_member_is_not_pasted_again(project, team):
    team.launch("ann", "--save")
    team.quit("ann")
    first, second = team.send("ann", "First."), team.send("ann", "Second.")
    back_up(project)
    team.resume("ann")
    team.ended(second)

    assert restore(project)["waiting"] == [first, second]

    project.run("team", "list")
    assert standing(project, first) == standing(project, second) == HELD
    project.run("cancel", first)
    project.run("reconcile", second, "--did-not-happen")
    assert standing(project, second) == ("queued", None)
    assert len(team.texts("ann")) == 2
