"""The MCP server, on standard input and output."""

import asyncio
import json
import signal
from importlib.metadata import version
from itertools import count
from pathlib import Path

from mcp import MCPError, stdio_server, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from retinue.core.errors import RetinueError, suggest
from retinue.core.tools import ToolError
from retinue.hosts.mcp.tools import TOOLS, Answer, Call
from retinue.services.effects.arguments import ArgumentReader
from retinue.services.site import Site

_INSTRUCTIONS = (
    "Retinue runs other agents in this workspace, under the user's policy and budget."
    " Find one with `list_agents`, and give it a task with `ask`."
    " Only a person can approve what it asks to do."
)


def serve() -> None:
    """Returns when the client closes standard input. The runs go on."""
    # The SDK reads in a thread that Ctrl-C cannot wake, and this process holds nothing to put away.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(_Host().serve())


class _Host:
    def __init__(self) -> None:
        self._arguments = ArgumentReader()

    async def serve(self) -> None:
        server = Server(
            "retinue",
            version=version("retinue"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=tool.spec.description,
                input_schema=tool.spec.parameters,
                annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
            )
            for name, tool in TOOLS.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in TOOLS:
            message = f"There is no tool `{params.name}`. {suggest(params.name, TOOLS)}"
            raise MCPError(types.INVALID_PARAMS, message)
        tool, steps = TOOLS[params.name], count(1)

        async def report(message: str) -> None:
            await context.session.report_progress(next(steps), message=message)

        try:
            arguments = self._arguments.read(json.dumps(params.arguments or {}), tool.spec)
            with Site(Path()) as site:
                answer = await tool.handle(Call(site, arguments, report))
        except ToolError as error:
            answer = _failure(RetinueError(error.code, error.message))
        except RetinueError as error:
            answer = _failure(error)
        except OSError as error:
            answer = _failure(RetinueError("os_error", f"The system refused: {error}."))
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=answer.text)],
            structured_content=answer.data,
            is_error=answer.failed,
        )


def _failure(error: RetinueError) -> Answer:
    data = {"error": {"code": error.code, "message": error.message, "hint": error.hint}}
    return Answer(str(error), data, failed=True)
