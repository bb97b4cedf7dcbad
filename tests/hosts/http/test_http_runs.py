import signal
from itertools import islice

import pytest

from tests.support.model_server import call, say
from tests.support.serving import events_of
from tests.support.waiting import wait_until


def once(step):
    return lambda request: say(request.results[-1]) if request.results else step


def test_a_run_is_submitted_once_for_its_key_and_executed(project, served, client, models, refused):
    project.server.script = lambda _: say("Hello.")
    asked = models.Submission(agent="scout", prompt="Greet", key="k")
    run = client.runs.submit_run(asked)
    served.settled(run.id, "completed")
    assert (again := client.runs.submit_run(asked)).id == run.id
    assert (again.output, len(project.server.requests)) == ("Hello.", 1)
    conflict = refused(client.runs.submit_run, models.Submission(agent="scout", prompt="Other", key="k"))
    assert (conflict.status, conflict.body.error.code) == (409, "key_taken")
    keyed = {"json": {"agent": "scout", "prompt": "Greet"}, "headers": {"Idempotency-Key": "k"}}
    assert served.request("POST", "/runs", **keyed).json()["id"] == run.id
    assert served.get(f"/runs/{run.id}") == project.json("show", run.id)
    assert refused(client.runs.submit_run, models.Submission(agent="nobody", prompt="x")).status == 404


def test_pages_hold_every_run_once_while_more_arrive(project, client, models):
    project.server.script = lambda _: say("Done.")
    made = [client.runs.submit_run(models.Submission(agent="scout", prompt=str(n))).id for n in range(7)]
    pages = [client.runs.list_runs(limit=3)]
    while pages[-1].next:
        client.runs.submit_run(models.Submission(agent="scout", prompt="newer"))
        pages.append(client.runs.list_runs(limit=3, before=pages[-1].next))
    assert [run.id for page in pages for run in page.runs] == made[::-1]


def test_a_call_is_approved_or_denied_once(project, served, client, models, refused):
    project.server.script = once(call("write", path="a.txt", content="A"))
    first, second = (client.runs.submit_run(models.Submission(agent="coder", prompt=p)) for p in "12")
    approvals = [served.settled(run.id, "waiting")["approval"] for run in (first, second)]
    assert {each.id for each in client.runs.list_approvals()} == set(approvals)
    assert refused(client.runs.approve, first.id, models.Consent()).status == 404
    client.runs.deny(approvals[0], models.Denial(message="Not that."))
    assert "Not that." in served.settled(first.id, "completed")["output"]
    assert project.read("a.txt") is None
    client.runs.approve(approvals[1], models.Consent())
    served.settled(second.id, "completed")
    assert project.read("a.txt") == "A"
    assert refused(client.runs.approve, approvals[0], models.Consent()).status == 409


def test_a_run_that_a_terminal_parked_is_answered_here(project, served, client, models):
    project.write(".retinue/agents/asker.md", "---\ntools: [ask_user]\n---\nYou ask.")
    project.server.script = once(call("ask_user", question="Which?"))
    run = project.json("ask", "asker", "go", code=4)["id"]
    client.runs.answer_run(run, models.Answer(text="The blue one."))
    assert served.settled(run, "completed")["output"] == "The blue one."


def test_a_command_under_way_at_a_crash_is_reconciled_and_not_repeated(project, served, client, models):
    project.server.script = once(call("exec", argv=["sh", "-c", "echo once >>log; sleep 100"]))
    run = client.runs.submit_run(models.Submission(agent="coder", prompt="go", allow=["exec"])).id
    wait_until(lambda: project.read("log"))
    served.kill()
    served.start()
    assert served.settled(run, "waiting")["reason"] == "reconciliation"
    client.runs.reconcile_run(run, models.Reconciliation(happened=True))
    served.settled(run, "completed")
    assert project.read("log") == "once\n"


def test_a_run_is_cancelled(project, client, models):
    project.server.script = once(call("exec", argv=["sh", "-c", "touch begun; sleep 100"]))
    run = client.runs.submit_run(models.Submission(agent="coder", prompt="go", allow=["exec"])).id
    wait_until(lambda: project.read("begun") is not None)
    assert client.runs.cancel_run(run).state == "cancelled"


def test_events_go_on_from_the_last_id_across_a_restart(project, served):
    project.server.script = once(call("write", path="a.txt", content="A"))
    run = served.post("/runs", 202, agent="coder", prompt="go")["id"]
    approval = served.settled(run, "waiting")["approval"]
    with served.stream(run) as response:
        seen = list(islice(events_of(response), 3))
    served.kill()
    served.start()
    with served.stream(run, **{"Last-Event-ID": "3"}) as response:
        served.post(f"/approvals/{approval}/approve")
        seen += events_of(response)
    assert seen == project.events(run)
    with served.stream(run, **{"Last-Event-ID": str(len(seen))}) as response:
        assert response.status_code == 204


@pytest.mark.fresh
def test_a_signal_lets_runs_finish_and_ends_streams_and_the_link(project, served):
    project.server.script = once(
        call("exec", argv=["sh", "-c", "touch begun; until [ -e go ]; do sleep 0.05; done"])
    )
    run = served.post("/runs", 202, agent="coder", prompt="go", allow=["exec"])["id"]
    wait_until(lambda: project.read("begun") is not None)
    with served.stream(run) as response:
        served.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "Finishing 1 runs" in served.log.read_text())
        project.write("go", "")
        response.read()
    assert served.process.wait() == 0
    assert (project.json("show", run)["state"], project.json("tokens")) == ("completed", [])


def test_a_port_that_is_taken_is_named(project, served):
    assert f":{served.port}" in project.run("serve", "--port", str(served.port), code=5).stderr
