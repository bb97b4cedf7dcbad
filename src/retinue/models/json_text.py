"""JSON as servers really send it, and as they insist on getting it."""

import math
from typing import Any

import msgspec

from retinue.models.limits import JSON_DEPTH


def decode(content: bytes) -> Any:
    """Raises `ValueError`. Half a surrogate pair is kept, since the next event may bring the other half."""
    try:
        try:
            return msgspec.json.decode(content)
        except ValueError:
            import json  # only now, since a hook must start quickly

            return json.loads(content.decode(errors="replace"), strict=False)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(mended(value))


def indented(value: object) -> str:
    """For a person to read."""
    return msgspec.json.format(encode(value)).decode()


def whole(text: str) -> str:
    """Joins surrogate pairs and replaces lone halves, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mended(value: Any, depth: int = 0) -> Any:
    """A JSON value that is safe to store and send, or `ValueError`."""
    if depth > JSON_DEPTH:
        raise ValueError("JSON is nested too deeply")
    if isinstance(value, dict):
        return {whole(key): mended(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [mended(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return whole(value) if isinstance(value, str) else value


def is_object(text: str) -> bool:
    """Whether any server could parse `text` as a call's arguments."""
    try:
        mended(msgspec.json.decode(text, type=dict))
    except (ValueError, RecursionError):
        return False
    return True


def as_text(arguments: Any) -> str | None:
    """A call's arguments, which some servers send as text and some as an object."""
    return (
        arguments if arguments is None or isinstance(arguments, str) else encode(mended(arguments)).decode()
    )
