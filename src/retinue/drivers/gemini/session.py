"""The ACP session, adapted to Gemini CLI."""

import re
from pathlib import Path

from msgspec.structs import replace

from retinue.core.permissions.effects import Capability
from retinue.core.ports.binding import Binding
from retinue.core.ports.models import cost_of
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import Spent, ToolUse
from retinue.core.runs.usage import Tokens
from retinue.drivers.acp.session import AcpSession
from retinue.drivers.acp.uses import text_of
from retinue.drivers.external.session import SessionContext
from retinue.drivers.external.settings import table_of
from retinue.drivers.gemini.setup import DENIALS, is_found_upward
from retinue.models.amounts import count_of
from retinue.system.jsonrpc import Message

# A rule in one of these folders disables the rules on the command line.
_SYSTEM_POLICIES = ("/etc/gemini-cli/policies", "/Library/Application Support/GeminiCli/policies")
_INTERNAL_TOOLS = (
    "update_topic",
    "write_todos",
    "activate_skill",
    "list_background_processes",
    "read_background_output",
    "get_internal_docs",
    "list_mcp_resources",
)
# Gemini CLI confines these tools to the workspace, and they show only names.
_LISTING_TOOLS = ("list_directory", "glob")


class GeminiSession(AcpSession):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        request = context.request
        self._reported = 0
        self.arguments = [
            "--acp",
            "--approval-mode=default",
            f"--admin-policy={Path(__file__).with_name('ask.toml')}",
        ]
        if request.restrictions:
            self.arguments += [f"--admin-policy={request.folder / DENIALS}"]
        if request.model:
            self.arguments += [f"--model={request.model.removeprefix('gemini:')}"]
        # In an untrusted folder Gemini CLI starts no MCP server, not even Retinue's.
        has_settings = (request.root / ".gemini").exists() or is_found_upward(request, ".gemini/.env")
        self.variables = {
            "GEMINI_CLI_TRUST_WORKSPACE": "true" if request.trusted or not has_settings else "false"
        }
        if request.is_confined:  # Its own sandbox needs Docker, which Retinue's hides.
            self.variables |= {"GEMINI_SANDBOX": "false"}

    async def open(self) -> Binding:
        if any(next(Path(folder).glob("*.toml"), None) for folder in _SYSTEM_POLICIES):
            raise self.context.unenforceable_error("this machine's own policies replace Retinue's")
        return await super().open()

    def config_options(self) -> dict[str, str]:
        return {}

    def use_of(self, call: Message) -> ToolUse:
        """Describe a call. Gemini CLI gives no arguments, but the call's id starts with the tool's name."""
        tool, title = call["toolCallId"].partition("__")[0], call.get("title") or ""
        use = ToolUse(id=call["toolCallId"], tool=tool)
        if call.get("_meta", {}).get("gemini-cli", {}).get("mcp", {}).get("server_name") == SERVER_NAME:
            return replace(use, calls_back=True)
        if tool == "run_shell_command":
            cwd = re.match(r"\[(?:current working directory|in) (.+?)\](?: |\Z)", text_of(call))
            return replace(use, command=title, cwd=cwd[1] if cwd else None)
        if tool == "google_web_search":  # Its kind is `search`, like that of a search of files.
            return replace(use, title=title, needs=(Capability.NETWORK,))
        if tool in _LISTING_TOOLS:
            return replace(use, title=title, reads=(".",))
        if tool in _INTERNAL_TOOLS or tool.startswith("tracker_"):
            return replace(use, title=title)
        return replace(super().use_of(call), tool=tool)

    def on_usage(self, update: Message) -> None:
        """Charge a request by the context size reported after it, which is its input plus its output."""
        if self.is_prompted:
            used = count_of(update["used"])
            self._reported += used
            self.observer.observe(Spent(Tokens(used, 0), 0.0))

    def final_usage(self, response: Message) -> Spent:
        """Return the rest of the turn's usage, with its cost and its model, which only its end names."""
        usage, models = table_of(response, "usage"), table_of(response, "_meta", "quota").get("model_usage")
        if not models:
            return Spent(Tokens(0, 0), None, turns=0)
        # Only the turn's totals have the cache and the thinking, so the models share them by their input.
        thought, cached = count_of(usage.get("thoughtTokens")), count_of(usage.get("cachedReadTokens"))
        counts: dict[str, Tokens] = {}
        model = models[0]["model"]
        for each in models:
            if not each["model"].startswith("auto"):  # It names the model that it chose only once.
                model = each["model"]
            own = Tokens(*(count_of(each["token_count"][f"{way}_tokens"]) for way in ("input", "output")))
            counts[model] = counts.get(model, Tokens(0, 0)) + own
        total, costs = sum(counts.values(), Tokens(0, 0)), []
        for name, own in counts.items():
            share = own.input / (total.input or 1)
            tokens = own + Tokens(0, round(thought * share), round(cached * share))
            costs.append(cost_of(tokens, self.observer.prices(f"gemini:{name}")))
        cost = None if None in costs else sum(filter(None, costs))
        return Spent(total + Tokens(-self._reported, thought, cached), cost, turns=0, model=model)
