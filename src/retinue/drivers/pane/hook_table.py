"""Command hooks, which Claude Code, Codex and Gemini CLI declare and answer in one format.

Both a launch and `retinue setup` use the tables. They share one module so that a hook imports little.
"""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from retinue.core.team.adapter import HookEvent, HookEventKind

# These do little more than ending a turn does, so they are pre-approved. `ask` is left to the user's rules.
ANSWERING_TOOLS = ("reply", "decline", "inbox", "status")

CLAUDE_EVENTS = {
    "SessionStart": HookEventKind.START,
    "UserPromptSubmit": HookEventKind.PROMPT,
    "PermissionRequest": HookEventKind.DIALOG,
    "Elicitation": HookEventKind.DIALOG,
    "ElicitationResult": HookEventKind.PROGRESS,
    "PostToolUse": HookEventKind.PROGRESS,
    "PostToolUseFailure": HookEventKind.PROGRESS,
    "Stop": HookEventKind.ANSWER,
    "StopFailure": HookEventKind.BREAK,
    "SessionEnd": HookEventKind.EXIT,
}
# `SessionEnd` is left out, since nothing would announce the session that follows `/new`.
CODEX_EVENTS = {
    # This event comes only with the first prompt, so it does not mean that the program is idle.
    "SessionStart": HookEventKind.COMPACTED,
    "UserPromptSubmit": HookEventKind.PROMPT,
    "PermissionRequest": HookEventKind.DIALOG,
    "PostToolUse": HookEventKind.PROGRESS,
    "Stop": HookEventKind.ANSWER,
    "Interrupt": HookEventKind.BREAK,
}
GEMINI_EVENTS = {
    "SessionStart": HookEventKind.START,
    "PreCompress": HookEventKind.COMPACTED,
    "BeforeModel": HookEventKind.COMPACTED,
    "BeforeAgent": HookEventKind.PROMPT,
    "Notification": HookEventKind.DIALOG,
    "AfterTool": HookEventKind.PROGRESS,
    "AfterAgent": HookEventKind.ANSWER,
    "SessionEnd": HookEventKind.EXIT,
}

HookTable: TypeAlias = dict[str, list[Any]]
"""The groups of hooks for each event, as a program's settings declare them."""


def claude_hooks(command: Sequence[str]) -> HookTable:
    return _hook_table([*CLAUDE_EVENTS, "Notification"], command)


def codex_hooks(command: Sequence[str]) -> HookTable:
    return _hook_table(CODEX_EVENTS, command)


def gemini_hooks(command: Sequence[str]) -> HookTable:
    hooks = _hook_table(GEMINI_EVENTS, command)
    hooks["PreCompress"][0]["matcher"] = "manual"  # The automatic kind fires before every request.
    return hooks


def _hook_table(events: Iterable[str], command: Sequence[str]) -> HookTable:
    return {event: [{"hooks": [{"type": "command", "command": shlex.join(command)}]}] for event in events}


def text_at(payload: Mapping[str, Any], key: str) -> str | None:
    value = payload.get(key)
    return value if isinstance(value, str) else None


def hook_answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    """Return the JSON with which a hook adds a reminder, continues the turn, or both."""
    answer: dict[str, Any] = {"decision": "block", "reason": continuation} if continuation else {}
    if reminder:
        event = payload["hook_event_name"]
        answer["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": reminder}
    return msgspec.json.encode(answer).decode()


def parse_stop(payload: Mapping[str, Any]) -> HookEvent:
    """Parse the payload of the `Stop` hook of Claude Code or Codex."""
    return HookEvent(
        HookEventKind.ANSWER,
        text_at(payload, "session_id") or "",
        reply=text_at(payload, "last_assistant_message"),
        was_continued=payload.get("stop_hook_active") is True,
        can_continue=True,
    )
