"""What each of Codex's calls does."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.shell import script_of
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import ToolEnded, ToolUse
from retinue.models.json_text import indented
from retinue.system.jsonrpc import Message

GUARD = ": ; "
"""A no-op prefix that keeps a command from matching the user's rules, which would run it unsandboxed."""
# The hook is told a tool's name with that of its group in front, as in `clocksleep`.
_INTERNAL_TOOLS = re.compile(
    r"update_plan|list_agent_models|tool_search|wait|write_stdin|(clock)?(sleep|curr_time)"
    r"|list_mcp_resource(s|_templates)|message_user|(message_user)?send_(message_to_user|user_message)(_async)?"
)
_REFUSED_TOOLS = {
    r"(message_user)?request_user_input(_async)?": "Nobody can reply now. Decide, or ask in your answer.",
    r"(collaboration|multi_agent\w*)?spawn_agent": "Subagents are switched off.",
}
_PATCH_LINE = re.compile(r"apply_patch <<'(\w+)'\n(.*?)\n\1\n(.*)", re.DOTALL)
_PATCHED_PATH = re.compile(
    r"^\s*\*\*\* (?:Add File|Delete File|Update File|Move to): (.*?)\s*$", re.MULTILINE
)


def refusal_of(call: Message) -> str | None:
    """Return why a call is never run, if its tool is one that Codex has no setting to withhold."""
    return next((why for name, why in _REFUSED_TOOLS.items() if re.fullmatch(name, call["tool_name"])), None)


def may_start_later(use: ToolUse) -> bool:
    """Return whether it is a command or a patch from a script, which can go on beside the next request."""
    return use.id.startswith("exec-") and bool(use.command or use.writes)


def use_of_hook(call: Message) -> ToolUse:
    tool, arguments = call["tool_name"], call["tool_input"]
    fields: dict[str, Any] = {"tool": tool}
    if tool in ("Bash", "apply_patch"):
        patch = arguments["command"] if tool == "apply_patch" else _patch_in(arguments["command"])
        if patch and (paths := _PATCHED_PATH.findall(patch)):
            fields = {"tool": "apply_patch", "writes": tuple(paths), "preview": patch.strip()}
        else:
            fields = {"tool": "shell", "command": arguments["command"]}
    elif tool == "view_image":
        fields["reads"] = (arguments["path"],)
    elif tool.startswith(f"mcp__{SERVER_NAME}__"):
        fields["calls_back"] = True
    elif tool == "webrun":
        fields = {"tool": "web_search", "needs": (Capability.NETWORK,), "preview": indented(arguments)}
    elif not _INTERNAL_TOOLS.fullmatch(tool):
        fields |= {"needs": (Capability.EXTERNAL,), "preview": indented(arguments)}
    # A patch within a shell command is reported twice.
    identifier = call.get("parent_tool_use_id") if tool == "apply_patch" else None
    return ToolUse(id=identifier or call["tool_use_id"], cwd=call.get("cwd"), **fields)


def use_of_item(item: Message) -> ToolUse | None:
    """Describe a call that the hook did not see."""
    match item["type"]:
        case "commandExecution":
            return ToolUse(id=item["id"], tool="shell", command=item["command"], cwd=item["cwd"])
        case "fileChange":
            return ToolUse(
                id=item["id"], tool="apply_patch", writes=tuple(each["path"] for each in item["changes"])
            )
        case "webSearch":
            return ToolUse(
                id=item["id"], tool="web_search", title=item.get("query") or "", needs=(Capability.NETWORK,)
            )
        case "mcpToolCall":
            name = f"mcp__{item['server']}__{item['tool']}"
            return use_of_hook(
                {"tool_use_id": item["id"], "tool_name": name, "tool_input": item["arguments"]}
            )
    return None


def result_of(item: Message, use: ToolUse) -> ToolEnded:
    failed = item.get("status") in ("failed", "declined")
    match item["type"]:
        case "commandExecution":
            status = item.get("exitCode")
            text = (item.get("aggregatedOutput") or "") + (f"\nExit status {status}." if status else "")
            return ToolEnded(use, text, failed, ran=status is not None)
        case "mcpToolCall":
            texts = (part.get("text", "") for part in (item.get("result") or {}).get("content") or ())
            return ToolEnded(use, (item.get("error") or {}).get("message") or "\n".join(texts), failed)
    return ToolEnded(use, str(item.get("status") or ""), failed)


def missing_result(use: ToolUse) -> ToolEnded:
    """Return the result of a call that has no item.

    A command that ran has an item, unless the sandbox stopped it within moments.
    """
    if use.command:
        return ToolEnded(use, "Codex did not start this command, or its sandbox stopped it.", failed=True)
    return ToolEnded(use, "")


def uses_system_shell(command: str, *roots: Path) -> bool:
    """Return whether the command runs in a shell from outside the repository.

    The model may name the shell, and the hook is not told. One from the repository could do anything.
    """
    argv = tuple(shlex.split(command))
    if script_of(argv) is None:
        return False
    # A sandbox may show a worktree at a second path, where the links are not those of this machine.
    spellings = (Path(spell(roots[0] / argv[0])) for spell in (os.path.realpath, os.path.normpath))
    return not any(shell.is_relative_to(root) for shell in spellings for root in roots)


def _patch_in(line: str) -> str | None:
    found = _PATCH_LINE.fullmatch(f"{line.strip()}\n")
    return found[2] if found and not found[3] else None
