"""The tools of `retinue mcp`, over streamable HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from retinue.core.tokens import TokenScope
from retinue.hosts.http import limits
from retinue.hosts.http.context import ServerState
from retinue.hosts.http.guard import read_body
from retinue.hosts.http.routing import bearer
from retinue.hosts.mcp.direct import DirectCalls
from retinue.hosts.mcp.server import INSTRUCTIONS, McpHost
from retinue.hosts.mcp.tools import AGENT_TOOLS


class McpEndpoint:
    """Serves MCP for the server's own workspace. It keeps no session, so a client outlasts a restart."""

    def __init__(self, server: ServerState) -> None:
        self._server = server
        self._calls = DirectCalls((), None)
        host = McpHost([*AGENT_TOOLS, *self._calls.tools(server.app)], INSTRUCTIONS, is_over_http=True)
        self._transport = StreamableHTTPSessionManager(
            host.server(), stateless=True, max_request_body_size=limits.BODY_BYTES
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._transport.run():
            yield
            await self._calls.finish()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with closing(self._server.admit(request, bearer(request), TokenScope.RUN)) as ctx:
            ctx.holder.enter(self._server.app.workspace.id)
        unread = [{"type": "http.request", "body": await read_body(request, limits.BODY_BYTES)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._transport.handle_request(scope, replay, send)
