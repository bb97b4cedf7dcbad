"""Edits to TOML that leave every other byte as it is.

tomlkit reads and renders. It does not delete, because a table would take the next table's comments along.
"""

import re
import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from retinue.services.setup.editors.braces import Braces, KeySpan
from retinue.services.setup.editors.editing import (
    InsertionContext,
    Keys,
    UneditableError,
    line_at,
    line_start,
    newline_of,
)
from retinue.services.setup.editors.toml_outline import inline_table, statements


class TomlEditor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = newline_of(text)
        self.data = _decode(text.removeprefix("\ufeff"))

    def line_of(self, keys: Keys) -> int:
        braces = self._braces_around(keys)
        members = braces.members if braces else [statement.member for statement in statements(self._text)]
        return line_at(self._text, next(member.start for member in members if _within(member.keys, keys)))

    def add(self, keys: Keys, value: Any) -> tuple[str, InsertionContext]:
        text, newline = self._text, self._newline
        if owner := self._owner(keys):
            braces = inline_table(text, owner)
            lead = newline + braces.indent("  ") if "\n" in braces.inside else " "
            pair = _pair(keys[len(owner.keys) :], value)
            return braces.append(pair, lead), InsertionContext(0, braces.padding)
        siblings = [
            statement
            for statement in statements(text)
            if _within(statement.member.keys, keys[:-1]) and _within(keys[:-1], statement.table)
        ]
        if siblings and not isinstance(value, dict):
            end = _line_end(text, siblings[-1].member.end)
            pair = _pair(keys[len(siblings[-1].table) :], value)
            return text[:end] + newline + pair + text[end:], InsertionContext()
        table = newline.join([f"[{_dotted(keys)}]", *(_pair((key,), item) for key, item in value.items())])
        if not text.removeprefix("\ufeff"):
            return text + table + newline, InsertionContext()
        if text.endswith("\n"):
            return text + newline + table + newline, InsertionContext()
        # A file with no final line break still gets none, so that a removal can restore it exactly.
        return text + 2 * newline + table, InsertionContext()

    def replace(self, keys: Keys, value: Any) -> str:
        braces = self._braces_around(keys)
        members = braces.members if braces else [statement.member for statement in statements(self._text)]
        member = next(member for member in members if member.keys == keys)
        return self._text[: member.value] + _inline(value) + self._text[member.end :]

    def remove(self, keys: Keys, origin: InsertionContext) -> str:
        text = self._text
        while braces := TomlEditor(text)._braces_around(keys):
            member = next((member for member in braces.members if _within(member.keys, keys)), None)
            if member is None:
                return text
            text = braces.without(member, origin.padding)
        for statement in reversed(statements(text)):
            if _within(statement.member.keys, keys):
                text = _without_lines(text, statement.member, statement.is_header)
        return text

    def _braces_around(self, keys: Keys) -> Braces | None:
        owner = self._owner(keys)
        return inline_table(self._text, owner) if owner else None

    def _owner(self, keys: Keys) -> KeySpan | None:
        """Return the innermost pair on the way to `keys` whose value is an inline table."""
        owner = None
        members = [statement.member for statement in statements(self._text) if not statement.is_header]
        while inner := next((member for member in members if _within(keys[:-1], member.keys)), None):
            owner, members = inner, inline_table(self._text, inner).members
        return owner


def _decode(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        try:
            return tomlkit.parse(text).unwrap()  # Far slower, but it knows TOML 1.1.
        except TOMLKitError:
            cause, _, place = str(error).rpartition(" (at ")
            found = re.match(r"line (\d+)", place)
            line = int(found[1]) if found else line_at(text, len(text.rstrip()))
            raise UneditableError(line, f"this is not valid TOML ({cause})") from error


def _without_lines(text: str, member: KeySpan, is_header: bool) -> str:
    """Return the text without a member's lines. A header takes one empty line above it too."""
    start = max(line_start(text, member.start), 1 if text.startswith("\ufeff") else 0)
    end = _line_end(text, member.end)
    before, after = text[:start], text[end:]
    if is_header and ("\n" + before.removeprefix("\ufeff")).endswith(("\n\n", "\n\r\n")):
        before = _without_last_break(before)
    return before + after.partition("\n")[2] if after else _without_last_break(before)


def _without_last_break(text: str) -> str:
    return text.removesuffix("\n").removesuffix("\r")


def _line_end(text: str, position: int) -> int:
    return position + len(text[position:].partition("\n")[0].removesuffix("\r"))


def _within(keys: Keys, outer: Keys) -> bool:
    return keys[: len(outer)] == outer


def _dotted(keys: Keys) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys)


def _pair(keys: Keys, value: Any) -> str:
    return f"{_dotted(keys)} = {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pair((key,), item) for key, item in value.items()) + " }"
    return str(tomlkit.item(value).as_string())
