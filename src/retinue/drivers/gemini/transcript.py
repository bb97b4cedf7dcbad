"""Reads from Gemini CLI's transcript what its hooks do not report."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct, convert

from retinue.core.runs.usage import Usage
from retinue.models.amounts import Count
from retinue.models.json_text import decode, encode, sanitized

_SUMMARY = b"<state_snapshot>"


class _Tokens(Struct):
    input: Count = 0
    output: Count = 0
    cached: Count = 0
    thoughts: Count = 0


class _Message(Struct, rename="camel"):
    id: str
    type: str
    content: str | list[dict[str, Any]] = ""
    tokens: _Tokens | None = None
    tool_calls: list[Any] = []

    @property
    def is_prompt(self) -> bool:
        parts = self.content if isinstance(self.content, list) else []
        return self.type == "user" and not any("functionResponse" in part for part in parts)


class TurnSummary(Struct, frozen=True):
    has_failed: bool = False
    text: str | None = None
    usage: Usage | None = None


def last_turn(transcript: bytes) -> TurnSummary:
    """Return the outcome, reply and usage of the transcript's last turn."""
    turn: dict[str, _Message] = {}
    is_complete = False
    for message in _latest_first(transcript):
        if message.is_prompt:
            is_complete = _SUMMARY not in encode(message.content)
            break
        turn.setdefault(message.id, message)  # A message is written again with each change.
    last = next((each for each in turn.values() if each.type in ("gemini", "user", "error")), None)
    if not last or last.type != "gemini" or last.tool_calls:
        return TurnSummary(has_failed=True)
    usage = sum((_usage(each) for each in turn.values() if each.type == "gemini"), Usage())
    return TurnSummary(
        False, last.content if isinstance(last.content, str) else None, usage if is_complete else None
    )


def was_compressed_since_reminder(transcript: bytes) -> bool:
    return transcript.rfind(_SUMMARY) > transcript.rfind(b"a member of a Retinue team")


def _latest_first(transcript: bytes) -> Iterator[_Message]:
    for line in reversed(transcript.split(b"\n")):
        with suppress(ValueError):  # Other lines amend the header, or earlier turns.
            yield convert(sanitized(decode(line)), _Message)


def _usage(message: _Message) -> Usage:
    if not (tokens := message.tokens):
        return Usage(1, len(message.tool_calls), None, None, None, None)
    return Usage(
        1, len(message.tool_calls), tokens.input, tokens.output + tokens.thoughts, tokens.cached, None
    )
