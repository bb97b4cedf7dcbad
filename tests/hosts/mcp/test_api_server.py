import asyncio
import json
import re
import subprocess
import threading
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from tests.support import agents
from tests.support.api import declare, document
from tests.support.model_server import call, say
from tests.support.node import node_modules
from tests.support.project import RETINUE, TIMEOUT
from tests.support.shop import copy_shop, serve_shop
from tests.support.waiting import wait_until

NOTE = {"body": {"text": "x"}}


@asynccontextmanager
async def connect(project, *flags):
    server = StdioServerParameters(
        command=RETINUE, args=["mcp", *flags], env=project.environ, cwd=project.root
    )
    async with asyncio.timeout(TIMEOUT), Client(server) as client:
        yield client


async def use(client, tool, arguments=None):
    result = await client.call_tool(tool, arguments or {})
    return result.content[0].text, result.is_error


async def size_of_list(client):
    return len((await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True).encode())


def test_a_call_is_on_the_record_and_one_that_waits_is_sent_once(project, api):
    declare(project, document(api.url))
    api.respond = lambda handler, request: handler.send(["x" * 99] * (999 if "all" in request.target else 0))

    async def steps():
        async with connect(project, "--api", "notes", "--allow", "network") as client:
            assert await use(client, "list_notes") == ("HTTP 200 OK\n\n[]", False)
            large, _ = await use(client, "get_note", {"id": "all"})
            page, _ = await use(client, "read_artifact", json.loads(re.search(r'\{"id".*?\}', large)[0]))
            assert "[Page 2 of" in page
            waiting, failed = await use(client, "create_note", NOTE)
            assert failed and "retinue approve" in waiting and len(api.received) == 2
        async with connect(project, "--api", "notes") as client:
            assert (await use(client, "create_note", NOTE))[0].endswith(waiting)
            [run] = [run for run in project.json("runs") if run["state"] == "waiting"]
            assert agents.approve(project, run) == 0
            again, failed = await use(client, "create_note", NOTE)
            assert not failed and again.startswith("[Not sent again") and again.endswith("[]")
            assert await use(client, "wait", {"run": run["id"]}) == ("HTTP 200 OK\n\n[]", False)

    asyncio.run(steps())

    assert [each.method for each in api.received] == ["GET", "GET", "POST"]
    runs = [(run["agent"], run["provider"], run["state"]) for run in project.json("runs")]
    assert runs == [(name, "direct", "completed") for name in ("create_note", "get_note", "list_notes")]


def test_wait_gives_nothing_of_other_runs(project, api):
    declare(project, document(api.url))
    project.server.script = [say("Private.")]
    project.run("ask", "coder", "Go.", "--api", "notes")

    async def steps():
        async with connect(project, "--api", "notes") as client:
            return await use(client, "wait", {"run": "last"})

    text, failed = asyncio.run(steps())
    assert failed and "is no call to this server's APIs" in text


def test_a_write_outlives_a_client_that_gives_up_and_the_users_denial_stands(project, api):
    declare(project, document(api.url))
    project.configure(f'[policy]\nnetwork = "allow"\nexternal = "allow"\ndeny = ["http DELETE {api.url}"]')
    release = threading.Event()
    api.respond = lambda handler, _: release.wait(TIMEOUT) and handler.send({"id": 7}, 201)

    async def steps():
        async with connect(project, "--api", "notes") as client:
            impatient = asyncio.create_task(use(client, "create_note", NOTE))
            await asyncio.to_thread(wait_until, lambda: api.received)
            impatient.cancel()
            denial, failed = await use(client, "delete_note", {"id": "1"})
            assert failed and "policy denies" in denial
            release.set()
            assert (await use(client, "create_note", NOTE))[0].endswith('HTTP 201 Created\n\n{"id":7}')
            assert len(api.received) == 1
            await use(client, "create_note", NOTE)
            assert len(api.received) == 2

    asyncio.run(steps())


def test_the_list_stays_under_4_kb_whatever_the_apis_size(project, api):
    github = (node_modules() / "@octokit/openapi/generated/api.github.com.json").read_text()

    async def steps():
        declare(project, github, f'base_url = "{api.url}"')
        async with connect(project, "--api", "notes", "--allow", "network") as client:
            assert await size_of_list(client) < 4000
            found, _ = await use(client, "api_search", {"query": "list the issues of a repository"})
            assert "issues_list_for_repo: GET /repos/{owner}/{repo}/issues." in found
            given = {
                "operation": "issues/list-for-repo",
                "arguments": {"owner": "o", "repo": "r", "per_page": 5},
            }
            assert not (await use(client, "api_call", given))[1]
        assert [each.target for each in api.received] == ["/repos/o/r/issues?per_page=5"]

    asyncio.run(steps())


def test_claude_code_calls_the_shop(project):
    agents.install(project, "claude")
    copy_shop(project.root)
    project.environ["RETINUE_TRUST"] = "1"
    project.server.script = agents.script(
        call("mcp__shop__get_product", productId="teapot"), lambda request: say(request.results[-1])
    )
    server = {"command": RETINUE, "args": ["mcp", "--api", "shop", "--allow", "network"]}
    command = [
        agents.require("claude"),
        "-p",
        "Ask",
        "--mcp-config",
        json.dumps({"mcpServers": {"shop": server}}),
    ]
    options = {"cwd": project.root, "env": project.environ, "stdin": subprocess.DEVNULL, "timeout": TIMEOUT}

    with serve_shop(project.root) as url:
        printed = subprocess.check_output([*command, "--allowedTools", "mcp__shop"], text=True, **options)

    assert '"price":"42.00"' in printed
    [started] = project.events(type="call_started")
    assert started["effect"]["summary"] == f"GET {url}/products/teapot"
