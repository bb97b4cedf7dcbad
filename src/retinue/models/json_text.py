"""Lenient decoding of the JSON that servers send, and strict encoding of what they are sent."""

import math
from typing import Any

import msgspec

from retinue.models.limits import JSON_DEPTH


def decode(content: bytes) -> Any:
    """Parse JSON or raise `ValueError`. A lone surrogate is kept, since the next event may complete it."""
    try:
        try:
            return msgspec.json.decode(content)
        except ValueError:
            import json  # imported late, since a hook must start quickly

            return json.loads(content.decode(errors="replace"), strict=False)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(sanitized(value))


def indented(value: object) -> str:
    """Return a value as indented JSON, for a person to read."""
    return msgspec.json.format(encode(value)).decode()


def fix_surrogates(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, which UTF-8 cannot encode."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def sanitized(value: Any, depth: int = 0) -> Any:
    """Return a JSON value that is safe to store and send. Raises `ValueError` if it is nested too deeply."""
    if depth > JSON_DEPTH:
        raise ValueError("JSON is nested too deeply")
    if isinstance(value, dict):
        return {fix_surrogates(key): sanitized(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [sanitized(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return fix_surrogates(value) if isinstance(value, str) else value


def is_object(text: str) -> bool:
    """Return whether `text` is a JSON object that any server could parse as a call's arguments."""
    try:
        sanitized(msgspec.json.decode(text, type=dict))
    except (ValueError, RecursionError):
        return False
    return True


def as_text(arguments: Any) -> str | None:
    """Return a call's arguments as JSON text. Some servers send them as text, and some as an object."""
    if arguments is None or isinstance(arguments, str):
        return arguments
    return encode(sanitized(arguments)).decode()
