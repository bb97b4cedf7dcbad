"""Building a reply as it arrives, and splitting a stored reply back into its parts.

In every wire format a reply is a sequence of parts: text, calls, and opaque parts such as signed reasoning,
which only the server understands. A `ModelReply` holds the text and the calls, and its `Echo` the rest.
"""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any, Literal

from msgspec import Struct

from retinue.core.ports.models import Completion
from retinue.core.runs.transcript import Echo, Finish, ModelReply, ToolCall
from retinue.core.runs.usage import Tokens
from retinue.models.json_text import fix_surrogates, is_object, sanitized
from retinue.models.limits import REPLY_CHARACTERS, REPLY_PARTS

EMPTY = "(empty)"
"""The placeholder that is sent where a server refuses blank text."""


class Part(Struct):
    kind: Literal["text", "call", "opaque"]
    fields: dict[str, Any] = {}
    """The fields that the server expects back with this part."""
    pieces: list[str] = []
    """The text, or a call's arguments."""
    id: str = ""
    name: str = ""

    @property
    def text(self) -> str:
        return fix_surrogates("".join(self.pieces))


class ReplyBuilder:
    """Collects a reply for a wire format's reader. It raises `ValueError` past a limit."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.parts: list[Part] = []
        self.tokens: Tokens | None = None
        self.cost: float | None = None
        self.service_tier: str | None = None
        self.refusal = ""
        self.finish: Finish | None = None
        """How the reply ended, or None until the server has said that it is over."""
        self._on_text = on_text
        self._size = self._begun = 0
        self._high_surrogate = ""

    @property
    def size(self) -> int:
        """The characters of text, arguments and reasoning so far."""
        return self._size

    def begin(self, part: Part) -> Part:
        self._begun += 1
        if self._begun > REPLY_PARTS:
            raise ValueError(f"it has more than {REPLY_PARTS} parts")
        self.parts.append(part)
        return part

    def extend(self, part: Part, piece: str | None) -> None:
        if not piece:
            return
        self._count(len(piece))
        part.pieces.append(piece)
        if part.kind == "text":
            piece = self._high_surrogate + piece
            self._high_surrogate = piece[-1] if "\ud800" <= piece[-1] <= "\udbff" else ""
            if shown := piece.removesuffix(self._high_surrogate):
                self._on_text(fix_surrogates(shown))

    def completion(self, source: str) -> Completion:
        assert self.finish
        if self._high_surrogate:
            self._on_text(fix_surrogates(self._high_surrogate))
        # Only the last part can be truncated. Any other call without arguments simply takes none.
        cut = self.parts[-1] if self.parts and self.finish != "done" else None
        calls = tuple(
            ToolCall(
                fix_surrogates(part.id),
                fix_surrogates(part.name),
                part.text if part is cut or part.text.strip() else "{}",
            )
            for part in self.parts
            if part.kind == "call"
        )
        text = "".join(part.text for part in self.parts if part.kind == "text")
        reply = ModelReply(text, calls, self.finish, self._echo(source), fix_surrogates(self.refusal))
        return Completion(reply, self.tokens, self.cost, self.service_tier)

    def _echo(self, source: str) -> Echo | None:
        if not any(part.fields for part in self.parts):
            return None
        layout = [
            [part.kind, len(part.text) if part.kind == "text" else 0, sanitized(part.fields)]
            for part in self.parts
            if part.fields or part.kind != "opaque"
        ]
        # Reasoning was counted as it came, and is in the layout again.
        self._size = sum(len(part.text) for part in self.parts if part.kind != "opaque")
        self._count(len(str(layout)))
        return Echo(source, layout)

    def _count(self, characters: int) -> None:
        self._size += characters
        if self._size > REPLY_CHARACTERS:
            raise ValueError(f"it is longer than {REPLY_CHARACTERS:,} characters")


def parts_of(reply: ModelReply) -> list[Part]:
    """Return the parts of a reply in a form that any server accepts. They always include text or a call."""
    layout = reply.echo.data if reply.echo else []
    last_text = max((index for index, slot in enumerate(layout) if slot[0] == "text"), default=None)
    text, calls = reply.text, iter(reply.calls)
    parts = []
    # Text and calls may have changed since they arrived, as by redaction, so the layout is only a guide.
    for index, (kind, length, fields) in enumerate(layout):
        if kind == "opaque":
            parts.append(Part(kind, fields))
        elif kind == "text":
            piece = text if index == last_text else text[:length]
            parts.append(Part(kind, fields, [piece]))
            text = text[len(piece) :]
        elif call := next(calls, None):
            parts.append(_call_part(call, fields))
    parts += [Part("text", pieces=[text]), *(_call_part(call, {}) for call in calls)]
    parts = [part for part in parts if part.kind != "text" or part.pieces[0].strip()]
    while parts and parts[-1].kind == "opaque":  # Servers refuse reasoning that nothing follows.
        parts.pop()
    return parts or [Part("text", pieces=[EMPTY])]


def safe_identifier(word: str, length: int = 64) -> str:
    """Return a call's id or name in a form that vendors accept. Different inputs stay different."""
    if len(word) <= length and re.fullmatch(r"[a-zA-Z0-9_-]+", word):
        return word
    stem = re.sub(r"[^a-zA-Z0-9_-]", "_", word)[:16]
    return f"{stem}_{sha256(word.encode(errors='replace')).hexdigest()[:16]}"


def _call_part(call: ToolCall, fields: dict[str, Any]) -> Part:
    # Servers parse earlier calls, so broken arguments go back as none. The call's result says what was wrong.
    arguments = call.arguments if is_object(call.arguments) else "{}"
    return Part("call", fields, [arguments], call.id, safe_identifier(call.name))
