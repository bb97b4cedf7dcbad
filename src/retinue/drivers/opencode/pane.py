"""opencode's own screen, in a member's pane. The payloads are those of plugin.js."""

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
from retinue.drivers.pane.arguments import Grammar, runs, words_of
from retinue.drivers.pane.hook_table import text_at
from retinue.drivers.pane.screens import around_cursor, box_of, rows_of
from retinue.models.amounts import Count, Dollars

GREETS = True
SETTLING_SECONDS = 0.0
PAUSE_SECONDS = 0.05

_GRAMMAR = Grammar(
    flags="--auto --mdns --print-logs",
    single="--agent --hostname --log-level --mdns-domain -m --model --port --prompt",
    several="--cors",
    prompting="--prompt",
    choosing="-c --continue -s --session --fork",
    unwiring="--pure --mini",
)
_MOMENTS = {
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
    theirs = _GRAMMAR.read(config)
    if bare := next((each.words[-1] for each in theirs if not each.option), None):
        message = f"opencode would take `{bare}` for a folder or a command."
        raise UsageError("bad_usage", message, "Launch it in its folder. A first prompt follows `--prompt`.")
    plugin = Path(__file__).with_name("plugin.js").as_uri()
    server = registration(config.environ, config.server).entry
    ours = {"plugin": [[plugin, {"hook": [*config.hook]}]], "mcp": {SERVER_NAME: server}}
    variables = with_settings(config.environ, ours)
    reopening = ["--session", config.session] if config.session else []
    return LaunchCommand([*config.command, *reopening, *words_of(theirs)], variables)


def is_program(argv: Sequence[str]) -> bool:
    return runs(argv, "opencode")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    event, session = text_at(payload, "event") or "", text_at(payload, "session") or ""
    if event == "idle":
        return _turn_end(payload.get("messages") or [], session)
    if not (moment := _MOMENTS.get(event)):
        return None
    return HookEvent(moment, session, text_at(payload, "prompt"), can_remind=event in ("prompt", "compacted"))


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    return msgspec.json.encode({"reminder": reminder, "continuation": continuation}).decode()


def input_box(screen: Screen) -> InputBox | None:
    """Beside one edge: a blank row, the text, a blank row, then `AGENT · MODEL`, which dialogs lack."""
    if not (screen.cursor and (found := around_cursor(screen, lambda row: row.text.lstrip()[:1] == _EDGE))):
        return None
    _, rows, below = found
    start = rows[-1].text.index(_EDGE) + _INDENT
    # A sidebar may stand to the right of it.
    end = foot.end() if (foot := re.search("╹▀+", below.text)) else None
    *lines, legend = (row.text[start:end].rstrip() for row in rows)
    if len(lines) < 3 or lines[0] or lines[-1] or " · " not in legend:
        return None
    text = "\n".join(lines).strip()
    column, row = screen.cursor
    is_at_start = column == start and rows_of(screen)[row] == rows[1]
    if is_at_start and text.startswith("Ask anything…"):
        text = ""
    if not (text or is_at_start):  # A menu lies over it.
        return None
    return box_of(screen, text, folded=r"\[Pasted ~\d+ lines?\]", busy="  esc (again to )?interrupt")


def _turn_end(told: object, session: str) -> HookEvent:
    """A turn that ends at a tool call was stopped by a person's refusal."""
    try:
        messages = msgspec.convert(told, list[_Message])
    except ValueError:
        return HookEvent(HookEventKind.ANSWER, session)
    last = next((each for each in reversed(messages) if not each.summary), None)
    if not last or last.failed or last.finish in (None, "tool-calls"):
        return HookEvent(HookEventKind.BREAK, session)
    usage = sum(map(_usage, messages), Usage())
    return HookEvent(HookEventKind.ANSWER, session, reply=last.text or None, can_continue=True, usage=usage)


def _usage(message: _Message) -> Usage:
    """It gives zero for what it does not know."""
    tokens, cost = message.tokens, message.cost or None
    if not (sent := tokens.input + tokens.cache.read + tokens.cache.write):
        return Usage(1, message.calls, None, None, None, cost)
    return Usage(1, message.calls, sent, tokens.output + tokens.reasoning, tokens.cache.read, cost)
