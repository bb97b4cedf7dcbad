"""A server of the protocol's newest version, which has no handshake."""

import asyncio
import sys

import retinue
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
