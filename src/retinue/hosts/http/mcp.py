"""The tools of `retinue mcp`, over streamable HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from msgspec.structs import replace
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from retinue.core.tokens import TokenScope
from retinue.hosts.http import limits
from retinue.hosts.http.context import ServerState
from retinue.hosts.http.errors import HttpError
from retinue.hosts.http.guard import read_body
from retinue.hosts.http.routing import bearer
from retinue.hosts.mcp.direct import DirectCalls
from retinue.hosts.mcp.server import INSTRUCTIONS, McpHost
from retinue.hosts.mcp.tools import AGENT_TOOLS, McpCall, McpResult, Served, find_run
from retinue.services.access.elevation import has_approved_rule


class McpEndpoint:
    """For the server's own workspace. It keeps no session, so a client outlasts a restart."""

    def __init__(self, server: ServerState) -> None:
        self._house = server
        self._calls = DirectCalls((), None)
        tools = [_guarded(tool) if tool.spec.name == "continue" else tool for tool in AGENT_TOOLS]
        host = McpHost([*tools, *self._calls.served(server.app)], INSTRUCTIONS, reaches_team=False)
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
        with closing(self._house.admit(request, bearer(request), TokenScope.RUN)) as ctx:
            ctx.enter(self._house.app.workspace.id)
        unread = [{"type": "http.request", "body": await read_body(request, limits.BODY_BYTES)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._transport.handle_request(scope, replay, send)


def _guarded(continuing: Served) -> Served:
    """Every caller here counts as having only the scope `run`."""

    async def handle(call: McpCall) -> McpResult:
        if has_approved_rule(call.app, earlier := find_run(call)):
            message = "A rule was approved for that conversation, so MCP over HTTP cannot continue it."
            raise HttpError(403, "scope_missing", message, "Begin another with `ask`.")
        return await continuing.handle(replace(call, arguments=call.arguments | {"run": earlier.id}))

    return replace(continuing, handle=handle)
