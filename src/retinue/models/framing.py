"""Splits a response into payloads, each of which is one JSON value."""

import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8

from retinue.core.limits import MIB
from retinue.models.limits import EVENT_BYTES, STREAM_BYTES

_STREAM_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?=(?:data|event|id|retry|):)")


class StreamFraming(ABC):
    """Splits one response into payloads as its chunks arrive."""

    def __init__(self) -> None:
        self.streamed = True
        self._total = 0
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the events that `chunk` completes. Raises `ValueError` past a limit."""
        self._total += len(chunk)
        if self._total > STREAM_BYTES:
            raise ValueError(f"it is larger than {STREAM_BYTES // MIB} MiB")
        return self._split(chunk)

    @abstractmethod
    def rest(self) -> bytes:
        """Return what is left at the end: a body that was not a stream, or an unterminated last event."""

    @abstractmethod
    def _split(self, chunk: bytes) -> list[bytes]: ...


class JsonLines(StreamFraming):
    def rest(self) -> bytes:
        return bytes(self._pending.strip())

    def _split(self, chunk: bytes) -> list[bytes]:
        self._pending += chunk
        check_size(len(self._pending))
        if b"\n" not in chunk:
            return []
        *lines, self._pending = self._pending.split(b"\n")
        return [bytes(line) for line in lines if line.strip()]


class ServerEvents(StreamFraming):
    """The data of each server-sent event, or else the body as a whole.

    The first bytes decide which, because servers and proxies get the content type wrong both ways.
    """

    def __init__(self) -> None:
        super().__init__()
        self.streamed = False
        self._data = bytearray()
        self._after_cr = False

    def _split(self, chunk: bytes) -> list[bytes]:
        if self._after_cr and chunk.startswith(b"\n"):
            chunk, self._after_cr = chunk[1:], False
        if not chunk:
            return []
        self._after_cr = chunk.endswith(b"\r")
        self._pending += chunk
        events = self._events() if b"\n" in chunk or b"\r" in chunk else []
        check_size(len(self._data) + len(self._pending))
        return events

    def rest(self) -> bytes:
        self._pending += b"\n\n\n"
        events = self._events()
        return b"".join(events) if self.streamed else bytes(self._pending.removeprefix(BOM_UTF8).strip())

    def _events(self) -> list[bytes]:
        if not self.streamed:
            if not (start := _STREAM_START.match(self._pending)):
                return []
            del self._pending[: start.end()]
            self.streamed = True
        lines = self._pending.splitlines()
        self._pending = bytearray() if self._pending.endswith((b"\n", b"\r")) else lines.pop()
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                check_size(len(self._data) + len(line))
                self._data += line[5:].removeprefix(b" ") + b"\n"
            elif not line:
                if data := bytes(self._data.strip()):
                    events.append(data)
                self._data.clear()
        return events


def check_size(size: int) -> None:
    if size > EVENT_BYTES:
        raise ValueError(f"one piece of it is larger than {EVENT_BYTES // MIB} MiB")
