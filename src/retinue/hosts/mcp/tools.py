"""The tools with which a client asks agents."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from anyio import to_thread
from msgspec import Struct

from retinue.config.agents import AgentFile
from retinue.core.errors import NotFoundError, UsageError
from retinue.core.runs.run import Run, State
from retinue.core.runs.transcript import ToolSpec
from retinue.hosts.cli.timeline import Timeline
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.review import RunRequest, admit
from retinue.services.context.app import AppContext
from retinue.services.runs.creation import submit
from retinue.services.runs.execution import process
from retinue.services.runs.local import cancellation
from retinue.services.runs.watching import follow
from retinue.tools.agents import ASKING, advice, describe_run
from retinue.tools.limits import DEFAULT_WAIT_SECONDS


class McpCall(Struct, frozen=True):
    """One request, whose arguments fit its tool's schema."""

    app: AppContext
    arguments: dict[str, Any]
    report: Callable[[str], Awaitable[None]]
    """Tells the client of progress, if it asked for that."""
    reaches_team: bool
    """Whether the client may ask members, whom no policy holds."""


class McpResult(Struct, frozen=True):
    text: str
    data: dict[str, Any] | None
    failed: bool = False


class Served(Struct, frozen=True):
    spec: ToolSpec
    handle: Callable[[McpCall], Awaitable[McpResult]]
    read_only: bool = False


async def _list_agents(call: McpCall) -> McpResult:
    def entries() -> list[dict[str, str]]:
        agents = AgentRegistry(call.app, call.app.workspace)
        return [
            _entry(agents, file)
            for _, file in sorted(agents.files.items())
            if call.reaches_team or file.origin != "member"
        ]

    agents = await to_thread.run_sync(entries)
    lines = [
        f"{agent['name']}: " + (f"unusable. {agent['error']}" if "error" in agent else agent["description"])
        for agent in agents
    ]
    return McpResult("\n".join(lines), {"agents": agents})


async def _ask(call: McpCall) -> McpResult:
    return await _start(call, RunRequest(agent=call.arguments["agent"]))


async def _continue(call: McpCall) -> McpResult:
    earlier = find_run(call)
    return await _start(call, RunRequest(agent=earlier.agent, continues=earlier))


async def _wait(call: McpCall) -> McpResult:
    return await wait_for(call, find_run(call))


async def _cancel(call: McpCall) -> McpResult:
    run = find_run(call)
    return _outcome(await to_thread.run_sync(lambda: asyncio.run(cancellation.cancel(call.app, run))))


AGENT_TOOLS = (
    Served(ASKING["list_agents"], _list_agents, read_only=True),
    Served(ASKING["ask"], _ask),
    Served(ASKING["continue"], _continue),
    Served(ASKING["wait"], _wait, read_only=True),
    Served(ASKING["cancel"], _cancel),
)


def _entry(agents: AgentRegistry, file: AgentFile) -> dict[str, str]:
    """One broken file does not hide the others."""
    try:
        settings = agents.load(file).settings
    except UsageError as error:
        return {"name": file.name, "error": str(error)}
    return {"name": file.name, "description": settings.description, "provider": settings.provider}


def find_run(call: McpCall) -> Run:
    reference = call.arguments["run"]
    run = call.app.find_run(reference)
    if run.workspace != call.app.workspace.id and not (
        run.member and call.reaches_team
    ):  # a team spans workspaces
        message = f"No run of this workspace matches `{reference}`."
        raise NotFoundError("run_not_found", message, "Give an id that `ask` returned.")
    return run


async def _start(call: McpCall, request: RunRequest) -> McpResult:
    def detach() -> Run:
        app = call.app
        admission = admit(app, request)
        if not call.reaches_team:
            admission.unless_member("MCP over HTTP")
        work = submit(app, admission, call.arguments["prompt"], continues=request.continues)
        return work if isinstance(work, Run) else process.detach(app, work.claim)

    return await wait_for(call, await to_thread.run_sync(detach))


async def wait_for(call: McpCall, run: Run) -> McpResult:
    seconds, timeline = call.arguments.get("wait_seconds", DEFAULT_WAIT_SECONDS), Timeline()
    if run.state.active or run.member:
        await call.report(f"Run {run.id} is {run.state}.")
        async for event in follow(call.app, run.id, timeout=seconds):
            if (line := timeline.describe(event.fact)) and event.at > run.updated:
                await call.report(f"{line.label}: {line.text}")
    return _outcome(call.app.reader.run(run.id))


def _outcome(run: Run) -> McpResult:
    # Some clients show their model the data alone, so it says what to do next too.
    data = msgspec.to_builtins(run) | {"next": advice(run)}
    return McpResult(describe_run(run), data, failed=run.state in (State.FAILED, State.CANCELLED))
