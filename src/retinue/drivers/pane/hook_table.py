"""Command hooks, which Claude Code, Codex and Gemini CLI declare and answer in one shape."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from retinue.core.team.adapter import HookEvent, HookEventKind

# They do little more than a turn's end does, so no dialog asks about them. `ask` is left to the user's rules.
ANSWERING_TOOLS = ("reply", "decline", "inbox", "status")


def hook_table(events: Iterable[str], hook: Sequence[str]) -> dict[str, list[Any]]:
    return {event: [{"hooks": [{"type": "command", "command": shlex.join(hook)}]}] for event in events}


def text_at(payload: Mapping[str, Any], key: str) -> str | None:
    return value if isinstance(value := payload.get(key), str) else None


def hook_answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    answer: dict[str, Any] = {"decision": "block", "reason": continuation} if continuation else {}
    if reminder:
        event = payload["hook_event_name"]
        answer["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": reminder}
    return msgspec.json.encode(answer).decode()


def turn_end(payload: Mapping[str, Any]) -> HookEvent:
    """The `Stop` hook of Claude Code and Codex."""
    return HookEvent(
        HookEventKind.ANSWER,
        text_at(payload, "session_id") or "",
        reply=text_at(payload, "last_assistant_message"),
        was_continued=payload.get("stop_hook_active") is True,
        can_continue=True,
    )
