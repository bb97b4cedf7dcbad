"""Runs that go through a real Temporal to workers on other hosts."""

import json
import shutil
import subprocess
import threading
from base64 import b64decode

import psycopg

from retinue.core import limits
from retinue.core.runs.run import short
from tests.support.agents import approve, install, script, shell
from tests.support.cluster import ALLOW_ALL
from tests.support.model_server import call, hang, say
from tests.support.serving import Served
from tests.support.waiting import wait_until


def hosts_of(user, run):
    changes = user.events(run, "state_changed")
    return [event["detail"][3:-1] for event in changes if event["state"] == "running" and "detail" in event]


def test_a_run_is_asked_on_one_host_and_its_work_comes_back_from_another(cluster, project, temporal):
    project.write("shop/retinue.toml", "")
    cluster.push()
    project.write("uncommitted", "")
    project.write(project.state / "agents/lead.md", "---\ntools: [write]\ndelegates: [coder]\n---\nLead.")
    lead = [
        call("write", path="a.txt", content="a\r\n"),
        call("delegate", agent="coder", prompt="Help."),
        say("Done."),
    ]
    coder = [shell("coder", "git log --format=%s -1; ls ..; printf '\\0\\377' > b.bin"), say("Helped.")]
    project.server.script = lambda request: (coder if request.prompts[0] == "Help." else lead)[request.turn]
    del project.environ["OPENAI_API_KEY"]
    worker = cluster.host().work()

    flags = ["--queue", "--wait=60", "--allow=write", "--allow=exec"]
    run = project.json("ask", "lead", "The secret prompt.", *flags, cwd=project.root / "shop")

    assert (run["output"], run["host"], run["worktree"]["url"]) == ("Done.", worker.name, cluster.url)
    assert "Start\nREADME.md\nshop\n" in project.server.requests[-2].results[0] + "\n"
    shown = project.run("show", run["id"]).stdout
    assert "will not see the changes" in shown and "The binary file differs." in shown
    patch = project.run("show", run["id"], "--patch", text=False).stdout
    subprocess.run(["git", "apply", "--3way"], input=patch, cwd=project.root, env=project.environ, check=True)
    assert [(project.root / "shop" / name).read_bytes() for name in ("a.txt", "b.bin")] == [
        b"a\r\n",
        b"\0\xff",
    ]
    history = temporal.run(
        "workflow", "show", "-n", cluster.namespace, "-w", f"retinue-{run['id']}", "-o", "json"
    )
    started = json.loads(history.stdout)["events"][0]["workflowExecutionStartedEventAttributes"]
    assert [json.loads(b64decode(each["data"])) for each in started["input"]["payloads"]] == [run["id"]]


def test_what_no_worker_could_fetch_is_refused_and_a_login_stays_at_home(cluster, project):
    project.git("remote", "set-url", "origin", "https://me:t0ken@git.example.invalid/shop.git")
    run = project.json("ask", "scout", "Look.", "--queue")
    assert run["worktree"]["url"] == "https://git.example.invalid/shop.git"
    assert project.json("cancel", run["id"])["state"] == "cancelled"
    assert (
        project.json("ask", "scout", "More.", "--continue", run["id"], code=2)["error"]["code"]
        == "needs_queue"
    )
    project.write("new", "")
    project.commit()
    assert project.json("ask", "scout", "Look.", "--queue", code=2)["error"]["code"] == "not_pushed"
    project.git("remote", "remove", "origin")
    assert project.json("ask", "scout", "Look.", "--queue", code=2)["error"]["code"] == "no_remote"


def test_a_workers_settings_are_the_ceiling_and_waiting_holds_no_worker(cluster, project):
    steps = [
        shell("coder", "true"),
        call("write", path="docs/a", content="a"),
        call("write", path="b", content="b"),
    ]
    steps += [call("read", path="README.md")] * 9
    project.server.script = lambda request: steps[request.turn] if request.prompts[0] == "Go." else say("Hi.")
    policy = '[policy]\nexec = "deny"\n[budget]\nturns = 4'
    cluster.host(policy, 'allow = ["write docs/**"]').work("--concurrency=1")
    bystander = cluster.host()

    run = cluster.settled(cluster.queue("coder", "Go.", "--allow=write", "--allow=exec", "--max-turns=99"))

    assert (run.reason, run.detail) == ("approval", "write b") and "denies" in project.results[0]
    assert cluster.settled(cluster.queue("scout", "Meanwhile.")).output == "Hi."
    assert "+++ b/docs/a" in bystander.json("show", run.id)["diff"]
    assert approve(bystander, {"approval": run.approval}) == 0
    assert bystander.run("watch", run.id, code=1) and cluster.settled(run.id).reason == "max_turns"


def test_a_run_moves_until_it_has_changed_files(cluster, project):
    question = call("ask_user", question="Well?")
    project.server.script = [
        shell("coder", "cat README.md"),
        question,
        shell("coder", "echo 1 > a"),
        question,
    ]
    project.server.script += [shell("coder", "cat a"), say("Done."), shell("coder", "cat a"), say("Still.")]
    project.write(project.state / "agents/asker.md", "---\ntools: [exec, ask_user]\n---\nAsk.")
    first, second = cluster.host().work(), cluster.host()
    run = cluster.queue("asker", "Go.", "--allow=exec")
    assert (cluster.settled(run).host, list(first.state.glob("worktrees/*/"))) == (None, [])

    first.process.terminate()
    assert first.process.wait(60) == 0
    second.work()
    project.run("answer", run, "Yes.")
    assert cluster.settled(run).host == second.name

    second.kill()
    first.work()
    project.run("answer", run, "Yes.")
    assert project.json("ask", "scout", "Look.", "--queue", "--wait=60", code=None)["state"] != "queued"
    assert project.json("show", run)["state"] == "queued"
    second.work()
    assert cluster.settled(run).output == "Done."
    assert hosts_of(project, run) == [first.name, second.name, second.name]
    again = cluster.queue("asker", "More.", "--allow=exec", "--continue", run)
    assert (cluster.settled(again).output, "1" in project.results[-1]) == ("Still.", True)


def test_a_worker_that_is_frozen_past_its_heartbeat_starts_nothing_when_it_thaws(cluster, project, tmp_path):
    is_frozen, marks = threading.Event(), tmp_path / "marks"

    def reply(request):
        is_frozen.wait(60)
        return [shell("coder", f"echo once >> {marks}/mark"), say("Done.")][request.turn]

    project.server.script = reply
    first, second = (cluster.host(grants=f'writable = ["{marks}"]') for _ in range(2))
    first.work()
    run = cluster.queue("coder", "Go.", "--allow=exec")
    project.wait_for_requests(1)
    first.freeze()
    is_frozen.set()
    second.work()
    assert cluster.settled(run).output == "Done."

    first.thaw()

    wait_until(lambda: f"Another process has taken over run {short(run)}" in first.said)
    assert ((marks / "mark").read_text(), hosts_of(project, run)) == ("once\n", [first.name, second.name])


def test_a_run_is_cancelled_from_anywhere_even_if_its_host_is_gone(cluster, project):
    project.server.script = [call("write", path="a", content="a"), hang()]
    worker = cluster.host().work()
    runs = [cluster.queue("coder", "Go.", "--allow=write") for _ in range(2)]
    project.wait_for_requests(4)
    assert project.json("cancel", runs[0])["detail"] is None
    assert "+++ b/a" in project.json("show", runs[0])["diff"]
    worker.kill()
    project.override_limits(limits, OWNER_SECONDS=1)
    assert f"{worker.name} did not respond" in project.json("cancel", runs[1])["detail"]
    assert "may have later changes" in project.run("show", runs[1], "--patch").stderr
    pruned = project.json("runs", "prune", "--older-than=0")
    assert (pruned["runs"], list(pruned["kept"])) == (runs[:1], runs[1:])


def test_a_run_whose_write_is_cut_off_goes_back_in_the_queue(cluster, project):
    project.server.script = [say("Done.")]
    run = cluster.queue("scout", "Look.")
    with psycopg.connect(cluster.address) as connection:
        connection.execute("""
            CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END';
            CREATE TRIGGER cut BEFORE INSERT ON retinue.events
                FOR EACH ROW WHEN (NEW.fact LIKE '%model_replied%') EXECUTE FUNCTION cut()""")
    worker = cluster.host().work()
    wait_until(lambda: "Cannot use the ledger" in worker.said)
    shown = project.json("show", run)
    assert (shown["state"], "tried again in 30 seconds" in shown["detail"]) == ("queued", True)


def test_a_submission_outlives_an_outage_of_temporal(cluster, project, temporal):
    project.server.script = [say("Done.")]
    temporal.crash()
    try:
        run, worker = cluster.queue("scout", "Look."), cluster.host().work()
        wait_until(lambda: f"The queue is held. Cannot use Temporal at {temporal.address}" in worker.said)
        assert "refused" in worker.said
    finally:
        temporal.start()
    assert cluster.settled(run).output == "Done."


def test_a_worker_leaves_what_it_cannot_take_in_the_queue_and_says_why(cluster, project):
    worker = cluster.host()
    worker.write(worker.home / "old/retinue-0.0.1.dist-info/METADATA", "Name: retinue\nVersion: 0.0.1\n")
    outdated = worker.environ | {"PYTHONPATH": str(worker.home / "old")}

    def refusal(*flags, environ=worker.environ):
        run = cluster.queue("scout", "Look.", *flags)
        worker.run("worker", "--until-empty", env=environ, code=4)
        shown = project.json("show", run)
        assert (shown["state"], "waits for a worker" in shown["detail"]) == ("queued", True)
        project.run("cancel", run)
        return shown["detail"]

    cluster.queue("codex", "It has no such provider, and so does not wait for this.")
    assert "has Retinue 0.0.1, and the run was queued with" in refusal(environ=outdated)
    assert "only the local models" in refusal("--model=local:some/model")
    project.git("remote", "set-url", "origin", str(worker.root))
    assert f"does not serve file://{worker.root}" in refusal()
    assert not project.server.requests


def test_a_providers_runs_go_to_workers_that_have_it_and_stay_with_their_session(cluster, project):
    project.server.script = script(say("Noted."), say("Blue."))
    cluster.host().work()
    able = cluster.host(providers=["codex"])
    install(able, "codex")
    able.work()
    first = cluster.settled(cluster.queue("codex", "It is blue."))
    again = cluster.settled(cluster.queue("codex", "Which colour?", "--continue", first.id))
    assert [(run.output, run.host) for run in (first, again)] == [("Noted.", able.name), ("Blue.", able.name)]


def test_a_schedule_fires_from_its_branchs_tip_and_the_console_shows_it_anywhere(cluster, project):
    project.server.script = [
        call("read", path="README.md"),
        call("write", path="a", content="a"),
        say("Done."),
    ]
    project.run(
        "schedule", "add", "* * * * * *", "coder", "Look.", "--allow=write", "--name=often", "--timezone=UTC"
    )
    project.write("README.md", "A newer shop.\n")
    cluster.push()
    for _ in range(2):
        cluster.host(ALLOW_ALL.replace('write = "allow"', "")).work()
    project.wait_for_requests(2)
    project.run("schedule", "remove", "often")
    run = cluster.settled(project.json("runs")[-1]["id"])
    assert "A newer shop." in next(each.results[0] for each in project.server.requests if each.results)

    elsewhere = cluster.host()
    elsewhere.configure("")
    with Served(elsewhere) as served:
        served.post(f"/approvals/{run.approval}/approve")
        assert served.settled(run.id, "completed")["host"] != elsewhere.name
        served.http.get(served.link)
        assert run.worktree.branch in served.http.get(f"/console/runs/{run.id}").text


def test_temporal_is_told_of_a_run_while_a_schedules_fetch_hangs(cluster, project, temporal):
    worker = cluster.host()
    (hold := worker.home / "hold").touch()
    slow_git = f"""#!/bin/sh
case "$*" in *refs/tip) touch {hold}.reached; while [ -e {hold} ]; do sleep 0.1; done;; esac
exec {shutil.which("git")} "$@"
"""
    worker.write(worker.home / "bin/git", slow_git).chmod(0o755)
    worker.environ["PATH"] = f"{worker.home}/bin:{worker.environ['PATH']}"
    project.server.script = lambda _: say("Done.")
    project.run("schedule", "add", "* * * * * *", "scout", "Look.", "--timezone=UTC")
    worker.work()
    try:
        wait_until(hold.with_suffix(".reached").exists)
        workflow = ["-n", cluster.namespace, "-w", f"retinue-{cluster.queue('scout', 'Go.')}"]
        wait_until(lambda: temporal.run("workflow", "describe", *workflow).returncode == 0)
    finally:
        hold.unlink()
    wait_until(lambda: "Schedule " in worker.said)


def test_a_verdict_for_a_child_that_comes_while_the_work_is_handed_back_is_not_missed(cluster, project):
    worker, real_git = cluster.host(""), shutil.which("git")
    hold = worker.home / "hold"
    slow_git = f'#!/bin/sh\nwhile [ -e {hold} ]; do sleep 0.1; done\nexec {real_git} "$@"'
    worker.write(worker.home / "bin/git", slow_git).chmod(0o755)
    worker.environ["PATH"] = f"{worker.home}/bin:{worker.environ['PATH']}"
    lead = [call("delegate", agent="coder", prompt="Help."), say("Done.")]
    coder = [lambda _: hold.touch() or call("write", path="a", content="a"), say("I may not.")]
    project.server.script = lambda request: (coder if request.prompts[0] == "Help." else lead)[request.turn]
    project.write(project.state / "agents/lead.md", "---\ntools: []\ndelegates: [coder]\n---\nLead.")
    worker.work()
    run = cluster.queue("lead", "Go.")
    [approval] = wait_until(lambda: project.json("approvals"))
    project.override_limits(limits, OWNER_SECONDS=2)  # `deny` waits that long for the worker to let go

    project.run("deny", approval["id"], code=None)
    hold.unlink()

    assert wait_until(lambda: project.json("show", run)["output"]) == "Done."
