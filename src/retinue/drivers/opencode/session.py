"""What is particular to opencode among ACP agents."""

import msgspec
from msgspec.structs import replace

from retinue.core.registration import SERVER_NAME
from retinue.core.turns import ProviderFailure, Spent, ToolUse
from retinue.drivers.acp.session import AcpSession
from retinue.drivers.acp.uses import raw_input
from retinue.drivers.external.session import ENDLESS_SECONDS, Setting
from retinue.system.jsonrpc import Message

_AGENT = "retinue-gate"
_SETTINGS = "OPENCODE_CONFIG_CONTENT"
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
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._offered = setting.request.offered
        try:
            theirs = msgspec.json.decode(setting.environ.get(_SETTINGS) or "{}", type=Message)
        except msgspec.DecodeError as error:
            raise ProviderFailure(
                "permanent", "rejected", f"{_SETTINGS} is not a JSON object.", "Mend it."
            ) from error
        ours = {
            "default_agent": _AGENT,
            "agent": theirs.get("agent", {}) | {_AGENT: {"mode": "primary", "permission": _PERMISSIONS}},
            "experimental": theirs.get("experimental", {})
            | {"continue_loop_on_deny": True, "mcp_timeout": ENDLESS_SECONDS * 1000},
        }
        self.arguments = ["acp"]
        self.variables = {_SETTINGS: msgspec.json.encode(theirs | ours).decode()}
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
