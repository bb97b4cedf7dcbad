"""Codex's own screen, in a member's pane. Hooks run once the user trusts them, and `notify` always."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from retinue.core.ports.registration import SERVER_NAME
from retinue.core.team.adapter import HookEvent, HookEventKind, InputBox, LaunchCommand, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.codex.registration import registration
from retinue.drivers.pane.arguments import Argument, Grammar, runs, unwiring, words_of
from retinue.drivers.pane.hook_table import (
    ANSWERING_TOOLS,
    CODEX_EVENTS,
    codex_hooks,
    hook_answer,
    text_at,
    turn_end,
)
from retinue.drivers.pane.screens import between_rules, box_of, text_of

GREETS = False
SETTLING_SECONDS = 0.0
PAUSE_SECONDS = 0.05

_GRAMMAR = Grammar(
    flags="""--approve-for-me --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust
        --no-alt-screen --no-daemon --oss --search --strict-config --yolo""",
    single="""-a --ask-for-approval --add-dir -c --config --disable --enable --local-provider -m --model
        -p --profile -s --sandbox""",
    several="-i --image",
    prompting="-i --image",
    choosing="resume fork agents -C --cd --worktree",
    unwiring="exec e review app-server --remote --cloud",
)
_PROMPT = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"


def launch(config: LaunchConfig) -> LaunchCommand:
    from retinue.drivers.codex.launching import overrides

    theirs = [each for each in _GRAMMAR.read(config) if each.option != "--no-daemon"]
    server = registration(config.environ, config.server).entry
    server["env_vars"] = list(dict.fromkeys([*server["env_vars"], *config.variables]))
    server["tools"] = {tool: {"approval_mode": "approve"} for tool in ANSWERING_TOOLS}
    settings = {f"hooks.{event}": table for event, table in codex_hooks(config.hook).items()}
    ours = settings | {"notify": _notify(config, theirs), f"mcp_servers.{SERVER_NAME}": server}
    for setting in _values(theirs, "-c", "--config"):
        key = setting.partition("=")[0].strip()
        if any(f"{own}.".startswith(f"{key}.") for own in ours):
            raise unwiring(f"-c {key}")
    reopening = ["resume", config.session] if config.session else []
    # A shared daemon would run this pane's hooks as another pane's.
    return LaunchCommand([*config.command, *reopening, "--no-daemon", *overrides(ours), *words_of(theirs)])


def is_program(argv: Sequence[str]) -> bool:
    return runs(argv, "codex")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    if payload.get("type") == "agent-turn-complete":
        return _notified(payload)
    moment, session = (
        CODEX_EVENTS.get(text_at(payload, "hook_event_name") or ""),
        text_at(payload, "session_id"),
    )
    if not (moment and session):
        return None
    if moment in (
        HookEventKind.DIALOG,
        HookEventKind.PROGRESS,
    ):  # A subagent's dialogs are on the same screen.
        return HookEvent(moment, session)
    if payload.get("agent_id"):
        return None
    if moment is HookEventKind.ANSWER:
        return turn_end(payload)
    return HookEvent(
        moment, session, text_at(payload, "prompt"), can_remind=moment is not HookEventKind.BREAK
    )


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    return hook_answer(payload, reminder, continuation)


def input_box(screen: Screen) -> InputBox | None:
    if not (rows := between_rules(screen, "──", _PROMPT)):
        return None
    text = re.sub(r"\A(.*)↑\n", r"\1\n", text_of(rows))  # It marks a text whose start is out of sight.
    if len(rows) > 1 and not text.strip():
        return None
    return box_of(screen, text, folded=r"\[Pasted Content \d+ chars\]", busy=r"• esc to interrupt\)")


def _notify(config: LaunchConfig, theirs: Sequence[Argument]) -> list[str]:
    """There is room for one program, so the user's own is run beside the hook."""
    import tomllib

    path, own = registration(config.environ, config.server).path, None
    profiles = [path.parent / f"{name}.config.toml" for name in _values(theirs, "-p", "--profile")]
    for file in (path, *profiles):
        with suppress(OSError, ValueError):  # Codex says what is wrong with it.
            own = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("notify", own)
    if not (own and isinstance(own, list)):
        return [*config.hook]
    return [
        "/bin/sh",
        "-c",
        f'{shlex.join(map(str, own))} "$1" & exec {shlex.join(config.hook)} "$1"',
        "notify",
    ]


def _notified(payload: Mapping[str, Any]) -> HookEvent | None:
    thread, prompts = text_at(payload, "thread-id"), payload.get("input-messages")
    if not (thread and _is_the_users(thread)):
        return None
    prompt = prompts[-1] if prompts and isinstance(prompts, list) else ""
    return HookEvent(HookEventKind.ANSWER, thread, str(prompt), text_at(payload, "last-assistant-message"))


def _is_the_users(thread: str) -> bool:
    """A thread that makes a title is not saved, and a subagent's names its parent as its source."""
    if not re.fullmatch(r"[\w-]+", thread):
        return False
    sessions = registration(os.environ, ["retinue"]).path.with_name("sessions")
    for path in sessions.glob(f"*/*/*/rollout-*{thread}*.jsonl"):
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            return isinstance(msgspec.json.decode(file.readline())["payload"]["source"], str)
    return False


def _values(arguments: Sequence[Argument], *options: str) -> list[str]:
    return [value for each in arguments if each.option in options for value in each.values]
