"""Trimming JSON to the fields that were asked for, such as `id, owner.login`."""

import re
from contextlib import suppress
from typing import TypeAlias

from msgspec import Raw, json

from retinue.tools.api.limits import API_SHORT_BODY_BYTES

_Path: TypeAlias = tuple[str, ...]
_NAMED_FIELDS = 40
_CONTAINER = json.Decoder(dict[str, Raw] | list[Raw])


def select(body: bytes, wanted: str) -> tuple[bytes, str]:
    """What is kept, and a note on paths that found nothing.

    A miss shows that the names were guessed, so all is kept if it is short or if no path found anything.
    """
    paths = list(dict.fromkeys(filter(None, map(_steps, wanted.split(",")))))
    with suppress(RecursionError, UnicodeError):
        trimmer = _Trimmer()
        kept = json.encode(trimmer.trim(Raw(body), paths, 0))
        if not (missing := [".".join(path) for path in paths if path not in trimmer.found]):
            return kept if paths else body, ""
        if not trimmer.names:  # they ended at values that have no fields to miss, such as null
            return kept, ""
        present = ", ".join(list(trimmer.names)[:_NAMED_FIELDS])
        return (
            kept if trimmer.found and len(body) > API_SHORT_BODY_BYTES else body,
            f"`select` found no {', '.join(missing)}. There is: {present}.",
        )
    return body, "`select` could not be applied."


def _steps(path: str) -> _Path:
    """Lists are passed through, so the brackets that other languages need are dropped."""
    steps = re.sub(r"\[\*?\]", ".", path.strip()).split(".")
    return tuple(step for step in steps if step not in ("", "$"))


class _Trimmer:
    """It leaves the values that it keeps as they were written."""

    def __init__(self) -> None:
        self.found: set[_Path] = set()
        self.names: dict[str, None] = {}
        """The fields beside which one was missing."""

    def trim(self, raw: Raw, paths: list[_Path], depth: int) -> object:
        is_container = bytes(memoryview(raw)[:1]) in (b"{", b"[")
        if any(len(path) == depth for path in paths):
            self.found.update(paths)
            return raw
        if not is_container:
            return raw
        value = _CONTAINER.decode(raw)
        if isinstance(value, list):
            self.found.update(() if value else paths)
            return [self.trim(item, paths, depth) for item in value]
        kept = {}
        for name, member in value.items():
            if fitting := [path for path in paths if path[depth] in (name, "*")]:
                kept[name] = self.trim(member, fitting, depth + 1)
        if any(path[depth] not in value for path in paths) and len(self.names) < _NAMED_FIELDS:
            self.names |= dict.fromkeys(value)
        return kept
