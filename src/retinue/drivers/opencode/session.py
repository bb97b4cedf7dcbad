"""What is particular to opencode among ACP agents."""

from msgspec.structs import replace

from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import Spent, ToolUse
from retinue.drivers.acp.session import AcpSession
from retinue.drivers.acp.uses import raw_input
from retinue.drivers.external.session import ENDLESS_SECONDS, SessionContext
from retinue.drivers.opencode.settings import with_settings
from retinue.system.jsonrpc import Message

_AGENT = "retinue-gate"
# An agent's own permissions come after the user's, and the last that fits decides. A subagent would have
# its own. A path outside the workspace is judged with the call that names it.
_PERMISSIONS = {
    "*": "ask",
    "task": "deny",
    "question": "deny",
    "external_directory": "allow",
    "doom_loop": "allow",
}
_INWARD = ("todowrite", "todoread", "skill")


class OpencodeSession(AcpSession):
    def __init__(self, setting: SessionContext) -> None:
        super().__init__(setting)
        self._offered = setting.request.offered
        ours = {
            "default_agent": _AGENT,
            "agent": {_AGENT: {"mode": "primary", "permission": _PERMISSIONS}},
            "experimental": {"continue_loop_on_deny": True, "mcp_timeout": ENDLESS_SECONDS * 1000},
        }
        self.arguments = ["acp"]
        self.variables = with_settings(setting.environ, ours)
        self.variables |= {} if setting.request.trusted else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}

    def choices(self) -> dict[str, str]:
        return super().choices() | {"mode": _AGENT}

    def use_of(self, call: Message) -> ToolUse:
        """A call's first title is the tool's name."""
        tool = call["firstTitle"] or ""
        use = ToolUse(id=call["toolCallId"], tool=tool)
        if tool in (f"{SERVER_NAME}_{name}" for name in self._offered):
            return replace(use, calls_back=True)
        if tool in _INWARD:
            return use
        if tool in ("glob", "list"):
            return replace(use, reads=(str(raw_input(call).get("path") or "."),))
        general = replace(super().use_of(call), tool=tool)
        # Its `read` only lists a folder.
        return replace(general, reads=general.searches, searches=()) if tool == "read" else general

    def last_report(self, ending: Message) -> Spent:
        """It counts only the last request, which is all of them where it called no tool."""
        report = super().last_report(ending)
        return replace(report, tokens=None) if self.has_called else report
