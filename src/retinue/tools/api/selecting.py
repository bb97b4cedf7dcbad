"""Trimming JSON to the fields that were asked for, such as `id, owner.login`."""

import re
from contextlib import suppress
from typing import TypeAlias

from msgspec import Raw, json

from retinue.tools.api.limits import API_SHORT_BODY_BYTES

_Path: TypeAlias = tuple[str, ...]
_NAMED_FIELDS = 40
_CONTAINER = json.Decoder(dict[str, Raw] | list[Raw])


def select(body: bytes, fields: str) -> tuple[bytes, str]:
    """Return the selected fields of a body, and a note on the paths that found nothing.

    A miss shows that the names were guessed, so the whole body is kept if it is short or no path matched.
    """
    paths = list(dict.fromkeys(filter(None, map(_steps, fields.split(",")))))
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
    """Split a path into field names. Paths pass through lists, so `[]` and `[*]` are dropped."""
    steps = re.sub(r"\[\*?\]", ".", path.strip()).split(".")
    return tuple(step for step in steps if step not in ("", "$"))


class _Trimmer:
    """Trims JSON to some paths, and leaves the values that it keeps exactly as they were written."""

    def __init__(self) -> None:
        self.found: set[_Path] = set()
        self.names: dict[str, None] = {}
        """The field names of the objects in which a path was not found."""

    def trim(self, raw: Raw, paths: list[_Path], depth: int) -> object:
        is_container = bytes(memoryview(raw)[:1]) in (b"{", b"[")
        if any(len(path) == depth for path in paths):
            self.found.update(paths)
            return raw
        if not is_container:
            return raw
        value = _CONTAINER.decode(raw)
        if isinstance(value, list):
            if not value:
                self.found.update(paths)
            return [self.trim(item, paths, depth) for item in value]
        kept = {}
        for name, member in value.items():
            if matching := [path for path in paths if path[depth] in (name, "*")]:
                kept[name] = self.trim(member, matching, depth + 1)
        if any(path[depth] not in value for path in paths) and len(self.names) < _NAMED_FIELDS:
            self.names |= dict.fromkeys(value)
        return kept
