"""The pane adapter for opencode. Its hook's payloads come from plugin.js."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from retinue.core.errors import UsageError
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.runs.usage import Usage
from retinue.core.team.adapter import HookEvent, HookEventKind, InputBox, LaunchCommand, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.opencode.registration import registration
from retinue.drivers.opencode.settings import with_settings
from retinue.drivers.pane.arguments import Grammar, runs_program, words_of
from retinue.drivers.pane.hook_table import text_at
from retinue.drivers.pane.screens import around_cursor, box_of, rows_of
from retinue.models.amounts import Count, Dollars

REPORTS_START = True
SETTLING_SECONDS = 0.0
PAUSE_SECONDS = 0.05

_GRAMMAR = Grammar(
    flags="--auto --mdns --print-logs",
    one_value="--agent --hostname --log-level --mdns-domain -m --model --port --prompt",
    many_values="--cors",
    prompt_options="--prompt",
    session_options="-c --continue -s --session --fork",
    incompatible="--pure --mini",
)
_EVENT_KINDS = {
    "start": HookEventKind.START,
    "unaware": HookEventKind.COMPACTED,
    "compacted": HookEventKind.COMPACTED,
    "prompt": HookEventKind.PROMPT,
    "dialog": HookEventKind.DIALOG,
    "progress": HookEventKind.PROGRESS,
}
_EDGE = "┃"
_INDENT = 3


class _Cache(msgspec.Struct, frozen=True):
    read: Count = 0
    write: Count = 0


class _Tokens(msgspec.Struct, frozen=True):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: _Cache = _Cache()


class _Message(msgspec.Struct):
    text: str
    calls: Count
    failed: bool
    summary: bool
    finish: str | None = None
    tokens: _Tokens = _Tokens()
    cost: Dollars | None = None


def launch(config: LaunchConfig) -> LaunchCommand:
    user_args = _GRAMMAR.read(config)
    if bare := next((each.words[-1] for each in user_args if not each.option), None):
        message = f"opencode would take `{bare}` for a folder or a command."
        raise UsageError("bad_usage", message, "Launch it in its folder. A first prompt follows `--prompt`.")
    plugin = Path(__file__).with_name("plugin.js").as_uri()
    server = registration(config.environ, config.server).entry
    own_settings = {"plugin": [[plugin, {"hook": [*config.hook]}]], "mcp": {SERVER_NAME: server}}
    variables = with_settings(config.environ, own_settings)
    resume_args = ["--session", config.session] if config.session else []
    return LaunchCommand([*config.command, *resume_args, *words_of(user_args)], variables)


def is_program(argv: Sequence[str]) -> bool:
    return runs_program(argv, "opencode")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    event, session = text_at(payload, "event") or "", text_at(payload, "session") or ""
    if event == "idle":
        return _parse_turn_end(payload.get("messages") or [], session)
    if not (kind := _EVENT_KINDS.get(event)):
        return None
    return HookEvent(kind, session, text_at(payload, "prompt"), can_remind=event in ("prompt", "compacted"))


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    return msgspec.json.encode({"reminder": reminder, "continuation": continuation}).decode()


def input_box(screen: Screen) -> InputBox | None:
    """Find the input box by its rows, which share a left edge.

    They are a blank row, the text, a blank row, and then `AGENT · MODEL`, which dialogs lack.
    """
    found = around_cursor(screen, lambda row: row.text.lstrip()[:1] == _EDGE)
    if not (screen.cursor and found):
        return None
    _, rows, below = found
    start = rows[-1].text.index(_EDGE) + _INDENT
    # A sidebar may stand to the right of it.
    footer = re.search("╹▀+", below.text)
    end = footer.end() if footer else None
    *lines, legend = (row.text[start:end].rstrip() for row in rows)
    if len(lines) < 3 or lines[0] or lines[-1] or " · " not in legend:
        return None
    text = "\n".join(lines).strip()
    column, row = screen.cursor
    is_at_start = column == start and rows_of(screen)[row] == rows[1]
    if is_at_start and text.startswith("Ask anything…"):
        text = ""
    if not (text or is_at_start):  # A menu covers the box.
        return None
    return box_of(screen, text, folded=r"\[Pasted ~\d+ lines?\]", busy="  esc (again to )?interrupt")


def _parse_turn_end(reported: object, session: str) -> HookEvent:
    """Return the event for a turn's end. One that ends at a tool call was stopped by a person's refusal."""
    try:
        messages = msgspec.convert(reported, list[_Message])
    except ValueError:
        return HookEvent(HookEventKind.ANSWER, session)
    last = next((each for each in reversed(messages) if not each.summary), None)
    if not last or last.failed or last.finish in (None, "tool-calls"):
        return HookEvent(HookEventKind.BREAK, session)
    usage = sum(map(_usage, messages), Usage())
    return HookEvent(HookEventKind.ANSWER, session, reply=last.text or None, can_continue=True, usage=usage)


def _usage(message: _Message) -> Usage:
    """Return one message's usage. opencode reports zero for what it does not know."""
    tokens, cost = message.tokens, message.cost or None
    if not (sent := tokens.input + tokens.cache.read + tokens.cache.write):
        return Usage(1, message.calls, None, None, None, cost)
    return Usage(1, message.calls, sent, tokens.output + tokens.reasoning, tokens.cache.read, cost)
