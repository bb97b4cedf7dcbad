"""Several hosts on one PostgreSQL ledger."""

import asyncio
import threading
from contextlib import closing

import pytest

from retinue.core.errors import ConflictError
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.runs.events import CallStarted, Noted, StateChanged
from retinue.core.runs.run import State, Worktree
from retinue.ledger.writer import Ledger
from tests.support.daemons import PASSWORD, free_port
from tests.support.ledgers import create
from tests.support.model_server import call, say
from tests.support.project import Project

ANYWHERE = Worktree("retinue/aa", "0" * 40, "worktrees/aa", "", "file:///remote.git")
SEND = CallStarted("call", Effect("api_call", "POST /orders", (Capability.EXTERNAL,)))
WRITE = CallStarted("call", Effect("write", "write a", (Capability.WRITE,)))


@pytest.fixture
def hosts(tmp_path, postgresql):
    address = postgresql.new_database()
    with closing(Ledger(tmp_path / "a", address)) as a, closing(Ledger(tmp_path / "b", address)) as b:
        yield a, b


def begun(ledger):
    create(ledger, "aa", queued=True, worktree=ANYWHERE).release()
    ledger.record(claim := ledger.claims.take_if_due("aa"), StateChanged(State.RUNNING))
    return claim


def test_a_host_that_was_cut_off_can_start_nothing_in_the_whole_tree(hosts):
    a, b = hosts
    root = begun(a)
    child = create(a, "bb", "aa", under=root, worktree=ANYWHERE)
    create(a, "cc", "aa", under=root, worktree=ANYWHERE).release()
    assert (b.run("aa").state, b.claims.take("aa"), b.claims.take_if_due("aa")) == ("running", None, None)

    taken = b.claims.take_if_due("aa", by_force=True)

    for attempt in (
        lambda: a.record(root, SEND),
        lambda: a.record(child, SEND),
        lambda: create(a, "dd", "aa", under=root),
        lambda: a.claims.take("cc", under=root),
    ):
        with pytest.raises(ConflictError, match="taken over"):
            attempt()
    root.release()
    assert a.other_holder("aa") == b.host and b.claims.take("bb", under=taken)


def test_an_intent_to_change_files_pins_a_run_and_its_continuations(hosts):
    a, b = hosts
    a.record(claim := begun(a), SEND)
    assert b.run("aa").host is None
    a.record(claim, WRITE)
    assert b.claims.take_if_due("aa", by_force=True) is None
    create(b, "bb", queued=True, worktree=ANYWHERE).release()
    assert b.run("aa").host == b.run("bb").host == a.host


def test_a_waiter_is_woken_by_its_own_run_and_also_after_a_crash_of_the_server(hosts, postgresql):
    a, b = hosts
    mine, others = create(a, "aa"), create(a, "bb")
    cursor = asyncio.run(b.wait_for_change(a.cursor() - 1, 60))
    a.record(others, Noted("x"))
    assert (
        asyncio.run(b.wait_for_change(cursor, 60)) > cursor == asyncio.run(b.wait_for_change(cursor, 0, "aa"))
    )

    postgresql.crash()
    (restart := threading.Thread(target=postgresql.start)).start()
    a.record(mine, Noted("It waited for the server."), durable=False)
    restart.join()

    # Listening again may wake it too, before the write is announced.
    assert asyncio.run(b.wait_for_change(a.cursor() - 1, 60, "aa")) == a.cursor() > cursor
    assert [b.last_seq(run) for run in ("aa", "bb")] == [2, 2]


def test_a_ledger_that_cannot_be_used_is_named_without_its_password(project, postgresql):
    good = postgresql.new_database()
    for address, cause in {
        good.replace(PASSWORD, f"{PASSWORD}x"): "password authentication failed",
        good.replace(str(postgresql.port), str(free_port())): "Connection refused",
        f"{good}x": "does not exist",
        f"{good}?colour=red": "address cannot be read",
        good.replace(PASSWORD, f"a@{PASSWORD}"): "address cannot be read",
        good.replace(PASSWORD, f"a@b:{PASSWORD}"): "address cannot be read",
        good.replace("postgresql:", "mysql:"): "config.toml:1: `ledger`: this is not a PostgreSQL address",
        postgresql.new_database("ENCODING 'LATIN1' TEMPLATE template0"): "has the encoding LATIN1",
    }.items():
        project.write(project.state / "config.toml", f'ledger = "{address}"')
        done = project.run("runs", code=None)
        assert done.returncode in (1, 2) and cause in done.stderr and PASSWORD not in done.stderr
    assert not (project.state / "ledger.db").exists()


def test_a_run_in_a_hosts_own_folder_is_seen_by_all_and_executed_only_there(project, postgresql):
    (project.home / "other").mkdir()
    other = Project(project.home / "other", project.server, forks=project.forks)
    for each in (project, other):
        each.share_ledger(project.address or postgresql.new_database())
    project.write("a", PASSWORD)
    project.server.script = [call("read", path="a"), call("write", path="b", content="b"), say("Done.")]
    run = project.json("ask", "coder", "Go.", code=4)
    queued = project.json("ask", "coder", "Go.", "--queue")

    assert "[hidden: ledger]" in project.results[0]
    other.run("worker", "--until-empty")
    assert other.json("show", queued["id"])["state"] == "queued"
    assert f"are on the host {run['host']}" in other.run("deny", run["approval"], code=5).stderr
    assert project.json("resume", run["id"])["output"] == "Done."
    assert other.json("undo", run["id"], code=5)["error"]["code"] == "other_host"


def test_ledgers_are_copied_whole_into_one_and_their_runs_go_on(project, postgresql):
    address, dumps = postgresql.new_database(), {}
    (project.home / "other").mkdir()
    people = [project, Project(project.home / "other", project.server, forks=project.forks)]
    project.server.script = [
        call("edit", path="a", old="1", new="2"),
        call("ask_user", question="?"),
        say("\0"),
    ]
    project.server.script.insert(0, call("read", path="a"))
    for each in people:
        each.write("a", "1")
        each.write(each.state / "agents/fixer.md", "---\ntools: [read, edit, ask_user]\n---\nFix.")
        run = each.json("ask", "fixer", "Go.", "--allow", "write", code=4)
        each.run("schedule", "add", "@daily", "scout", "Look.", "--timezone", "UTC")
        each.run("tokens", "create", "ci")
        dumps[each] = (run, each.events(), each.json("schedule", "list"))

        counts = each.json("ledger", "copy", address)

        assert [counts[name] for name in ("runs", "events", "artifacts")] == [1, len(dumps[each][1]), 3]
        assert each.json("ledger", "copy", address, code=5)["error"]["code"] == "already_copied"
        assert each.json("answer", "last", "Twice?", code=1)["error"]["code"] == "ledger_moved"
    for each, (run, events, schedules) in dumps.items():
        each.share_ledger(address)
        assert (each.json("show", "last") | {"host": None}, each.events()) == (run, events)
        assert (each.json("schedule", "list"), len(each.json("runs", "--all"))) == (schedules, 2)
        assert each.json("answer", "last", "Yes.")["output"] == "\0"
        assert (each.json("undo", "last")["reverted"], each.read("a")) == (["a"], "1")


def test_a_queued_run_can_be_followed_and_cancelled_despite_a_typo_in_the_settings(project, postgresql):
    project.share_ledger(postgresql.new_database())
    queued = project.json("ask", "scout", "Go.", "--queue")["id"]
    project.configure('[policy]\nwrite = "alow"')

    with project.start("watch", queued) as watching:
        assert watching.stdout.readline()
        assert project.json("cancel", queued)["state"] == "cancelled"
        assert "cancelled" in watching.stdout.read()
