"""A server of the protocol's newest version, which has no handshake."""

import asyncio
import sys

from mcp import types
from mcp.server.lowlevel import Server

import retinue
from retinue.core.settings.mcp import ServerSettings
from retinue.tools.mcp.connection import McpConnection
from tests.support.model_server import call, say

SERVER = """
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("shop")

@server.tool()
def greet(name: str, context: Context) -> str:
    return f"Hello {name}, over {context.request_context.protocol_version}"

server.run()
"""


def test_runs_in_one_event_loop_each_have_their_own_server(project, set_up):
    set_up(command=[sys.executable, "-c", SERVER], read_only=True)
    project.server.script = [
        lambda request: call("shop__greet", name=request.prompts[0]),
        lambda request: say(request.results[0]),
    ]

    async def ask_both():
        client = retinue.AsyncRetinue(project.root, environ=project.environ)
        return await asyncio.gather(*(client.ask("clerk", name, allow=["exec"]) for name in "AB"))

    assert [run.output for run in asyncio.run(ask_both())] == [f"Hello {n}, over 2026-07-28" for n in "AB"]


def test_a_server_that_is_still_at_work_gets_its_state_back(monkeypatch):
    states = []

    async def list_tools(*_):
        return types.ListToolsResult(tools=[])

    async def call_tool(_, params):
        states.append(params.request_state)
        if not params.request_state:
            return types.InputRequiredResult(request_state="half")
        return types.CallToolResult(content=[types.TextContent(type="text", text="Done.")])

    server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)
    monkeypatch.setattr("retinue.tools.mcp.connection.over_stdio", lambda *_: server)

    async def attempt():
        connection = McpConnection(ServerSettings(command=("shop",)), {}, str)
        try:
            await connection.open(None)
            return await connection.call("act", {})
        finally:
            await connection.close()

    assert (asyncio.run(attempt()).text, states) == ("Done.", [None, "half"])
