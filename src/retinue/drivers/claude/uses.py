"""What each of Claude Code's tools does."""

from typing import Any

import msgspec

from retinue.core.permissions.effects import Capability
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import ToolUse
from retinue.models.json_text import indented
from retinue.tools.files.diffs import unified_diff

# These tools change only the session. A subagent's own calls come to the gate one by one.
_INTERNAL_TOOLS = {
    "Agent",
    "Task",
    "Skill",
    "ToolSearch",
    "TodoWrite",
    "BashOutput",
    "KillShell",
    "ReportFindings",
    "ListMcpResourcesTool",
    "WaitForMcpServers",
}
_INTERNAL_TOOLS |= {f"Task{verb}" for verb in ("Create", "Get", "List", "Update", "Output", "Stop")}
_JUDGED_TOOLS = """
    Bash Read Glob Grep LSP Write Edit MultiEdit NotebookEdit WebFetch WebSearch
    ReadMcpResourceTool ReadMcpResourceDirTool
"""
ALLOWED_TOOLS = ",".join([*_JUDGED_TOOLS.split(), *sorted(_INTERNAL_TOOLS)])
"""The built-in tools that it may offer. The others need a person, reach other sessions or outlast the turn.

Its vendor switches further ones on from afar, and each would stop a run for approval.
"""


def use_of(identifier: str, tool: str, arguments: dict[str, Any], cwd: str | None = None) -> ToolUse:
    def text(key: str) -> str:
        return str(arguments.get(key) or "")

    use = ToolUse(id=identifier, tool=tool, cwd=cwd)
    path = text("file_path") or text("notebook_path")
    changes: dict[str, Any]
    match tool:
        case "Bash":
            changes = {"command": text("command")}
        case "Read":
            changes = {"reads": (path,)}
        case "LSP":
            changes = {"title": text("operation"), "reads": (text("filePath") or ".",)}
        case "Glob":
            pattern = text("pattern")
            reads = [text("path") or "."]
            if pattern.startswith(("/", "~", "..")):
                reads.append(pattern)
            changes = {"title": pattern, "reads": tuple(reads)}
        case "Grep":
            changes = {"title": text("pattern"), "searches": (text("path") or ".",)}
        case "Write":
            changes = {"writes": (path,), "preview": unified_diff(path, None, text("content"))}
        case "Edit":
            diff = unified_diff(path, text("old_string") + "\n", text("new_string") + "\n")
            if arguments.get("replace_all"):
                diff += "\n(at every place)"
            changes = {"writes": (path,), "preview": diff}
        case "MultiEdit" | "NotebookEdit":
            changes = {"writes": (path,), "preview": indented(arguments)}
        case "WebFetch" | "WebSearch":
            changes = {
                "title": text("url") or text("query"),
                "url": text("url"),
                "needs": (Capability.NETWORK,),
            }
        case _ if tool.startswith(f"mcp__{SERVER_NAME}__"):
            changes = {"calls_back": True}
        case _ if tool in _INTERNAL_TOOLS and not arguments.get("isolation"):
            changes = {"title": text("description") or text("skill")}
        case _:
            changes = {"needs": (Capability.EXTERNAL,), "preview": indented(arguments)}
    return msgspec.structs.replace(use, **changes)
