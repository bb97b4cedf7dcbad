"""The tools that a run gets from MCP servers, which live for as long as it executes."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from retinue.core.permissions.effects import SERVER_START
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.tools import Tool, ToolError
from retinue.core.runs.events import CallFinished, Noted, ToolsDiscovered
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolSpec
from retinue.core.settings.mcp import ServerSettings, chosen_tools
from retinue.tools.mcp.link import ServerFailure
from retinue.tools.mcp.server import McpServer
from retinue.tools.mcp.tool import ServerTool


@asynccontextmanager
async def with_server_tools(
    ctx: RunContext,
    own: Mapping[str, Tool],
    settings: Mapping[str, ServerSettings],
    environ: Mapping[str, str],
) -> AsyncIterator[dict[str, Tool]]:
    tools = dict(own)
    async with AsyncExitStack() as servers:
        for name, chosen in chosen_tools(ctx.spec.mcp).items():
            history = _ServerHistory(ctx, name)
            server = McpServer(ctx, name, settings[name], chosen, environ, history.starts)
            servers.push_async_callback(server.close)
            if not history.denied and await _start(ctx, server) and history.specs is None:
                history.specs = _record_tools(ctx, server, tools)
            tools |= {spec.name: ServerTool(server, spec) for spec in history.specs or ()}
        yield tools


class _ServerHistory:
    """What the conversation's events say about one server."""

    def __init__(self, ctx: RunContext, server: str) -> None:
        self.starts = 0
        self.denied = False
        self.specs: tuple[ToolSpec, ...] | None = None
        for event in ctx.history():
            match event.fact:
                case CallFinished(result) if result.call.startswith(f"{SERVER_START}{server}:"):
                    self.starts += 1
                    self.denied = event.run == ctx.run and result.error == "denied"
                case ToolsDiscovered(name, specs) if (event.run, name) == (ctx.run, server):
                    self.specs = specs


async def _start(ctx: RunContext, server: McpServer) -> bool:
    """Start the server. Return False if that was denied."""
    try:
        await server.start()
    except ServerFailure as failure:
        hint = f"Check it and `[mcp.{server.name}]` in your config.toml."
        raise Stop(Reason.INTERRUPTED, f"{server.describe_failure(failure)} {hint}") from failure
    except ToolError as error:
        ctx.enforce()
        if error.code == "changed":
            return await _start(ctx, server)
        ctx.record(Noted(f"The run goes on without the MCP server `{server.name}`, which was denied."))
        return False
    return True


def _record_tools(ctx: RunContext, server: McpServer, taken: Mapping[str, Tool]) -> tuple[ToolSpec, ...]:
    catalog = server.catalog
    specs = tuple(spec for name, spec in catalog.specs.items() if name not in taken)
    clashes = [
        f"`{name}` is left out: another tool has that name." for name in catalog.specs if name in taken
    ]
    ctx.record(ToolsDiscovered(server.name, specs), *map(Noted, catalog.notes + clashes))
    return specs
