"""The ACP session, adapted to opencode."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import Spent, ToolUse
from retinue.drivers.acp.session import AcpSession
from retinue.drivers.acp.uses import raw_input
from retinue.drivers.external.session import ENDLESS_SECONDS, SessionContext
from retinue.drivers.opencode.settings import with_settings
from retinue.system.jsonrpc import Message

_AGENT = "retinue-gate"
# An agent's own permissions come after the user's, and the last match decides. Subagents are denied, as they
# would have permissions of their own. A path outside the workspace is judged with the call that names it.
_PERMISSIONS = {
    "*": "ask",
    "task": "deny",
    "question": "deny",
    "external_directory": "allow",
    "doom_loop": "allow",
}
_INTERNAL_TOOLS = ("todowrite", "todoread", "skill")


class OpencodeSession(AcpSession):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._offered = context.request.offered
        settings = {
            "default_agent": _AGENT,
            "agent": {_AGENT: {"mode": "primary", "permission": _permissions(context.request.restrictions)}},
            "experimental": {"continue_loop_on_deny": True, "mcp_timeout": ENDLESS_SECONDS * 1000},
        }
        self.arguments = ["acp"]
        self.variables = with_settings(context.environ, settings)
        if not context.request.trusted:
            self.variables |= {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}

    def config_options(self) -> dict[str, str]:
        return super().config_options() | {"mode": _AGENT}

    def use_of(self, call: Message) -> ToolUse:
        """Describe a call, whose first title is the tool's name."""
        tool = call["firstTitle"] or ""
        use = ToolUse(id=call["toolCallId"], tool=tool)
        if tool in (f"{SERVER_NAME}_{name}" for name in self._offered):
            return replace(use, calls_back=True)
        if tool in _INTERNAL_TOOLS:
            return use
        if tool in ("glob", "list"):
            return replace(use, reads=(str(raw_input(call).get("path") or "."),))
        general = replace(super().use_of(call), tool=tool)
        # Given a folder, opencode's `read` only lists it.
        return replace(general, reads=general.searches, searches=()) if tool == "read" else general

    def final_usage(self, response: Message) -> Spent:
        """Leave out the tokens if a tool was called, since opencode counts only the last request."""
        report = super().final_usage(response)
        return replace(report, tokens=None) if self.has_called_tool else report


def _permissions(restrictions: Sequence[str]) -> dict[str, object]:
    """Return the agent's permissions, followed by the denials that they would otherwise override."""
    tables: dict[str, dict[str, str]] = {}
    for tool, pattern, action in map(json.loads, restrictions):
        table = tables.setdefault(tool, {"*": _PERMISSIONS.get(tool, "ask")})
        table.pop(pattern, None)
        table[pattern] = action
    return {
        **_PERMISSIONS,
        **{tool: table for tool, table in tables.items() if _PERMISSIONS.get(tool) != "deny"},
    }
