"""Reading an agent program's own settings, and finding what they name."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from retinue.core.errors import UsageError
from retinue.core.permissions.hosts import Destination
from retinue.core.secrets import pasted_keys

Settings = dict[str, Any]

SECRET_NAME = re.compile(r"(key|token|secret|password|authorization|access|refresh|_bedrock)$", re.I)
"""Matches the name of a variable, a header or a field that holds a secret."""

_SHORTEST_TOKEN = 12


def load_settings(path: Path) -> Settings:
    """Return a file of TOML, or of JSON with comments. One that is missing or empty has no settings."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    return parse_settings(text, path)


def parse_settings(text: str, source: Path) -> Settings:
    import pyjson5

    try:
        if source.suffix == ".toml":
            return tomllib.loads(text)
        return msgspec.convert(pyjson5.decode(text), Settings) if text.strip() else {}
    except (ValueError, RecursionError, pyjson5.Json5Exception) as error:
        raise _unreadable(source, error) from None


def table_of(settings: object, *keys: str) -> Settings:
    """Return the table under these keys, or an empty one if anything else is there."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def texts_of(value: object) -> list[str]:
    """Return the strings of a list."""
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def secrets_in(settings: object) -> dict[str, str]:
    """Return the tokens and keys at any depth, each with the name of its field."""
    found = (
        (name, value.removeprefix("Bearer "))
        for name, value in _fields(settings)
        if SECRET_NAME.search(name) or value in pasted_keys(value)
    )
    return {
        value: name
        for name, value in found
        if len(value) >= _SHORTEST_TOKEN and not re.search(r"[{$\s]|^/|^[A-Z\d]+_[A-Z\d_]+$", value)
    }


def scripts_in(settings: object, home: str) -> Iterator[str]:
    """Yield the files that the commands of hooks and MCP servers name."""
    for name, value in _fields(settings):
        if name in ("command", "args", "notify"):
            with suppress(ValueError):
                words = [
                    value,
                    *shlex.split(re.sub(r"\$HOME\b|\$\{HOME\}|(?<![^\s\"'])~(?=/)", lambda _: home, value)),
                ]
                yield from (word for word in words if os.path.isabs(word) and os.path.isfile(word))


def hosts_in(servers: object) -> Iterator[str]:
    """Yield the host of each MCP server that has an address."""
    for name, value in _fields(servers):
        if name in ("url", "httpUrl") and (destination := Destination.of_url(value)):
            yield str(destination)


def _fields(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, name)


def _unreadable(path: Path, error: Exception) -> UsageError:
    # A parser's own message may quote a key.
    language = "TOML" if path.suffix == ".toml" else "a JSON object"
    cause = error.strerror if isinstance(error, OSError) else f"it is not {language}"
    return UsageError(
        "bad_settings", f"{path} cannot be read: {cause}.", "Correct it, since it may hold restrictions."
    )
