"""What is particular to Gemini CLI among ACP agents."""

import re
from pathlib import Path

from msgspec.structs import replace

from retinue.core.ports.binding import Binding
from retinue.core.ports.models import cost_of
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import Spent, ToolUse
from retinue.core.runs.usage import Tokens
from retinue.drivers.acp.session import AcpSession, tokens_of
from retinue.drivers.acp.uses import text_of
from retinue.drivers.external.session import SessionContext
from retinue.models.amounts import count_of
from retinue.system.jsonrpc import Message

# Rules in one of these switch off the ones on the command line.
_SYSTEM_POLICIES = ("/etc/gemini-cli/policies", "/Library/Application Support/GeminiCli/policies")
_INWARD = (
    "update_topic",
    "write_todos",
    "activate_skill",
    "list_background_processes",
    "read_background_output",
)
# It keeps these inside the workspace, and they show only names.
_LISTING = ("list_directory", "glob")


class GeminiSession(AcpSession):
    def __init__(self, setting: SessionContext) -> None:
        super().__init__(setting)
        request = setting.request
        self._reported = 0
        self.arguments = [
            "--acp",
            "--approval-mode=default",
            f"--admin-policy={Path(__file__).with_name('ask.toml')}",
        ]
        self.arguments += [f"--model={request.model.removeprefix('gemini:')}"] if request.model else []
        # In a folder that it does not trust it starts no MCP server, Retinue's included.
        folders = [folder for folder in (request.root, *request.root.parents) if folder != Path.home()]
        has_settings = any(
            (folder / name).exists() for folder in folders for name in setting.profile.project_files
        )
        self.variables = {
            "GEMINI_CLI_TRUST_WORKSPACE": "true" if request.trusted or not has_settings else "false"
        }

    async def open(self) -> Binding:
        if any(next(Path(folder).glob("*.toml"), None) for folder in _SYSTEM_POLICIES):
            raise self.setting.ungoverned("this machine's own policies replace Retinue's")
        return await super().open()

    def choices(self) -> dict[str, str]:
        return {}

    def use_of(self, call: Message) -> ToolUse:
        """It gives no arguments, but a call's id starts with the tool's name."""
        tool, title = call["toolCallId"].partition("__")[0], call.get("title") or ""
        use = ToolUse(id=call["toolCallId"], tool=tool)
        if call.get("_meta", {}).get("gemini-cli", {}).get("mcp", {}).get("server_name") == SERVER_NAME:
            return replace(use, calls_back=True)
        if tool == "run_shell_command":
            place = re.match(r"\[(?:current working directory|in) (.+?)\](?: |\Z)", text_of(call))
            return replace(use, command=title, cwd=place[1] if place else None)
        if tool in _LISTING or tool in _INWARD:
            return replace(use, title=title, reads=(".",) * (tool in _LISTING))
        return replace(super().use_of(call), tool=tool)

    def on_usage(self, update: Message) -> None:
        """After each request it tells the size of the context, which is that request's input and output."""
        if self.is_prompted:
            self._reported += (used := count_of(update["used"]))
            self.observer.observe(Spent(Tokens(used, 0), 0.0))

    def last_report(self, ending: Message) -> Spent:
        costs = []
        for each in ending.get("_meta", {}).get("quota", {}).get("model_usage", ()):
            tokens = Tokens(*(count_of(each["token_count"][f"{way}_tokens"]) for way in ("input", "output")))
            costs.append(cost_of(tokens, self.observer.prices(f"gemini:{each['model']}")))
        known = [cost for cost in costs if cost is not None]
        total = tokens_of(ending) or Tokens(self._reported, 0)
        rest = replace(total, input=total.input - self._reported)
        return Spent(rest, sum(known) if known and known == costs else None, turns=0)
