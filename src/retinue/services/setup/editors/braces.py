"""Adds and removes a member between braces, in JSON and in TOML's inline tables."""

import re

from msgspec import Struct

from retinue.services.setup.editors.editing import Keys, line_start, newline_of

_SPACE = " \t\r\n"
_COMMENT = re.compile(r"/\*.*?\*/|(//|#)[^\r\n]*", re.S)


class KeySpan(Struct, frozen=True):
    """The positions in the text of a member's key, its value, the value's end and the comma after it."""

    keys: Keys
    start: int
    value: int
    end: int
    comma: int | None


class Braces(Struct, frozen=True):
    text: str
    open: int
    close: int
    members: list[KeySpan]

    @property
    def inside(self) -> str:
        return self.text[self.open + 1 : self.close]

    @property
    def padding(self) -> str:
        return "" if self.inside.strip(_SPACE) else self.inside

    def indent(self, step: str) -> str:
        """Return the indentation for a member on a line of its own."""
        for member in reversed(self.members):
            lead = self.text[line_start(self.text, member.start) : member.start]
            if not lead.strip(_SPACE):
                return lead
        return self._margin + step

    def append(self, member: str, lead: str) -> str:
        """Return the text with `member` added after the white space `lead`. Comments stay on their lines."""
        text = self.text
        if not self.inside.strip(_SPACE):
            return self._filled(lead + member + (newline_of(text) + self._margin if "\n" in lead else lead))
        at = self._space_before(self.close)
        if "\n" in lead and "\n" in text[at : self.close]:
            at += len(text[at : self.close]) - len(text[at : self.close].lstrip(" \t"))
        if self.members and self.members[-1].comma is None:
            last = self.members[-1]
            return f"{text[: last.end]},{text[last.end : at]}{lead}{member}{text[at:]}"
        return f"{text[:at]}{lead}{member}{',' if self.members else ''}{text[at:]}"

    def without(self, member: KeySpan, padding: str) -> str:
        """Return the text without `member`, undoing `append`. Braces left empty get `padding`."""
        text, end = self.text, member.end
        start = self._space_before(member.start)
        lead = text[start : member.start]
        if "\n" in lead:
            start += len(lead[: lead.rindex("\n")].removesuffix("\r"))
        before = text[self.open + 1 : start]
        after = text[end : self.close]
        if member.comma is not None:
            after = text[end : member.comma] + text[member.comma + 1 : self.close]
        elif len(self.members) > 1 and (comma := self.members[-2].comma) is not None:
            before = text[self.open + 1 : comma] + text[comma + 1 : start]
        if not (before + after).strip(_SPACE):
            return self._filled(padding)
        # What shared the member's line must not slip into a comment on the line above.
        gap = max((other.end for other in self.members if other.end <= start), default=self.open)
        commented = any(found[1] and found.end() == start for found in _COMMENT.finditer(text, gap, start))
        if commented and not after.lstrip(" \t").startswith(("\r\n", "\n")):
            before += text[start : member.start]
        return self._filled(before + after)

    @property
    def _margin(self) -> str:
        line = self.text[line_start(self.text, self.open) : self.open]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _filled(self, inside: str) -> str:
        return self.text[: self.open + 1] + inside + self.text[self.close :]

    def _space_before(self, position: int) -> int:
        return len(self.text[:position].rstrip(_SPACE))
