"""The MCP server, on standard input and output."""

import asyncio
import json
import signal
from collections.abc import Sequence
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from mcp import MCPError, stdio_server, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from retinue.core.errors import RetinueError, suggest
from retinue.core.ports.tools import ToolError
from retinue.hosts.mcp.direct import DirectCalls
from retinue.hosts.mcp.team import TEAM_TOOLS
from retinue.hosts.mcp.tools import AGENT_TOOLS, McpCall, McpResult, McpTool
from retinue.services.access.clients import ClientAccess, allows_tasks
from retinue.services.context.app import AppContext
from retinue.tools.definition import ArgumentReader

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis

_API_INSTRUCTIONS = (
    "Retinue calls this workspace's APIs for you, under the user's policy, and adds their credentials."
    " Only a person can approve a call that waits."
)
INSTRUCTIONS = (
    "Retinue runs other agents in this workspace, under the user's policy and budget."
    " Find one with `list_agents`, and give it a task with `ask`."
    " Only a person can approve what it asks to do."
)


def serve(apis: "Apis | None", allow: Sequence[str]) -> None:
    """Serve until the client closes standard input. The runs go on afterwards."""
    # The SDK reads in a thread that Ctrl-C cannot wake, and this process has nothing to clean up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    calls = DirectCalls(allow, apis)
    with AppContext(Path()) as app:
        tools = calls.tools(app) if apis else [*AGENT_TOOLS, *TEAM_TOOLS, *calls.tools(app)]
    if not apis and allows_tasks(allow):
        from retinue.hosts.mcp.tasks import TASK_TOOL

        tools.append(TASK_TOOL)
    asyncio.run(McpHost(tools, _API_INSTRUCTIONS if apis else INSTRUCTIONS, allow=allow).serve(calls))


class McpHost:
    def __init__(
        self,
        tools: Sequence[McpTool],
        instructions: str,
        *,
        is_over_http: bool = False,
        allow: Sequence[str] = (),
    ) -> None:
        self._allow = allow
        self._is_over_http = is_over_http
        self._tools = {tool.spec.name: tool for tool in tools}
        self._instructions = instructions
        self._arguments = ArgumentReader()

    def server(self) -> Server:
        return Server(
            "retinue",
            version=version("retinue"),
            instructions=self._instructions,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def serve(self, calls: DirectCalls) -> None:
        server = self.server()
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
        await calls.finish()

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=tool.spec.description,
                input_schema=tool.spec.parameters,
                annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
            )
            for name, tool in self._tools.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in self._tools:
            message = f"There is no tool `{params.name}`. {suggest(params.name, self._tools)}"
            raise MCPError(types.INVALID_PARAMS, message)
        tool, steps = self._tools[params.name], count(1)

        async def report(message: str) -> None:
            await context.session.report_progress(next(steps), message=message)

        try:
            arguments = self._arguments.read(json.dumps(params.arguments or {}), tool.spec)
            with AppContext(Path()) as app:
                answer = await tool.handle(
                    McpCall(app, arguments, report, ClientAccess(app, self._is_over_http, self._allow))
                )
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


def _failure(error: RetinueError) -> McpResult:
    data = {"error": {"code": error.code, "message": error.message, "hint": error.hint}}
    return McpResult(str(error), data, failed=True)
