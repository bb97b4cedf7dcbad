"""Bodies that are a sequence of items: JSON Lines, JSON text sequences and server-sent events."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .encoding import charset

_LINE_END = re.compile(r"\r\n|[\r\n]")
_RECORD_START = "\x1e"


class Framing(NamedTuple):
    """How items are set apart in a body."""

    kind: str
    """lines, records or events."""
    json_events: Sequence[str] = ()
    """The names of the events whose `data` is JSON. `*` stands for all."""

    def read(self, content: bytes, content_type: str) -> list[Any]:
        return list(self.split(content.decode(charset(content_type)).removeprefix("\ufeff")))

    def write(self, items: Iterable[Any], content_type: str) -> tuple[bytes, str]:
        return self.join(items).encode(), content_type

    def split(self, text: str) -> Iterator[Any]:
        """Yield the items of a body. Raises `ValueError` for a line or record that is not JSON."""
        if self.kind == "events":
            return self._events(_LINE_END.split(text)[:-1])
        pieces = text.split(_RECORD_START if self.kind == "records" else "\n")
        return (parsed(piece) for piece in pieces if piece.strip())

    def join(self, items: Iterable[Any]) -> str:
        if self.kind == "events":
            return "".join(map(self._event, items))
        start = _RECORD_START if self.kind == "records" else ""
        return "".join(f"{start}{written(item)}\n" for item in items)

    def _has_json(self, event: dict[str, Any]) -> bool:
        return "*" in self.json_events or event.get("event", "message") in self.json_events

    def _events(self, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
        """Yield each event that has data and is ended by an empty line."""
        event: dict[str, Any] = {}
        data: list[str] = []
        for line in lines:
            name, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if name == "data":
                data.append(value)
            elif name in ("event", "id"):
                event[name] = value
            elif name == "retry" and value.isascii() and value.isdigit():
                event[name] = int(value)
            elif not line:
                if data:
                    text = "\n".join(data)
                    yield event | {"data": _parsed_or_text(text) if self._has_json(event) else text}
                event, data = {}, []

    def _event(self, event: dict[str, Any]) -> str:
        lines = [f"{name}: {event[name]}" for name in ("event", "id", "retry") if event.get(name) is not None]
        if any(map(_LINE_END.search, lines)):
            raise ValueError("The name or id of an event cannot hold a line break.")
        if "data" in event:
            is_text = isinstance(event["data"], str) and not self._has_json(event)
            text = event["data"] if is_text else written(event["data"])
            lines += (f"data: {line}" for line in _LINE_END.split(text))
        return "".join(f"{line}\n" for line in lines) + "\n"


def written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def parsed(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=int)  # `int` refuses NaN and Infinity
    except RecursionError:
        raise ValueError("an item is nested too deeply") from None


def _parsed_or_text(text: str) -> Any:
    """Keep what is not JSON, such as the `[DONE]` with which many streams end."""
    try:
        return parsed(text)
    except ValueError:
        return text
