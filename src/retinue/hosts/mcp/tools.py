"""The tools with which a client asks agents."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from anyio import to_thread
from msgspec import Struct

from retinue.config.agents import AgentFile
from retinue.core.errors import UsageError
from retinue.core.runs.run import TASK, Run, State
from retinue.core.runs.transcript import ToolSpec
from retinue.hosts.cli.display.timeline import Timeline
from retinue.services.access.clients import ClientAccess
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.history.task_reports import TASK_KINDS, report_field
from retinue.services.runs import lifecycle
from retinue.services.runs.execution.process import detach
from retinue.services.runs.lifecycle import submit
from retinue.services.runs.watching import follow
from retinue.tools.agents import ASK_TOOLS, advice, describe_run
from retinue.tools.definition import closed_spec
from retinue.tools.limits import DEFAULT_WAIT_SECONDS


class McpCall(Struct, frozen=True):
    """One request, whose arguments fit its tool's schema."""

    app: AppContext
    arguments: dict[str, Any]
    report: Callable[[str], Awaitable[None]]
    """Sends the client a progress message, if it asked for progress."""
    access: ClientAccess


class McpResult(Struct, frozen=True):
    text: str
    data: dict[str, Any] | None
    failed: bool = False


class McpTool(Struct, frozen=True):
    spec: ToolSpec
    handle: Callable[[McpCall], Awaitable[McpResult]]
    read_only: bool = False


async def _list_agents(call: McpCall) -> McpResult:
    def entries() -> list[dict[str, str]]:
        agents = AgentRegistry(call.app, call.app.workspace)
        return [_entry(agents, file) for file in call.access.agents(agents)]

    agents = await to_thread.run_sync(entries)
    lines = [
        f"{agent['name']}: " + (f"unusable. {agent['error']}" if "error" in agent else agent["description"])
        for agent in agents
    ]
    return McpResult("\n".join(lines), {"agents": agents})


async def _ask(call: McpCall) -> McpResult:
    return await start(call, RunRequest(agent=call.arguments["agent"], schema=call.arguments.get("schema")))


async def _continue(call: McpCall) -> McpResult:
    earlier = find_run(call)
    if earlier.kind in TASK_KINDS:
        return await start(call, _continued_task(call.app, earlier))
    return await start(call, RunRequest(agent=earlier.agent, continues=earlier))


def _continued_task(app: AppContext, run: Run) -> RunRequest:
    from retinue.services.tasks import records
    from retinue.services.tasks.spec import TaskOptions, task_request

    task = records.latest_of(app, run)
    if task.kind != TASK:
        hint = "Continue one of the tasks in its report."
        raise UsageError("bad_usage", f"Run {task.id} is a {task.kind}.", hint)
    return task_request(TaskOptions(agent=records.settings_of(app, task).agent), continues=task)


async def _wait(call: McpCall) -> McpResult:
    return await wait_for(call, find_run(call))


async def _cancel(call: McpCall) -> McpResult:
    run = find_run(call)
    return _outcome(call.app, await to_thread.run_sync(lambda: asyncio.run(lifecycle.cancel(call.app, run))))


_TYPED_ASK = closed_spec(
    "ask",
    ASK_TOOLS["ask"].description,
    ASK_TOOLS["ask"].parameters["required"],
    **ASK_TOOLS["ask"].parameters["properties"],
    schema={"type": "object", "description": "A JSON Schema. The answer is then JSON that fits it."},
)
AGENT_TOOLS = (
    McpTool(ASK_TOOLS["list_agents"], _list_agents, read_only=True),
    McpTool(_TYPED_ASK, _ask),
    McpTool(ASK_TOOLS["continue"], _continue),
    McpTool(ASK_TOOLS["wait"], _wait, read_only=True),
    McpTool(ASK_TOOLS["cancel"], _cancel),
)


def _entry(agents: AgentRegistry, file: AgentFile) -> dict[str, str]:
    """Return an agent's fields, or its error, so that one broken file does not hide the others."""
    try:
        settings = agents.load(file).settings
    except UsageError as error:
        return {"name": file.name, "error": str(error)}
    return {"name": file.name, "description": settings.description, "provider": settings.provider}


def find_run(call: McpCall) -> Run:
    return call.access.run(call.arguments["run"])


async def start(call: McpCall, request: RunRequest) -> McpResult:
    def detached() -> Run:
        return detach(call.app, submit(call.app, call.access.admit(request), call.arguments["prompt"]))

    return await wait_for(call, await to_thread.run_sync(detached))


async def wait_for(call: McpCall, run: Run) -> McpResult:
    seconds = call.arguments.get("wait_seconds", DEFAULT_WAIT_SECONDS)
    timeline = Timeline()
    if run.state.active:
        await call.report(f"Run {run.id} is {run.state}.")
    async for event in follow(call.app, run.id, timeout=seconds):
        line = timeline.describe(event.fact)
        if line and event.at > run.updated:
            await call.report(f"{line.label}: {line.text}")
    return _outcome(call.app, queries.get_run(call.app, run.id))


def _outcome(app: AppContext, run: Run) -> McpResult:
    # Some clients show their model the data alone, so it says what to do next too.
    data = msgspec.to_builtins(run) | report_field(app, run) | {"next": advice(run)}
    return McpResult(describe_run(run), data, failed=run.state in (State.FAILED, State.CANCELLED))
