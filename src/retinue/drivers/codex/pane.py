"""The pane adapter for Codex. Its hooks run once the user trusts them, and `notify` always runs."""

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
from retinue.drivers.pane.arguments import Argument, Grammar, incompatible_error, runs_program, words_of
from retinue.drivers.pane.hook_table import (
    ANSWERING_TOOLS,
    CODEX_EVENTS,
    codex_hooks,
    hook_answer,
    parse_stop,
    text_at,
)
from retinue.drivers.pane.screens import between_rules, box_of, text_of

REPORTS_START = False
SETTLING_SECONDS = 0.0
PAUSE_SECONDS = 0.05

_GRAMMAR = Grammar(
    flags="""--approve-for-me --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust
        --no-alt-screen --no-daemon --oss --search --strict-config --yolo""",
    one_value="""-a --ask-for-approval --add-dir -c --config --disable --enable --local-provider -m --model
        -p --profile -s --sandbox""",
    many_values="-i --image",
    prompt_options="-i --image",
    session_options="resume fork agents -C --cd --worktree",
    incompatible="exec e review app-server --remote --cloud",
)
_PROMPT = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"


def launch(config: LaunchConfig) -> LaunchCommand:
    from retinue.drivers.codex.launching import overrides

    user_args = [each for each in _GRAMMAR.read(config) if each.option != "--no-daemon"]
    server = registration(config.environ, config.server).entry
    server["env_vars"] = list(dict.fromkeys([*server["env_vars"], *config.variables]))
    server["tools"] = {tool: {"approval_mode": "approve"} for tool in ANSWERING_TOOLS}
    settings: dict[str, object] = {f"hooks.{event}": each for event, each in codex_hooks(config.hook).items()}
    settings |= {"notify": _notify_command(config, user_args), f"mcp_servers.{SERVER_NAME}": server}
    for setting in _values(user_args, "-c", "--config"):
        key = setting.partition("=")[0].strip()
        if any(f"{own}.".startswith(f"{key}.") for own in settings):
            raise incompatible_error(f"-c {key}")
    resume_args = ["resume", config.session] if config.session else []
    # A shared daemon would run this pane's hooks as another pane's.
    return LaunchCommand(
        [*config.command, *resume_args, "--no-daemon", *overrides(settings), *words_of(user_args)]
    )


def is_program(argv: Sequence[str]) -> bool:
    return runs_program(argv, "codex")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    if payload.get("type") == "agent-turn-complete":
        return _parse_notification(payload)
    kind = CODEX_EVENTS.get(text_at(payload, "hook_event_name") or "")
    session = text_at(payload, "session_id")
    if not (kind and session):
        return None
    # A subagent's dialogs are on the same screen.
    if kind in (HookEventKind.DIALOG, HookEventKind.PROGRESS):
        return HookEvent(kind, session)
    if payload.get("agent_id"):
        return None
    if kind is HookEventKind.ANSWER:
        return parse_stop(payload)
    return HookEvent(kind, session, text_at(payload, "prompt"), can_remind=kind is not HookEventKind.BREAK)


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    return hook_answer(payload, reminder, continuation)


def input_box(screen: Screen) -> InputBox | None:
    if not (rows := between_rules(screen, "──", _PROMPT)):
        return None
    text = re.sub(r"\A(.*)↑\n", r"\1\n", text_of(rows))  # The arrow marks text whose start is out of sight.
    if len(rows) > 1 and not text.strip():
        return None
    return box_of(screen, text, folded=r"\[Pasted Content \d+ chars\]", busy=r"• esc to interrupt\)")


def _notify_command(config: LaunchConfig, user_args: Sequence[Argument]) -> list[str]:
    """Return the `notify` command. Codex takes only one, so it runs the user's own beside the hook."""
    import tomllib

    path = registration(config.environ, config.server).path
    own = None
    profiles = [path.parent / f"{name}.config.toml" for name in _values(user_args, "-p", "--profile")]
    for file in (path, *profiles):
        with suppress(OSError, ValueError):  # Codex itself reports a broken file.
            own = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("notify", own)
    if not (own and isinstance(own, list)):
        return [*config.hook]
    return [
        "/bin/sh",
        "-c",
        f'{shlex.join(map(str, own))} "$1" & exec {shlex.join(config.hook)} "$1"',
        "notify",
    ]


def _parse_notification(payload: Mapping[str, Any]) -> HookEvent | None:
    thread, prompts = text_at(payload, "thread-id"), payload.get("input-messages")
    if not (thread and _is_user_thread(thread)):
        return None
    prompt = prompts[-1] if prompts and isinstance(prompts, list) else ""
    return HookEvent(HookEventKind.ANSWER, thread, str(prompt), text_at(payload, "last-assistant-message"))


def _is_user_thread(thread: str) -> bool:
    """Return whether this is the user's own thread.

    A thread that makes a title is not saved, and a subagent's thread names its parent as its source.
    """
    if not re.fullmatch(r"[\w-]+", thread):
        return False
    sessions = registration(os.environ, ["retinue"]).path.with_name("sessions")
    for path in sessions.glob(f"*/*/*/rollout-*{thread}*.jsonl"):
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            return isinstance(msgspec.json.decode(file.readline())["payload"]["source"], str)
    return False


def _values(arguments: Sequence[Argument], *options: str) -> list[str]:
    return [value for each in arguments if each.option in options for value in each.values]
