"""The ACP session, adapted to opencode."""

import json
import re
import time
from collections.abc import Sequence
from pathlib import Path

import acp
from msgspec.structs import replace

from retinue.core.permissions.effects import Capability
from retinue.core.ports.models import cost_of
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import ProviderFailure, Spent, ToolUse
from retinue.core.runs.usage import Tokens
from retinue.drivers.acp.session import AcpSession
from retinue.drivers.acp.uses import raw_input
from retinue.drivers.external.session import ENDLESS_SECONDS, Observer, SessionContext
from retinue.drivers.opencode.settings import with_settings
from retinue.models.amounts import count_of, dollars_of
from retinue.models.kinds import KINDS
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
# A retry is announced with the server's words, and without its status.
_STATUSES = {
    r"check your plan and billing details\.(?! For more information on this error, head to)": 402,
    r"limit|quota|too many requests|exhausted|usage exceeded": 429,
}


class OpencodeSession(AcpSession):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._offered = context.request.offered
        self._has_reported = False
        self._error: Message | None = None
        settings = {
            "plugin": [Path(__file__).with_name("reports.js").as_uri()],
            "default_agent": _AGENT,
            "agent": {_AGENT: {"mode": "primary", "permission": _permissions(context.request.restrictions)}},
            "experimental": {"continue_loop_on_deny": True, "mcp_timeout": ENDLESS_SECONDS * 1000},
        }
        self.arguments = ["acp"]
        # Before it loads any plugin it fetches a package, and would retry that for minutes if it is offline.
        self.variables = with_settings(context.environ, settings) | {"npm_config_fetch_retries": "0"}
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
        if tool in ("websearch", "codesearch"):
            return replace(use, title=str(raw_input(call).get("query") or ""), needs=(Capability.NETWORK,))
        if tool in ("glob", "list"):
            return replace(use, reads=(str(raw_input(call).get("path") or "."),))
        general = replace(super().use_of(call), tool=tool)
        if general.searches and tool not in ("read", "grep"):  # It calls some MCP servers' tools searches.
            return replace(general, searches=(), needs=(Capability.EXTERNAL,))
        # Given a folder, opencode's `read` only lists it.
        return replace(general, reads=general.searches, searches=()) if tool == "read" else general

    def on_extension(self, method: str, params: Message) -> None:
        self._has_reported |= method.startswith("retinue/")
        match method:
            case "retinue/usage" if self.is_prompted:
                self.observer.observe(_spent(params, self.observer))
            case "retinue/retry":
                message = params["message"]
                status = next(
                    (code for words, code in _STATUSES.items() if re.search(words, message, re.I)), 503
                )
                delay = max(0.0, params["next"] / 1000 - time.time())
                self.context.report_retry(self.context.turn_error(message, status), delay)
            case "retinue/error":
                self._error = params

    def failure_of(self, error: acp.RequestError) -> ProviderFailure:
        if not (cause := self._error):
            return super().failure_of(error)
        return self.context.turn_error(cause["message"], cause.get("statusCode") or 503)

    def final_usage(self, response: Message) -> Spent | None:
        """Without the plugin, opencode counts only the last request, which is too little after a call."""
        if self._has_reported:
            return None
        report = super().final_usage(response)
        return replace(report, tokens=None) if report and self.has_called_tool else report


def _spent(step: Message, observer: Observer) -> Spent:
    """Return one request's usage. opencode counts cached and reasoning tokens apart from the rest."""
    counts = step["tokens"]
    fresh, output, thought = (count_of(counts.get(name)) for name in ("input", "output", "reasoning"))
    read, written = (count_of(counts["cache"].get(name)) for name in ("read", "write"))
    tokens = Tokens(fresh + read + written, output + thought, read, written)
    # Its cost is zero for a model whose price it lacks, and on a subscription.
    cost = dollars_of(step.get("cost")) or None
    if cost is None and tokens.total and step.get("provider") in KINDS:
        cost = cost_of(tokens, observer.prices(f"{step['provider']}:{step['model']}"))
    asks_again, model = step.get("reason") == "tool-calls", None if step.get("summary") else step.get("model")
    return Spent(tokens if tokens.total else None, cost, asks_again=asks_again, model=model)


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
