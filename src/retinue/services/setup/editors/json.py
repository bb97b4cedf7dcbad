"""Edits to JSON, with or without comments, that leave every other byte as it is."""

import json
import re
from typing import Any

from retinue.core.ports.registration import Dialect
from retinue.services.setup.editors.braces import Braces, KeySpan
from retinue.services.setup.editors.editing import (
    InsertionContext,
    Keys,
    UneditableError,
    line_at,
    nested,
    newline_of,
)

# An unclosed string or comment matches too, so that no text is scanned twice.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*+|/\*.*?\*/)|/\*.*", re.S)
_TRAILING_COMMAS = re.compile(rf"{_STRING}|[\[{{][ \t\r\n]*+,|(,)(?=[ \t\r\n]*+[\]}}])", re.S)
_CONSTANTS = re.compile(rf"{_STRING}|(NaN|Infinity)", re.S)
_SPACE = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.M)
_DECODER = json.JSONDecoder()


class JsonEditor:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self._text = text
        self._dialect = dialect
        self._bom = "\ufeff" if text.startswith("\ufeff") else ""
        if self._bom and not dialect.byte_order_mark:
            raise UneditableError(1, "the program does not accept a byte order mark")
        self._strict = " " * len(self._bom) + text[len(self._bom) :]
        """The text with all that is not strict JSON blanked, so that positions agree."""
        self.data: dict[str, Any] = {}
        if text != self._bom:
            try:
                self.data = self._decode()
            except UneditableError:  # Blanking is slow, and large files seldom need it.
                self._blank(_COMMENTS, dialect.comments, "comments")
                self._blank(_TRAILING_COMMAS, dialect.trailing_commas, "a trailing comma")
                self.data = self._decode()

    def line_of(self, keys: Keys) -> int:
        return line_at(self._text, self._path_to(keys)[1][-1].start)

    def add(self, keys: Keys, value: Any) -> tuple[str, InsertionContext]:
        if self._text == self._bom:
            text = json.dumps(nested(keys, value), indent=2, ensure_ascii=False)
            return f"{self._bom}{text}\n", InsertionContext(len(keys))
        objects, members = self._path_to(keys)
        braces = objects[-1]
        key, *inner = keys[len(members) :]
        label = "" if self._text[braces.open] == "[" else f"{json.dumps(key)}: "
        layout = braces if braces.inside.strip() else objects[max(len(objects) - 2, 0)]
        if "\n" in layout.inside or not objects[0].inside.strip():
            found = _INDENT.search(self._strict)
            step = found[0] if found else "  "
            lead = newline_of(self._text) + braces.indent(step)
            rendered = json.dumps(nested(tuple(inner), value), indent=step, ensure_ascii=False)
        else:
            lead = ""
            rendered = json.dumps(nested(tuple(inner), value), ensure_ascii=False)
        member = (label + rendered).replace("\n", lead)
        return braces.append(member, lead), InsertionContext(len(inner), braces.padding)

    def replace(self, keys: Keys, value: Any) -> str:
        member = self._path_to(keys)[1][-1]
        return self._text[: member.value] + json.dumps(value, ensure_ascii=False) + self._text[member.end :]

    def remove(self, keys: Keys, origin: InsertionContext) -> str:
        objects, members = self._path_to(keys)
        text = objects[-1].without(members[-1], "" if origin.made else origin.padding)
        if origin.made and text.startswith(("{}", "[]"), objects[-1].open):
            if len(keys) > 1:
                return JsonEditor(text, self._dialect).remove(
                    keys[:-1], InsertionContext(origin.made - 1, origin.padding)
                )
            if text.strip() == self._bom + "{}":
                return self._bom
        return text

    def _blank(self, pattern: re.Pattern[str], accepted: bool, name: str) -> None:
        def blanked(found: re.Match[str]) -> str:
            if found[1] and not accepted:
                raise UneditableError(
                    line_at(self._text, found.start()), f"the program does not accept {name} here"
                )
            return re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0]

        self._strict = pattern.sub(blanked, self._strict)

    def _decode(self) -> dict[str, Any]:
        try:
            data = json.loads(
                self._strict, parse_constant=lambda name: self._blank(_CONSTANTS, False, f"`{name}`")
            )
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise UneditableError(
                error.lineno, f"this is not valid JSON ({cause}, column {error.colno})"
            ) from error
        if not isinstance(data, dict):
            raise UneditableError(line_at(self._text, self._skip(0)), "the settings must be one JSON object")
        return data

    def _path_to(self, keys: Keys) -> tuple[list[Braces], list[KeySpan]]:
        """Return the objects on the way to `keys`, and the member taken in each, as far as they exist."""
        objects: list[Braces] = []
        members: list[KeySpan] = []
        for key in keys:
            objects.append(self._object(members[-1].value if members else self._skip(0)))
            named = [member for member in objects[-1].members if member.keys == (key,)]
            if len(named) > 1:
                raise UneditableError(line_at(self._text, named[1].start), f"`{key}` is given twice")
            if not named:
                break
            members += named
        return objects, members

    def _object(self, opening: int) -> Braces:
        """Parse the object or list that opens at a position. A list's members are named by their indexes."""
        members: list[KeySpan] = []
        position = self._skip(opening + 1)
        while self._strict[position] not in "}]":
            key, start, value = str(len(members)), position, position
            if self._strict[opening] == "{":
                key, position = _DECODER.raw_decode(self._strict, start)
                value = self._skip(self._skip(position) + 1)
            end = _DECODER.raw_decode(self._strict, value)[1]
            position = self._skip(end)
            comma = self._comma(end, position + 1)
            members.append(KeySpan((key,), start, value, end, comma))
            if comma is not None:
                position = self._skip(comma + 1)
        return Braces(self._text, opening, position, members)

    def _comma(self, start: int, end: int) -> int | None:
        """Find a comma in the original text, since a trailing one is blanked in the strict text."""
        gap = _COMMENTS.sub(lambda found: " " * len(found[0]), self._text[start:end])
        return start + gap.index(",") if "," in gap else None

    def _skip(self, position: int) -> int:
        found = _SPACE.match(self._strict, position)
        return found.end() if found else position
