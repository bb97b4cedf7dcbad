"""Bodies that are a sequence of items: JSON Lines, JSON text sequences and server-sent events."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .decoding import precise_float
from .encoding import Decoder, Encoder, Source, charset, joined, json_text

_LINE_END = re.compile(r"\r\n|[\r\n]")
_ONE_EVENT = re.compile(r"(?:event: (.*)\n)?data: (\{.*)\n\n")
_RECORD_START = "\x1e"
_JSON = json.JSONDecoder(parse_constant=int, parse_float=precise_float)  # `int` refuses NaN and Infinity


class Framing(NamedTuple):
    """How items are set apart in a body."""

    kind: str
    """lines, records, events, or data, for events whose JSON `data` alone is the item."""
    json_events: Sequence[str] = ()
    """The names of the events whose `data` is JSON. `*` stands for all."""
    empty_event: str | None = None
    """The name of an event that counts even without `data`."""

    def decoder(self, content_type: str, most_bytes: int) -> Decoder:
        """Return a reader of one body, which holds at most `most_bytes` of an unfinished item."""
        kinds = {"lines": _Lines, "records": _Records, "events": _Events, "data": _Data}
        return kinds[self.kind](self, content_type, most_bytes)

    def encoder(self, content_type: str) -> Encoder:
        """Return a writer of one body."""
        return Encoder(content_type, lambda item: self._text(item).encode())

    def read(self, content: bytes, content_type: str) -> list[Any]:
        decoder = self.decoder(content_type, len(content))
        return [*decoder.feed(content), *decoder.finish()]

    def pieces(self, items: Iterable[Any], content_type: str) -> tuple[list[Source], str]:
        return ["".join(map(self._text, items)).encode()], content_type

    def write(self, items: Iterable[Any], content_type: str) -> tuple[bytes, str]:
        return joined(self.pieces(items, content_type)[0]), content_type

    def has_json(self, event: dict[str, Any]) -> bool:
        return "*" in self.json_events or event.get("event", "message") in self.json_events

    def _text(self, item: Any) -> str:
        if self.kind == "events":
            return self._event(item)
        if self.kind == "data":
            return f"data: {json_text(item)}\n\n"
        return f"{_RECORD_START if self.kind == 'records' else ''}{json_text(item)}\n"

    def _event(self, event: dict[str, Any]) -> str:
        lines = [f"{name}: {event[name]}" for name in ("event", "id", "retry") if event.get(name) is not None]
        if any(map(_LINE_END.search, lines)):
            raise ValueError("The name or id of an event cannot hold a line break.")
        if "data" in event:
            is_text = isinstance(event["data"], str) and not self.has_json(event)
            text = event["data"] if is_text else json_text(event["data"])
            lines += (f"data: {line}" for line in _LINE_END.split(text))
        return "".join(f"{line}\n" for line in lines) + "\n"


class _Lines(Decoder):
    _separator = "\n"

    def __init__(self, framing: Framing, content_type: str, most_bytes: int) -> None:
        self._framing, self._most_bytes = framing, most_bytes
        self._decode: Callable[..., str] = codecs.getincrementaldecoder(charset(content_type))().decode
        self._is_at_start = True
        self._pending: list[str] = []
        self._size = 0

    def feed(self, chunk: bytes) -> Iterator[Any]:
        yield from (self._parsed(piece) for piece in self._pieces(self._text(chunk)) if piece.strip())
        self._check(self._size)

    def finish(self) -> Iterator[Any]:
        if (rest := "".join(self._pending) + self._decode(b"", True)).strip():
            yield parsed(rest)

    def _text(self, chunk: bytes) -> str:
        text = self._decode(chunk)
        if self._is_at_start and text:
            self._is_at_start = False
            return text.removeprefix("\ufeff")
        return text

    def _pieces(self, text: str) -> list[str]:
        """Return the pieces that `text` completes, and keep the rest."""
        *pieces, rest = text.split(self._separator)
        if pieces:
            pieces[0] = "".join([*self._pending, pieces[0]])
            self._pending, self._size = [], 0
        if rest:
            self._pending.append(rest)
            self._size += len(rest)
        return pieces

    def _parsed(self, text: str) -> Any:
        try:
            return self.parse(text) if self.parse else parsed(text)
        except ValueError:  # such as for half of a surrogate pair, where a text is cut into items
            return parsed(text)

    def _check(self, size: int) -> None:
        if size > self._most_bytes:
            raise ValueError(f"an item has more than {self._most_bytes} bytes")


class _Records(_Lines):
    _separator = _RECORD_START
    _tried = 0

    def feed(self, chunk: bytes) -> Iterator[Any]:
        for item in super().feed(chunk):
            self._tried = 0
            yield item
        # A record may span lines, so only parsing tells whether it has ended before the next one starts.
        # The tries are rationed, to keep the work linear.
        if self._pending and self._pending[-1].endswith("\n") and self._tried <= 2**16 + 4 * self._size:
            self._tried += self._size
            try:
                item = parsed("".join(self._pending))
            except ValueError:
                return
            self._pending, self._size, self._tried = [], 0, 0
            yield item


class _Events(_Lines):
    def __init__(self, framing: Framing, content_type: str, most_bytes: int) -> None:
        super().__init__(framing, content_type, most_bytes)
        self._fields: dict[str, Any] = {}
        self._data: list[str] = []
        self._data_size = 0
        self._is_after_return = False

    def feed(self, chunk: bytes) -> Iterator[Any]:
        return self._items(self._text(chunk))

    def finish(self) -> Iterator[Any]:
        """Yield the last event, whose empty line some servers leave out, unless it was cut."""
        line = "".join(self._pending)
        is_within_line = line.strip() and not line.startswith(":")
        if is_within_line and not _is_whole([*self._data, line.removeprefix("data:")]):
            raise ValueError("it ends within an event")
        self._is_after_return = False
        return self._items("\n\n")

    def _items(self, text: str) -> Iterator[Any]:
        for fields, data in self._events(text):
            yield fields | {"data": self._parsed_or_text(data) if self._framing.has_json(fields) else data}

    def _parsed_or_text(self, text: str) -> Any:
        """Keep what is not JSON, such as the `[DONE]` with which many streams end."""
        try:
            return self._parsed(text)
        except ValueError:
            return text

    def _events(self, text: str) -> Iterator[tuple[dict[str, Any], str]]:
        """Yield the fields and the data of each event that has data."""
        for line in self._pieces(self._with_line_feeds(text)):
            name, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if name == "data":
                self._data.append(value)
                self._data_size += len(value) + 1
            elif not line:
                fields, data = self._fields, self._data
                self._fields, self._data, self._data_size = {}, [], 0
                if data or fields.get("event", "") == self._framing.empty_event:
                    yield fields, "\n".join(data)
            elif name in ("event", "id"):
                self._fields[name] = value
            elif name == "retry" and value.isascii() and value.isdigit():
                self._fields[name] = int(value)
        self._check(self._size + self._data_size)

    def _with_line_feeds(self, text: str) -> str:
        if not text:
            return text
        rest = text.removeprefix("\n") if self._is_after_return else text
        self._is_after_return = text.endswith("\r")
        return _LINE_END.sub("\n", rest) if "\r" in rest else rest


class _Data(_Events):
    def finish(self) -> Iterator[Any]:
        return iter(()) if self.is_done else super().finish()

    def _items(self, text: str) -> Iterator[Any]:
        if self.is_done:
            return
        is_between = not (self._pending or self._data or self._fields or self._is_after_return)
        if is_between and "\r" not in text and (found := _ONE_EVENT.fullmatch(text)):  # as most chunks are
            events: Iterable[tuple[str, str]] = [(found[1] or "", found[2])]
        else:
            events = ((fields.get("event", ""), data.strip()) for fields, data in self._events(text))
        for name, data in events:
            self.event = name
            if data == "[DONE]":
                self.is_done = True
                return
            if data:
                yield self._parsed_or_text(data) if name == "error" else self._parsed(data)


def parsed(text: str) -> Any:
    try:
        return _JSON.decode(text)
    except RecursionError:
        raise ValueError("an item is nested too deeply") from None


def _is_whole(lines: Sequence[str]) -> bool:
    """Whether the lines of an event's data show by themselves that none of it is missing."""
    text = "\n".join(lines).strip()
    try:
        return text == "[DONE]" or isinstance(parsed(text), dict | list)
    except ValueError:
        return False
