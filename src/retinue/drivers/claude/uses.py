"""What each of Claude Code's tools does."""

from typing import Any

import msgspec

from retinue.core.permissions.effects import Capability
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import ToolUse
from retinue.models.json_text import indented
from retinue.tools.files.diffs import unified_diff

# They need a person, move the work out of the workspace, or outlast the turn.
UNOFFERED = (
    "AskUserQuestion,EnterPlanMode,ExitPlanMode,EnterWorktree,ExitWorktree,"
    "CronCreate,CronDelete,CronList,ScheduleWakeup,Monitor,Workflow"
)
# They change nothing but the session. A subagent's own calls come to the gate one by one.
_INWARD = {"Agent", "Task", "Skill", "ToolSearch", "TodoWrite", "BashOutput", "KillShell", "ReportFindings"}
_INWARD |= {f"Task{verb}" for verb in ("Create", "Get", "List", "Update", "Output", "Stop")}


def use_of(identifier: str, tool: str, given: dict[str, Any], cwd: str | None = None) -> ToolUse:
    def text(key: str) -> str:
        return str(given.get(key) or "")

    use, path = ToolUse(id=identifier, tool=tool, cwd=cwd), text("file_path") or text("notebook_path")
    changes: dict[str, Any]
    match tool:
        case "Bash":
            changes = {"command": text("command")}
        case "Read":
            changes = {"reads": (path,)}
        case "Glob":
            pattern = text("pattern")
            changes = {
                "title": pattern,
                "reads": (text("path") or ".", *[pattern] * pattern.startswith(("/", "~", ".."))),
            }
        case "Grep":
            changes = {"title": text("pattern"), "searches": (text("path") or ".",)}
        case "Write":
            changes = {"writes": (path,), "preview": unified_diff(path, None, text("content"))}
        case "Edit":
            diff = unified_diff(path, text("old_string") + "\n", text("new_string") + "\n")
            changes = {
                "writes": (path,),
                "preview": diff + "\n(at every place)" * bool(given.get("replace_all")),
            }
        case "MultiEdit" | "NotebookEdit":
            changes = {"writes": (path,), "preview": indented(given)}
        case "WebFetch" | "WebSearch":
            changes = {"title": text("url") or text("query"), "needs": (Capability.NETWORK,)}
        case _ if tool.startswith(f"mcp__{SERVER_NAME}__"):
            changes = {"calls_back": True}
        case _ if tool in _INWARD and not given.get("isolation"):
            changes = {"title": text("description") or text("skill")}
        case _:
            changes = {"needs": (Capability.EXTERNAL,), "preview": indented(given)}
    return msgspec.structs.replace(use, **changes)
