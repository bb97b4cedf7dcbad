"""Splits a response in AWS's binary event stream into payloads. An API key then needs no library."""

import struct
from zlib import crc32

import msgspec

from retinue.models.failures import Refusal
from retinue.models.framing import StreamFraming, check_size

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
_STRING = 7
_STATUSES = {b"throttlingException": 429, b"validationException": 400, b"modelTimeoutException": 408}


class _Chunk(msgspec.Struct):
    content: bytes = msgspec.field(name="bytes")


class EventStream(StreamFraming):
    def __init__(self) -> None:
        super().__init__()
        self._refusal: Refusal | None = None

    def rest(self) -> bytes:
        if self._refusal:
            raise self._refusal
        return b""

    def _split(self, chunk: bytes) -> list[bytes]:
        self._pending += chunk
        payloads = []
        # An error waits for the end, so that the events before it, which hold the usage, are read first.
        while not self._refusal and (message := self._next_message()):
            headers, content = message
            if headers.get(b":message-type") != b"event":
                status = _STATUSES.get(headers.get(b":exception-type", b""), 500)
                self._refusal = Refusal(content or headers.get(b":error-message", b""), status)
            elif headers.get(b":event-type") == b"chunk":
                payloads.append(msgspec.json.decode(content, type=_Chunk).content)
        return payloads

    def _next_message(self) -> tuple[dict[bytes, bytes], bytes] | None:
        if len(self._pending) < _PRELUDE.size:
            return None
        size, headers_size, checksum = _PRELUDE.unpack_from(self._pending)
        body_start = _PRELUDE.size + headers_size
        if checksum != crc32(self._pending[:8]) or size < body_start + _CHECKSUM_BYTES:
            raise ValueError("it is not an event stream")
        check_size(size)
        if len(self._pending) < size:
            return None
        message = bytes(self._pending[: size - _CHECKSUM_BYTES])
        if crc32(message) != int.from_bytes(self._pending[len(message) : size]):
            raise ValueError("an event is damaged")
        del self._pending[:size]
        return _headers(message[_PRELUDE.size : body_start]), message[body_start:]


def _headers(data: bytes) -> dict[bytes, bytes]:
    """Return a message's headers, up to the first that is not a string. Bedrock sends only strings."""
    headers = {}
    while data:
        name, data = data[1 : 1 + data[0]], data[1 + data[0] :]
        if not data or data[0] != _STRING:
            break
        end = 3 + int.from_bytes(data[1:3])
        headers[name], data = data[3:end], data[end:]
    return headers
