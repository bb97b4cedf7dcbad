"""Tasks that a worker on another host does, and that the user then lands."""

import os

import pytest

from retinue.services.cluster import clones
from retinue.services.context.app import AppContext
from tests.support.agents import install
from tests.support.cluster import ALLOW_ALL
from tests.support.tasks import BREAK, GUT, MEND, make_shop, subjects
from tests.support.waiting import wait_until

APPROVE, REJECT = {"verdict": "approve"}, {"verdict": "reject", "findings": [{"text": "Add two."}]}


@pytest.fixture
def players(cluster, project):
    make_shop(project)
    project.git("push", "--quiet", "origin", "main")
    return project.server.script


def queued(cluster, prompt, *flags):
    run = cluster.user.json("task", "coder", prompt, "--queue", *flags)["id"]
    cluster.settled(run)
    return cluster.user.json("show", run)


def test_a_task_is_tried_twice_reviewed_and_continued_on_a_worker_and_lands_here(cluster, project, players):
    players["it"] = [f"{BREAK}; printf '\\0\\377' > one", MEND, "touch two", "touch three"]
    players.reviews = [REJECT, APPROVE]
    worker = cluster.host().work()
    first = queued(cluster, "Do it", "--review", "scout")
    assert (first["result"], first["attempts"], first["host"]) == ("verified", 3, worker.name), first[
        "detail"
    ]
    assert first["checks"][0]["passed"] and first["review"]["verdict"] == "approve"
    assert "AssertionError: 2 != 3" in players.prompts["it"][1] and "Add two." in players.prompts["it"][2]
    assert project.git("branch").split() == ["*", "main"]

    assert (
        project.json("task", "coder", "More", "--continue", first["id"], code=2)["error"]["code"]
        == "needs_queue"
    )
    second = queued(cluster, "More", "--continue", first["id"])
    assert (second["result"], second["attempts"]) == ("verified", 4), second["detail"]

    project.write("mine", "")
    project.commit()
    project.git("checkout", "--quiet", "-b", "elsewhere")
    landed = project.json("land", first["id"])
    assert landed["landed"] and landed["checks"][0]["passed"] and landed["host"] != worker.name
    assert subjects(project)[-2:] == ["Start", "Do it"] and "Do it" not in subjects(project, "elsewhere")
    project.git("checkout", "--quiet", "main")
    assert ((project.root / "one").read_bytes(), project.read("three")) == (b"\0\xff", "")
    assert project.json("land", first["id"], code=5)["error"]["code"] == "already_landed"


def test_what_a_task_adds_after_it_has_landed_lands_too(cluster, project, players):
    players["it"] = ["touch one spare", "echo two > two; rm spare"]
    cluster.host().work()
    run = queued(cluster, "Do it")["id"]
    project.run("land", run)
    queued(cluster, "More", "--continue", run)
    assert project.json("land", run)["diff_size"]["files"] == 2
    assert [project.read(name) for name in ("one", "two", "spare")] == ["", "two\n", None]
    assert project.json("land", run, code=5)["error"]["code"] == "already_landed"


def test_a_workers_verdict_is_not_taken_on_trust(cluster, project, players):
    players["it"] = [GUT]
    cluster.host().work()
    run = queued(cluster, "Do it")
    assert run["result"] == "flagged"
    adopted = project.json("land", run["id"], code=1)
    assert (adopted["result"], adopted["landed"]) == ("flagged", False)
    accepted = project.json("land", run["id"], "--accept")
    assert (accepted["landed"], accepted["conversation"]) == (True, adopted["id"])


def test_a_worker_that_is_killed_during_the_checks_runs_them_again(cluster, project, players):
    players["it"] = ["touch new"]
    worker = cluster.host().work()
    held = "sh -c 'touch reached; until test -e go; do sleep 0.1; done'"
    run = project.json("task", "coder", "Do it", "--queue", "--check", held)["id"]

    def reached():
        return next(worker.state.glob("worktrees/*-check/reached"), None)

    wait_until(reached)
    worker.kill()
    for marker in worker.state.glob("worktrees/*.ready"):
        os.utime(marker, (0, 0))
    with AppContext(worker.root, worker.environ) as app:
        assert clones.unused(app) == []
    reached().unlink()
    asked = len(project.server.requests)
    worker.work()
    wait_until(reached).with_name("go").touch()
    assert cluster.settled(run).state == "completed" and len(project.server.requests) == asked
    assert [check["passed"] for check in project.json("show", run)["checks"]] == [True, True]
    assert "new" in project.run("show", run, "--patch").stdout
    assert list(worker.state.glob("worktrees/*-check*")) == []


@pytest.mark.parametrize("flags", [["--land"], ["--best-of=2", "--land"]])
def test_a_task_that_lands_stays_on_its_own_host(cluster, project, players, flags):
    players["it"], players["that"] = ["touch new"], ["touch other"]
    cluster.host().work()
    run = project.json("task", "coder", "Do it", "--queue", *flags)["id"]
    assert queued(cluster, "Do that")["result"] == "verified"
    assert project.json("show", run)["state"] == "queued"
    project.configure(ALLOW_ALL)
    project.run("trust")
    with project.start("worker"):
        assert cluster.settled(run).state == "completed"
    assert subjects(project)[-1] == "Do it"


def test_a_workers_settings_cap_a_task(cluster, project, players):
    players["it"] = ["touch new"]
    cluster.host('[policy]\nexec = "deny"').work()
    run = queued(cluster, "Do it")
    assert (run["state"], run["result"], run["checks"][0]["ran"]) == ("failed", "unchanged", False)


def test_a_task_waits_for_a_worker_that_has_its_agents_program(cluster, project, players):
    players["it"] = [f"{BREAK}; touch new", MEND]
    able = cluster.host(providers=["claude"])
    install(project, "claude")
    install(able, "claude")
    other = cluster.host().work()
    run = project.json("task", "claude", "Do it", "--queue")["id"]
    wait_until(lambda: "does not take the runs of `claude`" in (project.json("show", run)["detail"] or ""))
    other.process.terminate()
    able.work()
    done = cluster.settled(run)
    assert (done.state, done.host, len(players.prompts["it"])) == ("completed", able.name, 2), done.detail


def test_an_agent_that_no_worker_has_is_refused(project, players):
    project.write(project.state / "agents/mine.md", "---\ntools: [write]\n---\nWork.")
    for agents in (["mine"], ["coder", "--review", "mine"]):
        assert "will not have your agent" in project.run("task", *agents, "Do it", "--queue", code=2).stderr


def test_a_scheduled_task_goes_to_any_worker_unless_it_lands(cluster, project, players):
    players["it"] = ["touch new"]
    assert project.json("schedule", "add", "@daily", "coder", "Do it", "--land")["upstream"] is None
    project.run("schedule", "add", "* * * * * *", "coder", "Do it", "--task", "--name=often")
    worker = cluster.host().work()
    project.wait_for_requests(1)
    project.run("schedule", "remove", "often")
    run = cluster.settled(project.json("runs")[-1]["id"])
    assert (run.kind, run.state, run.host) == ("task", "completed", worker.name), run.detail
    assert project.json("land", run.id)["landed"] and project.read("new") == ""
