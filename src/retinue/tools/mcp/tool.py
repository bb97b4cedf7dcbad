"""A server's tool, as the gate sees it."""

from typing import Any

import msgspec

from retinue.core.digests import digest_of
from retinue.core.permissions.effects import Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolSpec
from retinue.tools.mcp import limits
from retinue.tools.mcp.link import ServerFailure
from retinue.tools.mcp.server import McpServer


class ServerTool:
    def __init__(self, server: McpServer, spec: ToolSpec) -> None:
        self.spec = spec
        self._server = server

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        server, name = self._server, self.spec.name
        needs = server.settings.needs(server.own_name(self.spec))
        text = msgspec.json.encode(arguments).decode()
        is_long = len(text) > limits.SUMMARY_CHARACTERS
        summary = f"{name} {text[: limits.SUMMARY_CHARACTERS]}{'…' if is_long else ''}"
        effect = Effect(name, summary, needs, digest=digest_of(arguments))

        async def perform() -> Output:
            try:
                return await server.call(self.spec, arguments)
            except ServerFailure as failure:
                cause = server.describe_failure(failure)
                if failure.in_doubt and not effect.harmless:
                    detail = f"{cause} This was started, and may have happened: {summary}"
                    raise Stop(Reason.RECONCILIATION, detail) from failure
                raise ToolError("server_failed", cause) from failure

        return Action(effect, perform, (lambda: msgspec.json.format(text)) if is_long else None)
