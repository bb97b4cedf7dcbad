import asyncio
import json
import os
import re
import subprocess
import threading
from contextlib import asynccontextmanager, suppress

import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.support import agents
from tests.support.model_server import call, error, hang, say
from tests.support.project import RETINUE, TIMEOUT, finish
from tests.support.waiting import wait_until


@asynccontextmanager
async def connect(project, **options):
    project.share_prices()
    server = StdioServerParameters(command=RETINUE, args=["mcp"], env=project.environ, cwd=project.root)
    async with asyncio.timeout(TIMEOUT), Client(server, **options) as client:
        yield client


def drive(project, steps, **options):
    async def main():
        async with connect(project, **options) as client:
            return await steps(client)

    return asyncio.run(main())


def text(result):
    return result.content[0].text


def held_until(event, step):
    return lambda _: event.wait(TIMEOUT) and step


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_lists_asks_and_continues(project, mode):
    project.write(".retinue/agents/broken.md", "---\ncolour: red\n---\n")
    project.server.script = [call("list"), say("A shop."), say("In Python.")]
    progress = []

    async def note(step, _, message):
        progress.append((step, message))

    async def steps(client):
        tools = (await client.list_tools()).tools
        assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
            "list_agents": [],
            "ask": ["agent", "prompt", "wait_seconds", "schema"],
            "continue": ["run", "prompt", "wait_seconds"],
            "wait": ["run", "wait_seconds"],
            "cancel": ["run"],
            "inbox": ["run"],
            "reply": ["run", "text"],
            "decline": ["run", "reason"],
            "status": ["text"],
            "generate": ["api", "check"],
            "trace": ["path", "line", "model"],
            "read_artifact": ["id", "page"],
        }
        listed = text(await client.call_tool("list_agents"))
        assert "coder: Changes code" in listed
        assert re.search("broken: unusable.*colour", listed)

        first = await client.call_tool("ask", {"agent": "scout", "prompt": "What?"}, progress_callback=note)
        run = first.structured_content
        assert text(first) == f"A shop.\n\n[Run {run['id']} completed. To follow it up, call `continue`.]"
        assert not first.is_error
        assert run == project.json("show", run["id"]) | {"next": "To follow it up, call `continue`."}

        second = await client.call_tool("continue", {"run": run["id"], "prompt": "Language?"})
        assert second.structured_content["output"] == "In Python."
        assert second.structured_content["conversation"] == run["id"]

        children = [
            each for each in psutil.process_iter(["ppid", "cmdline"]) if each.info["ppid"] == os.getpid()
        ]
        [server] = [child for child in children if "mcp" in (child.info["cmdline"] or ())]
        await asyncio.to_thread(wait_until, lambda: not server.children())

    drive(project, steps, mode=mode)
    assert project.server.requests[-1].prompts == ["What?", "Language?"]
    assert [step for step, _ in progress] == list(range(1, len(progress) + 1))
    assert any(message.startswith("call: list") for _, message in progress)


def test_a_slow_run_returns_its_id_and_outlives_both_its_wait_and_its_client(project):
    release = threading.Event()
    project.server.script = [held_until(release, say("At last."))]

    async def leave(client):
        slow = await client.call_tool("ask", {"agent": "scout", "prompt": "Think", "wait_seconds": 0.1})
        run = slow.structured_content["id"]
        assert not slow.is_error
        assert re.match(f"Run {run} is (queued|running).\n.*Call `wait`", text(slow))

        waits = asyncio.Event()

        async def note(*_):
            waits.set()

        waiting = asyncio.create_task(client.call_tool("wait", {"run": run}, progress_callback=note))
        await waits.wait()
        early = await client.call_tool("continue", {"run": run, "prompt": "More"})
        assert early.is_error
        assert not waiting.done()
        waiting.cancel()
        with suppress(asyncio.CancelledError):
            await waiting
        return run

    async def come_back(client):
        release.set()
        return await client.call_tool("wait", {"run": run})

    run = drive(project, leave)
    assert text(drive(project, come_back)).startswith("At last.")


def test_only_a_person_can_approve(project):
    project.server.script = [call("write", path="a.txt", content="A"), say("Written.")]

    async def steps(client):
        parked = await client.call_tool("ask", {"agent": "coder", "prompt": "Write"})
        run = parked.structured_content
        assert (parked.is_error, run["state"], run["reason"]) == (False, "waiting", "approval")
        assert f"a person must run `retinue approve {run['approval'][:8]}`" in text(parked)
        assert (await client.call_tool("continue", {"run": run["id"], "prompt": "Approved"})).is_error
        assert project.read("a.txt") is None

        assert finish(project.terminal("approve", run["approval"])) == 0
        assert text(await client.call_tool("wait", {"run": run["id"]})).startswith("Written.")

    drive(project, steps)
    assert project.read("a.txt") == "A"


def test_a_cancelled_or_failed_run_is_an_error(project):
    project.server.script = lambda request: hang() if request.prompts == ["Hang"] else error(400, "No good")

    async def steps(client):
        started = await client.call_tool("ask", {"agent": "scout", "prompt": "Hang", "wait_seconds": 0})
        run = started.structured_content["id"]
        await asyncio.to_thread(project.wait_for_requests, 1)
        cancelled = await client.call_tool("cancel", {"run": run})
        assert cancelled.is_error
        assert text(cancelled).startswith(f"Run {run} is cancelled.")

        failed = await client.call_tool("ask", {"agent": "scout", "prompt": "Fail"})
        assert failed.is_error
        assert re.search(r"failed \(model_error\)\.\n.*No good", text(failed))

    drive(project, steps)
    assert [run["state"] for run in project.json("runs")] == ["failed", "cancelled"]


def test_bad_calls_are_explained_and_start_nothing(project, tmp_path):
    project.server.script = [say("Elsewhere.")]
    (other := tmp_path / "other").mkdir()
    foreign = project.json("ask", "scout", "Hi", cwd=other)["id"]
    cases = [
        ("ask", {"agent": "coder"}, "bad_arguments", "prompt"),
        ("ask", {"agent": "coder", "prompt": "Hi", "allow": ["exec"]}, "bad_arguments", "allow"),
        ("ask", {"agent": "coder", "prompt": "Hi", "wait_seconds": 601}, "bad_arguments", "600"),
        ("wait", {"run": 7}, "bad_arguments", "string"),
        ("ask", {"agent": "codr", "prompt": "Hi"}, "agent_not_found", "Did you mean `coder`?"),
        ("ask", {"agent": "coder", "prompt": " "}, "bad_prompt", "empty"),
        ("wait", {"run": "nothing"}, "run_not_found", "nothing"),
        ("wait", {"run": foreign}, "run_not_found", "this workspace"),
        ("cancel", {"run": foreign}, "run_not_found", "this workspace"),
        ("continue", {"run": foreign, "prompt": "Hi"}, "run_not_found", "this workspace"),
    ]

    async def steps(client):
        for tool, arguments, code, words in cases:
            result = await client.call_tool(tool, arguments)
            assert (result.is_error, result.structured_content["error"]["code"]) == (True, code)
            assert words in text(result)
        with pytest.raises(MCPError, match="There is no tool `approve`"):
            await client.call_tool("approve", {})

    drive(project, steps)
    assert project.json("runs") == []


def test_with_no_client_it_ends_and_prints_nothing(project):
    done = project.run("mcp")
    assert (done.stdout, done.stderr) == ("", "")


def test_claude_code_asks_an_agent(project):
    agents.install(project, "claude")
    claude = agents.script(
        call("mcp__retinue__ask", agent="scout", prompt="What is this?"),
        lambda request: say(f"Told: {request.results[-1]}"),
    )
    project.server.script = lambda request: claude(request) if request.wire == "anthropic" else say("A shop.")
    servers = json.dumps({"mcpServers": {"retinue": {"command": RETINUE, "args": ["mcp"]}}})
    command = [agents.require("claude"), "-p", "Ask", "--mcp-config", servers]
    printed = subprocess.check_output(
        [*command, "--allowedTools", "mcp__retinue__ask"],
        cwd=project.root,
        env=project.environ,
        stdin=subprocess.DEVNULL,
        text=True,
        timeout=TIMEOUT,
    )
    [run] = project.json("runs")
    assert all(words in printed for words in ("A shop.", run["id"], "call `continue`"))
