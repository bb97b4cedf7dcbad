"""The queue, workers, schedules and notifications."""

import asyncio
import json
import signal
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from retinue import Retinue
from retinue.core import limits
from retinue.ledger import schedules as stored
from retinue.services.context.app import AppContext
from retinue.services.workers import schedules
from tests.support.agents import approve, install, script, shell, survivors
from tests.support.clock import Clock
from tests.support.model_server import call, error, hang, say
from tests.support.waiting import wait_until


def queue(project, *arguments):
    return project.json("ask", *arguments, "--queue")["id"]


def work(project, *flags, code=0):
    return project.run("worker", "--until-empty", *flags, code=code)


def standing(project, run):
    shown = project.json("show", run)
    return shown["state"], shown["reason"]


def sql(project, statement, *values):
    with closing(sqlite3.connect(project.state / "ledger.db", timeout=60)) as ledger, ledger:
        return ledger.execute(statement, values).fetchall()


def test_a_queued_run_waits_for_a_worker_which_keeps_to_its_concurrency(project):
    together, lock, busy = threading.Barrier(3, timeout=60), threading.Lock(), [0, 0]

    def reply(request):
        with lock:
            busy[:] = busy[0] + 1, max(busy[1], busy[0] + 1)
        together.wait()
        with lock:
            busy[0] -= 1
        return say(request.prompts[0])

    project.server.script = reply
    client = Retinue(project.root, environ=project.environ)
    runs = [client.enqueue("scout", f"Task {number}") for number in range(6)]
    assert (standing(project, runs[0].id), project.server.requests) == (("queued", None), [])

    work(project, "--concurrency", "3")

    assert [client.run(run).output for run in runs] == [f"Task {number}" for number in range(6)]
    assert busy == [0, 3]


def test_a_key_gives_the_same_run_and_refuses_other_content(project):
    first = queue(project, "coder", "Go.", "--key", "k")
    assert queue(project, "coder", "Go.", "--key", "k") == first
    for other in (["Stop."], ["Go.", "--allow", "exec"], ["Go.", "--max-turns", "3"]):
        project.run("ask", "coder", *other, "--queue", "--key", "k", code=5)


@pytest.mark.smoke
def test_a_worker_never_approves_and_a_decision_puts_the_run_back_in_the_queue(project):
    project.server.script = [
        call("write", path="made", content="x"),
        call("ask_user", question="More?"),
        say("No."),
    ]
    run = queue(project, "coder", "Go.")
    work(project, code=4)
    assert (standing(project, run), project.read("made")) == (("waiting", "approval"), None)

    assert approve(project, project.json("show", run)) == 0
    assert (standing(project, run), project.read("made")) == (("queued", None), None)
    work(project, code=4)
    assert project.json("answer", run, "No.")["state"] == "queued"
    work(project)

    assert (standing(project, run), project.read("made")) == (("completed", "answered"), "x")


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("agents/mine.md", "Changed.", "+Changed."),
        ("config.toml", '[policy]\nwrite = "deny"', "come to deny: write"),
    ],
)
def test_what_was_accepted_is_checked_at_the_start(project, file, text, said):
    project.write(project.state / "agents/mine.md", "As accepted.")
    run = queue(project, "mine", "Go.", "--allow", "write")
    project.write(project.state / file, text)
    work(project, code=4)
    assert said in project.json("show", run)["detail"]
    assert (standing(project, run), project.server.requests) == (("waiting", "interrupted"), [])


def test_a_policy_that_is_widened_later_gives_a_queued_run_nothing(project):
    project.server.script = [call("write", path="made", content="x")]
    run = queue(project, "coder", "Go.")
    project.configure('[policy]\nwrite = "allow"')
    project.run("trust")
    work(project, code=4)
    assert standing(project, run) == ("waiting", "approval")


def test_a_dead_workers_runs_are_recovered_and_nothing_is_repeated(project):
    steps = {"Think.": hang(), "Act.": shell("coder", "echo once >> log; sleep 600")}
    project.server.script = lambda request: steps[request.prompts[0]]
    thinking, acting = (queue(project, "coder", prompt, "--allow", "exec") for prompt in steps)
    with project.start("worker") as worker:
        project.wait_for_requests(2)
        wait_until(lambda: project.read("log"))
        worker.kill()
        worker.wait()
    assert standing(project, thinking) == ("queued", None)
    project.server.script = lambda _: say("Done.")

    work(project, code=4)

    assert (standing(project, thinking), standing(project, acting)) == (
        ("completed", "answered"),
        ("waiting", "reconciliation"),
    )
    assert project.read("log") == "once\n"
    wait_until(lambda: not survivors(project))


def test_sigterm_drains_and_a_second_one_puts_the_runs_back(project):
    release = threading.Event()
    project.server.script = lambda request: (
        hang() if "Hang" in request.prompts[0] else release.wait(60) and say("Ok.")
    )
    finishing, hanging, later = (queue(project, "scout", prompt) for prompt in ("Finish.", "Hang.", "Later."))
    with project.start("worker", "--concurrency", "2") as worker:
        project.wait_for_requests(2)
        worker.terminate()
        assert any("Finishing 2 runs" in line for line in worker.stderr)
        release.set()
        project.run("watch", finishing)
        worker.terminate()
        assert worker.wait(60) == 0
    assert [standing(project, run) for run in (hanging, later)] == [("queued", None)] * 2
    assert len(project.server.requests) == 2


def test_an_outage_is_waited_out_in_the_queue_a_few_times(project):
    project.server.script = lambda _: error(503, "away", {"retry-after": "20"})
    run = queue(project, "scout", "Go.")
    assert Clock(project).work(code=4) == pytest.approx([30, 120, 480, 1920, 7680], abs=10)
    assert (standing(project, run), len(project.server.requests)) == (("waiting", "interrupted"), 6)


def test_a_queued_run_can_be_cancelled_or_waited_for(project):
    project.server.script = [say("Done.")]
    assert project.json("cancel", queue(project, "scout", "Never."))["state"] == "cancelled"
    assert project.json("ask", "scout", "Soon.", "--queue", "--wait", "0", code=4)["state"] == "queued"
    with project.start("worker"):
        assert project.run("ask", "scout", "Now.", "--queue", "--wait", "60").stdout == "Done.\n"
        project.wait_for_requests(2)
    assert {request.prompts[0] for request in project.server.requests} == {"Soon.", "Now."}


def test_the_queue_has_a_limit(project):
    queue(project, "scout", "Go.")
    columns = [row[1] for row in sql(project, "PRAGMA table_info(runs)")]
    copied = ", ".join({"id": "id || n", "position": "position + n"}.get(name, name) for name in columns)
    numbers = "WITH RECURSIVE numbers(n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers LIMIT ?)"
    sql(project, f"INSERT INTO runs {numbers} SELECT {copied} FROM runs, numbers", limits.QUEUED_RUNS - 2)
    sql(project, "UPDATE changes SET position = 100000")
    queue(project, "scout", "The last.")
    assert project.json("ask", "scout", "One more.", "--queue", code=5)["error"]["code"] == "queue_full"


def test_notify_is_run_once_when_a_run_starts_waiting_and_once_when_it_ends(project):
    line = f"cat >> {project.home}/told; echo $RETINUE_NOTIFY_STATE >> {project.home}/states"
    project.configure(f"notify = {json.dumps(['sh', '-c', line])}")
    project.server.script = [call("write", path="made", content="x"), say("Done.")]
    run = project.json("ask", "coder", "Go.", code=4)
    wait_until(lambda: project.read(project.home / "states") == "waiting\n")
    project.run("deny", "last")
    wait_until(lambda: project.read(project.home / "states") == "waiting\ncompleted\n")
    told = [json.loads(line) for line in project.read(project.home / "told").splitlines()]
    assert [(each["id"], each["reason"]) for each in told] == [
        (run["id"], "approval"),
        (run["id"], "answered"),
    ]


def test_a_notify_command_that_is_missing_costs_the_run_nothing(project):
    project.configure('notify = ["no-such-program"]')
    project.server.script = [say("Done.")]
    project.run("ask", "scout", "Go.")
    assert "no-such-program" in project.events(type="noted")[-1]["message"]


def test_of_two_workers_one_fires_a_schedule_and_the_other_takes_over(project):
    project.server.script = [say("Done.")]
    added = project.json(
        "schedule", "add", "* * * * * *", "scout", "Look.", "--name", "often", "--timezone", "Asia/Tokyo"
    )
    with project.start("worker") as first:
        project.wait_for_requests(1)
        with project.start("worker") as second:
            project.wait_for_requests(3)
            first.send_signal(signal.SIGKILL)
            first.wait()
            runs = Retinue(project.root, environ=project.environ).runs
            fired = len(runs(1000))
            wait_until(lambda: len(runs(1000)) >= fired + 2)
            project.run("schedule", "remove", "often")
            second.terminate()
            second.wait(60)
    keys = [run["key"] for run in project.json("runs")]
    assert len(keys) == len(set(keys)) >= 4
    assert all(added["id"] in key for key in keys)
    assert project.json("schedule", "list") == []


def test_missed_occurrences_collapse_and_a_crash_while_firing_does_not_fire_twice(project):
    project.run("schedule", "add", "@daily", "scout", "Look.", "--timezone", "UTC")
    with AppContext(project.root, project.environ) as app:
        (before,) = schedules.listed(app)
        week_later = before.due + timedelta(days=7, hours=1)

        def fire(now):
            return asyncio.run(schedules.fire_due(app, now))

        (fired,) = fire(week_later)
        assert (fired.due, fire(week_later)) == (before.due + timedelta(days=8), [])
        project.run("cancel", "last")
        stored.update(app.ledger, fired, before)
        assert fire(week_later) == [fired]
        stored.update(app.ledger, fired, replace(fired, order=replace(fired.order, agent="gone")))
        fire(fired.due)
    assert len(project.json("runs")) == 1
    assert "There is no agent `gone`" in project.run("schedule", "list").stderr


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00", ["03-28 01:00", "03-29 00:30"]),
        ("30 2 * * *", "2027-10-30T12:00", ["10-31 00:30", "11-01 01:30"]),
        ("30 2 * * *", "2027-10-31T01:10", ["11-01 01:30"]),
        ("30 * * * *", "2027-10-31T00:00", ["10-31 00:30", "10-31 01:30", "10-31 02:30"]),
    ],
)
def test_an_occurrence_comes_once_across_daylight_saving(cron, start, expected):
    moment = datetime.fromisoformat(start).replace(tzinfo=UTC)
    found = [
        f"{(moment := schedules.next_after(cron, 'Europe/Paris', moment)):%m-%d %H:%M}" for _ in expected
    ]
    assert found == expected


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["61 * * * *", "scout", "Go."], 2, "bad minute"),
        (["every day", "scout", "Go."], 2, "not a cron expression"),
        (["0 0 31 2 *", "scout", "Go."], 2, "0 0 31 2 *"),
        (["@daily", "scout", "Go.", "--timezone", "paris"], 2, "Europe/Paris"),
        (["@daily", "scout", "Go.", "--timezone", "../../etc"], 2, "no time zone"),
        (["@daily", "scuot", "Go."], 3, "`scout`"),
        (["@daily", "scout", "Go.", "--worktree"], 2, "with a commit"),
    ],
)
def test_a_bad_schedule_is_refused(project, arguments, code, said):
    assert said in project.run("schedule", "add", *arguments, code=code).stderr
    assert project.json("schedule", "list") == []


def test_a_typo_in_the_users_settings_holds_the_queue_until_it_is_fixed(project):
    project.server.script = [say("Done.")]
    run, path = queue(project, "scout", "Go."), project.state / "config.toml"
    project.write(path, "[policy")
    assert "config.toml" in project.run("worker", "--until-empty", code=2).stderr
    with project.start("worker") as worker:
        assert any("config.toml" in line for line in worker.stderr)
        assert standing(project, run) == ("queued", None)
        path.unlink()
        project.run("watch", run)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET fact = '{}' WHERE run = ?",
        "UPDATE mandates SET body = '{}' WHERE digest = (SELECT mandate FROM runs WHERE id = ?)",
    ],
)
def test_a_run_that_cannot_be_read_is_parked_and_the_others_go_on(project, damage):
    project.server.script = [say("Done.")]
    bad = queue(project, "coder", "Go.")
    queue(project, "scout", "Go.")
    sql(project, damage, bad)
    assert "Traceback" not in work(project, "--concurrency", "1", code=4).stderr
    assert [run["state"] for run in project.json("runs")] == ["completed", "waiting"]


def test_a_schedule_whose_time_zone_has_gone_stops_nothing_else(project):
    project.server.script = [say("Done.")]
    project.run("schedule", "add", "@daily", "scout", "Look.", "--timezone", "UTC")
    with AppContext(project.root, project.environ) as app:
        (added,) = schedules.listed(app)
        stored.update(app.ledger, added, replace(added, timezone="Old/Name", due=datetime.now(UTC)))
    run = queue(project, "scout", "Go.")
    work(project)
    assert standing(project, run) == ("completed", "answered")
    assert "Old/Name" in project.run("schedule", "list").stderr


def test_starting_a_server_is_no_progress_so_an_outage_is_still_given_up_on(project):
    project.configure('[mcp.shop]\ncommand = ["false"]')
    project.write(project.state / "agents/mine.md", "---\nmcp: [shop]\n---\nShop.")
    run = queue(project, "mine", "Go.", "--allow", "exec", "--allow", "network")
    assert Clock(project).work(code=4) == pytest.approx([30, 120, 480, 1920, 7680], abs=10)
    assert standing(project, run) == ("waiting", "interrupted")


def lead(project, *steps):
    project.write(project.state / "agents/lead.md", "---\ndelegates: [coder]\n---\nLead.")
    leading = [call("delegate", agent="coder", prompt="Work."), say("Led.")]
    project.server.script = lambda request: (leading if request.system.startswith("Lead.") else steps)[
        request.turn
    ]
    return queue(project, "lead", "Go.")


def test_a_tree_parks_with_its_child_and_comes_back_through_the_queue(project):
    run = lead(
        project, call("write", path="made", content="x"), call("ask_user", question="More?"), say("Ok.")
    )
    work(project, code=4)
    assert approve(project, project.json("show", run)) == 0
    work(project, code=4)
    assert standing(project, run) == ("waiting", "input")
    project.run("answer", run, "No.")
    work(project)
    assert (standing(project, run), project.read("made")) == (("completed", "answered"), "x")


def test_a_childs_progress_between_outages_counts_for_its_tree(project):
    away = error(503, "away", {"retry-after": "20"})
    replies = iter([away, call("list"), away, say("Done.")])
    run = lead(project)
    leading = project.server.script
    project.server.script = lambda request: (
        leading(request) if request.system.startswith("Lead.") else next(replies)
    )
    assert Clock(project).work() == pytest.approx([30, 30], abs=10)
    assert standing(project, run) == ("completed", "answered")


def test_a_provider_does_not_load_hooks_that_came_after_its_run_was_queued(project):
    install(project, "claude")
    project.run("trust")
    project.server.script = script(say("Done."))
    run = queue(project, "claude", "Go.")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    project.write(".claude/settings.json", json.dumps({"hooks": hooks}))
    work(project, code=4)
    assert (standing(project, run), project.read("hooked")) == (("waiting", "interrupted"), None)
    assert "retinue trust" in project.run("resume", run, code=5).stderr
    project.run("trust")
    assert project.run("resume", run).stdout == "Done.\n"


def test_a_rule_that_came_to_deny_in_a_folder_above_is_checked_too(project):
    run = queue(project, "scout", "Go.")
    project.configure(f'[workspaces."{project.root.parent}"]\ndeny = ["read **/secret"]')
    work(project, code=4)
    assert "come to deny: read **/secret" in project.json("show", run)["detail"]


def test_an_approval_that_comes_while_a_provider_is_still_parking_is_not_lost(project):
    install(project, "codex")
    project.configure('[policy]\nallow = ["exec sleep ..."]')
    project.write(project.state / "agents/lead.md", "---\ndelegates: [codex]\n---\nLead.")
    project.run("trust")
    leading = [call("delegate", agent="codex", prompt="Work."), say("Led.")]
    project.override_limits(limits, OWNER_SECONDS=1)
    slow = call("exec_command", cmd="sleep 5", yield_time_ms=250)  # well past that limit
    working = script(slow, shell("codex", "touch asked"), say("Done."))
    project.server.script = lambda request: (
        leading[request.turn] if request.system.startswith("Lead.") else working(request)
    )
    run = queue(project, "lead", "Go.")
    with project.start("worker"):
        wait_until(lambda: project.json("approvals"))
        assert approve(project, project.json("show", run)) == 0
        assert project.run("watch", run).returncode == 0


def test_a_run_whose_workspace_is_away_for_now_is_tried_again(project):
    project.server.script = [say("Done.")]
    run, away = queue(project, "scout", "Go."), project.root.with_name("away")
    project.root.rename(away)
    assert "is gone" in project.run("worker", "--until-empty", cwd=project.home, code=4).stderr
    away.rename(project.root)
    work(project)
    assert standing(project, run) == ("completed", "answered")


def test_cancelling_the_child_that_a_tree_waits_for_puts_the_tree_back_in_the_queue(project):
    run = lead(project, call("ask_user", question="More?"))
    work(project, code=4)
    project.run("cancel", project.json("show", run)["children"][0]["id"])
    work(project)
    assert standing(project, run) == ("completed", "answered")
