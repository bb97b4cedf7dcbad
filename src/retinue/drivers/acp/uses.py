"""What an ACP tool call does, as far as the protocol tells."""

from typing import Any

from retinue.core.permissions.effects import Capability
from retinue.core.ports.turns import ToolUse
from retinue.models.json_text import indented
from retinue.system.jsonrpc import Message
from retinue.tools.files.diffs import unified_diff


def use_of(call: Message) -> ToolUse:
    """Describe a tool call for the gate. `call` holds all of its updates so far, merged."""
    kind, title, arguments = call.get("kind") or "other", call.get("title") or "", raw_input(call)
    diffs = [part for part in call.get("content") or () if part["type"] == "diff"]
    paths = tuple(dict.fromkeys(each["path"] for each in [*(call.get("locations") or ()), *diffs]))
    shown = indented(arguments) if arguments else ""
    fields: dict[str, Any]
    match kind:
        case "read":
            fields = {"searches": paths or (str(arguments.get("path") or "."),)}
        case "search":
            fields = {"title": title, "searches": paths or (str(arguments.get("path") or "."),)}
        case "edit" | "delete" | "move" if paths:
            preview = "".join(
                unified_diff(each["path"], each.get("oldText"), each["newText"]) for each in diffs
            )
            fields = {"writes": paths, "preview": preview or shown}
        case "edit" | "delete" | "move":
            fields = {"title": title, "needs": (Capability.WRITE,), "preview": shown}
        case "execute" if isinstance(command := arguments.get("command"), str):
            fields = {
                "command": command,
                "cwd": str(arguments.get("workdir") or arguments.get("cwd") or "") or None,
            }
        case "execute":
            fields = {"title": title, "needs": (Capability.EXEC,), "preview": shown}
        case "fetch":
            fields = {"title": title, "needs": (Capability.NETWORK,), "preview": shown}
            fields["url"] = str(arguments.get("url") or "")
        case "think":
            fields = {"title": title}
        case _:
            fields = {"title": title, "needs": (Capability.EXTERNAL,), "preview": shown}
    return ToolUse(id=call["toolCallId"], tool=kind, **fields)


def raw_input(call: Message) -> Message:
    arguments = call.get("rawInput")
    return arguments if isinstance(arguments, dict) else {}


def text_of(call: Message) -> str:
    parts = (part["content"] for part in call.get("content") or () if part["type"] == "content")
    return "\n".join(part["text"] for part in parts if part["type"] == "text")
