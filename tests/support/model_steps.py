"""What a script can tell the model server to do."""

import json
from dataclasses import dataclass

USAGE = (100, 10)


@dataclass(frozen=True)
class Turn:
    text: str
    calls: tuple[tuple[str, str], ...]
    usage: tuple[int, int] | None
    finish: str
    thinking: str
    cached: int


@dataclass(frozen=True)
class Error:
    status: int
    message: str
    headers: dict
    code: str | None


@dataclass(frozen=True)
class Raw:
    chunks: tuple[bytes, ...]
    status: int
    headers: dict


@dataclass(frozen=True)
class Dropped:
    step: Turn | Raw


@dataclass(frozen=True)
class Hang:
    after: Turn | Raw | None


def turn(text="", calls=(), *, usage=USAGE, finish="done", thinking="", cached=0):
    """A reply. A call is `(name, arguments)`, with arguments as a dict or as the exact text to send.

    `finish` is "done", "length" or "refusal". `cached` is the part of the input that was read from a cache.
    """
    written = tuple((name, given if isinstance(given, str) else json.dumps(given)) for name, given in calls)
    return Turn(text, written, usage, finish, thinking, cached)


def say(text, usage=USAGE, finish="done"):
    return turn(text, usage=usage, finish=finish)


def call(name, /, **arguments):
    return turn(calls=[(name, arguments)])


def error(status, message="", headers=None, code=None):
    """An HTTP error, in the body that the wire format's vendor uses."""
    return Error(status, message, headers or {}, code)


def dropped(step):
    """The connection breaks halfway through a turn, or after the last byte of a raw step."""
    return Dropped(step)


def hang(after=None):
    """Silence until the client or the server leaves: at once, or where `dropped(after)` would break."""
    return Hang(after)


def raw(*chunks, status=200, content_type="text/event-stream", headers=None):
    """These exact bytes, each argument as one HTTP chunk."""
    encoded = tuple(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
    return Raw(encoded, status, {"content-type": content_type, **(headers or {})})


def events(*payloads):
    """A stream of these events. A dict is sent as JSON, and a string such as "[DONE]" as it is."""
    return raw(*map(frame, payloads))


def frame(payload):
    if isinstance(payload, str):
        return f"data: {payload}\n\n".encode()
    name = f"event: {payload['type']}\n" if "type" in payload else ""
    return f"{name}data: {json.dumps(payload)}\n\n".encode()
