"""Starting tasks from Python, HTTP, MCP and schedules."""

import asyncio
import json
import pickle

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import retinue
from retinue.services.context.app import AppContext
from retinue.services.workers import schedules
from tests.support.model_server import say
from tests.support.project import RETINUE, TIMEOUT
from tests.support.tasks import BREAK, GUT, MEND, make_shop, subjects, write_plan


@pytest.fixture(autouse=True)
def players(project):
    project.share_prices()
    return make_shop(project).server.script


@pytest.fixture
def client(project):
    return retinue.Retinue(project.root, environ=project.environ)


def test_python_starts_continues_and_lands_a_task(project, client, players):
    players["it"] = [BREAK, f"{MEND}; touch wanted"]
    events = []
    attendant = retinue.Attendant(on_event=events.append)
    first = client.task("coder", "Do it", checks="test -e wanted", attempts=1, attendant=attendant)
    assert (first.reason, first.report.result, events[-1].run) == ("checks_failed", "failing", first.id)
    assert [check.passed for check in first.report.checks] == [False, False]
    second = client.task("coder", "Again", continues=first)
    assert client.run(second) == second == pickle.loads(pickle.dumps(second))
    assert (second.report.result, subjects(project)) == ("verified", [])
    landed = client.land(first)
    assert landed.report.landed and project.git("rev-parse", "main").strip() == landed.report.commit
    with pytest.raises(retinue.ConflictError):
        client.land(first)


def test_python_lands_flagged_work_only_if_it_is_accepted_and_discards(project, client, players):
    players["it"] = [GUT]
    run = client.task("coder", "Do it")
    assert (run.report.result, run.report.flags[0].path) == ("flagged", "test_shop.py")
    with pytest.raises(retinue.ConflictError, match="needs a person"):
        client.land(run)
    (discarded,) = client.discard(run)
    assert project.git("rev-parse", discarded.ref).strip() == run.report.commit
    assert client.land(run, accept=True).report.landed


def test_python_queues_tasks_and_runs_plans_and_contests(project, client, players):
    players.update(one=["touch one"], two=["cp one two"], three=["touch three"], four=["touch four"])
    first = client.task("coder", "Do one", queue=True, key="k", land=True)
    assert (first.state, first.report.commit) == ("queued", None)
    assert client.task("coder", "Do one", queue=True, key="k", land=True).id == first.id
    second = client.task("coder", "Do two", queue=True, after=first, land=True)
    project.run("worker", "--until-empty")
    assert client.run(second).report.landed

    write_plan(project, three="")
    other = retinue.AsyncRetinue(project.root, environ=project.environ)
    plan = asyncio.run(other.plan("coder", "backlog", land=True))
    assert [(row.name, row.status) for row in plan.report.tasks] == [("three", "landed")]
    contest = client.task("coder", "Do four", best_of=2)
    assert contest.report.winner in [row.run for row in contest.report.candidates]
    client.land(contest)
    assert subjects(project) == ["Do one", "Do two", "Do three", "Do four"]
    with pytest.raises(retinue.UsageError, match="is a plan"):
        client.land(plan)


@pytest.mark.parametrize(
    "flags", [{"attempts": 0}, {"best_of": 0}, {"base": "a\0"}, {"checks": ["a\0"]}, {"checks": [""]}]
)
def test_python_refuses_a_bad_task(client, flags):
    with pytest.raises(retinue.UsageError):
        client.task("coder", "Do it", **flags)
    with pytest.raises(TypeError, match="'check'"):
        client.task("coder", "Do it", check="true")
    assert client.runs() == []


def test_over_http_a_task_takes_the_scopes_that_allowing_takes(project, served, players):
    players["it"] = ["touch new"]
    body = {"agent": "coder", "prompt": "Do it", "checks": ["test -e new"], "land": True, "key": "k"}
    for more in ({}, {"best_of": 2}):
        refusal = served.post("/tasks", 403, token=served.token("run"), **body, **more)
        assert refusal["error"]["code"] == "scope_missing"
    secret = served.token("run", "approve")
    for bad in ({"accept": True}, {"attempts": 0}, {"base": "a\0"}, {"checks": ["a | b"]}):
        served.post("/tasks", 400, token=secret, **body | bad)
    assert served.get("/runs")["runs"] == []

    run = served.post("/tasks", 202, token=secret, **body)["id"]
    done = served.settled(run, "completed")
    report = done["report"]
    assert (report["kind"], report["result"], len(report["checks"])) == ("task", "verified", 2)
    assert report["landed"] and subjects(project) == ["Do it"]
    assert served.post("/tasks", 202, token=secret, **body) == done and done in served.get("/runs")["runs"]
    assert "report" not in served.get(f"/runs/{run}/children")[0]
    served.post("/tasks", 403, token=served.token("run"), agent="coder", prompt="More", continues=run)
    served.post("/runs", 400, token=served.token("run"), agent="coder", prompt="More", continues=run)
    request = json.dumps({"version": 1, "method": "runs.get", "params": {"run": run}})
    assert report["commit"] in project.run("api", input=request).stdout


def test_the_console_and_the_api_show_tasks_plans_and_contests(project, served, players):
    players.update(one=["touch one"], two=["touch two"], three=["touch three"])
    write_plan(project, three="")
    starts = (["Do one", "--land"], ["Do two", "--best-of=2"], ["--plan", "backlog"])
    roots = [project.json("task", "coder", *each) for each in starts]
    assert [served.get(f"/runs/{run['id']}")["report"]["kind"] for run in roots] == ["task", "task", "plan"]
    served.http.get(served.link)
    listing = served.http.get("/console/runs").text
    for run, words in zip(roots, ("verified: Do one", "verified: Do two", "1 of 1"), strict=True):
        assert run["id"] in listing
        assert words in served.http.get(f"/console/runs/{run['id']}").text.partition('id="report"')[2]
    for run in served.get("/runs")["runs"]:
        assert served.http.get(f"/console/runs/{run['id']}").status_code == 200


def over_mcp(project, steps, *allow):
    async def main():
        arguments = ["mcp", *(f"--allow={each}" for each in allow)]
        server = StdioServerParameters(command=RETINUE, args=arguments, env=project.environ, cwd=project.root)
        async with asyncio.timeout(TIMEOUT), Client(server) as client:
            return await steps(client)

    return asyncio.run(main())


def test_an_mcp_client_starts_and_continues_a_task(project, players):
    players["it"] = [BREAK, f"{MEND}; touch new", "touch more"]
    wait = {"wait_seconds": TIMEOUT}

    async def steps(client):
        first = await client.call_tool("task", {"agent": "coder", "prompt": "Do it", "attempts": 1.0, **wait})
        run = first.structured_content["id"]
        second = await client.call_tool("continue", {"run": run, "prompt": "Again", **wait})
        landing = {"agent": "coder", "prompt": "More", "continues": run, "land": True}
        return first, second, await client.call_tool("task", landing | wait)

    first, second, third = over_mcp(project, steps, "write", "exec")
    assert first.is_error and "AssertionError: 2 != 3" in first.content[0].text
    assert not second.is_error and second.content[0].text.startswith("verified: Do it")
    assert third.structured_content["report"]["landed"] and subjects(project) == ["Do it"]


@pytest.mark.parametrize("allow", [["write"], ["exec"], "over HTTP"])
def test_an_mcp_client_has_no_task_unless_it_may_write_and_run_commands(project, players, request, allow):
    players["it"] = ["touch new"]
    run = project.json("task", "coder", "Do it")["id"]

    async def steps(client):
        assert "task" not in [tool.name for tool in (await client.list_tools()).tools]
        with pytest.raises(MCPError):
            await client.call_tool("task", {"agent": "coder", "prompt": "Do it"})
        return await client.call_tool("continue", {"run": run, "prompt": "More"})

    async def over_http(served):
        headers = {"Authorization": f"Bearer {served.token('run')}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=TIMEOUT, trust_env=False) as http,
            Client(streamable_http_client(f"{served.url}/mcp", http_client=http)) as client,
        ):
            return await steps(client)

    if allow == "over HTTP":
        refusal = asyncio.run(over_http(request.getfixturevalue("served")))
    else:
        refusal = over_mcp(project, steps, *allow)
    assert refusal.structured_content["error"]["code"] == "scope_missing"
    assert project.json("show", "last")["id"] == run


def test_an_mcp_client_asks_for_a_typed_answer(project):
    project.server.script = [say("Three."), say('{"count": 3}')]
    schema = {"type": "object", "required": ["count"]}

    async def steps(client):
        asked = {"agent": "scout", "prompt": "Count.", "wait_seconds": TIMEOUT}
        return [await client.call_tool("ask", asked | {"schema": each}) for each in (schema, {"type": "odd"})]

    typed, refused = over_mcp(project, steps)
    assert json.loads(typed.structured_content["output"]) == {"count": 3}
    assert refused.structured_content["error"]["code"] == "bad_schema"


def fire(project):
    with AppContext(project.root, project.environ) as app:
        (schedule,) = schedules.listed(app)
        return asyncio.run(schedules.fire_due(app, schedule.due))[0]


def test_a_flag_of_task_makes_a_schedule_queue_tasks(project, players):
    players["it"] = ["echo more >> log"]
    project.run("schedule", "add", "@daily", "coder", "Do it", "--land", "--check", "test -e log")
    for _ in range(2):
        fired = fire(project)
        project.run("worker", "--until-empty")
    assert project.read("log") == "more\nmore\n" and len(project.json("show", fired.last_run)["checks"]) == 2


def test_a_scheduled_plan_is_read_each_time_and_never_runs_twice_at_once(project, players):
    players.update(one=["touch one"], two=["touch two"])
    write_plan(project, one="")
    project.run("schedule", "add", "@daily", "coder", "--plan", ".", "--land", cwd=project.root / "backlog")
    fire(project)
    project.run("worker", "--until-empty")
    write_plan(project, two="")
    fire(project)
    project.run("worker", "--until-empty")
    assert subjects(project) == ["Do one", "Do two"]
    project.run("task", "coder", "--plan", "backlog", "--queue")
    assert "has not ended" in fire(project).error


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--task"], "either a prompt or --plan"),
        (["Do it", "--plan", "backlog"], "either a prompt or --plan"),
        (["--plan", "missing"], "is not a folder"),
        (["Do it", "--jobs", "2"], "is for a plan"),
        (["Do it", "--base", "nowhere"], "no commit or branch"),
        (["Do it", "--task", "--schema", "schema.json"], "no typed answer"),
    ],
)
def test_a_bad_scheduled_task_is_refused(project, arguments, said):
    project.write("schema.json", '{"type": "object"}')
    assert said in project.run("schedule", "add", "@daily", "coder", *arguments, code=2).stderr
    assert project.json("schedule", "list") == []
