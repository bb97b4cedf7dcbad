"""Bytes as text and back, with nothing lost. The search worker imports this, so it stays light."""

import codecs
import re
from collections.abc import Sequence

from retinue.tools import limits

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark starts this one
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Windows-1252, with its five gaps filled from Latin-1 so that every byte has a character
_LEGACY = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


class TextEncoding:
    """How a file stores its text. Bytes that mean nothing in it are carried as surrogates."""

    def __init__(self, name: str = "utf-8", mark: bytes = b"") -> None:
        self.name = name
        self.mark = mark
        self._errors = "surrogateescape" if name == "utf-8" else "surrogatepass"

    def decode(self, content: bytes) -> str:
        if self.name == "cp1252":
            return codecs.charmap_decode(content, "strict", _LEGACY)[0]
        return content[len(self.mark) :].decode(self.name, self._errors)

    def encode(self, text: str) -> bytes:
        if self.name == "cp1252":
            return codecs.charmap_encode(text, "strict", codecs.charmap_build(_LEGACY))[0]
        return self.mark + text.encode(self.name, self._errors)


def sniff(content: bytes) -> TextEncoding | None:
    """The encoding of a file that starts with `content`, or None if it is binary."""
    for mark, name in _MARKS.items():
        if content.startswith(mark):
            return TextEncoding(name, mark)
    if b"\0" in content[: limits.SNIFF_BYTES]:
        return None
    if content.isascii():
        return TextEncoding()
    # A few stray bytes do not turn a UTF-8 file into a legacy one.
    valid = content.decode(errors="ignore")
    stray = len(content) - len(valid.encode())
    wide = len(valid) - len(valid.encode("ascii", "ignore"))
    return TextEncoding("utf-8" if wide >= stray else "cp1252")


def decode(content: bytes) -> tuple[str, TextEncoding] | None:
    """None for a binary file."""
    try:
        return (encoding.decode(content), encoding) if (encoding := sniff(content)) else None
    except UnicodeDecodeError:
        return None


def with_plain_line_ends(text: str) -> str:
    """The text as the model sees it. A lone CR ends a line only in a file that has no LF."""
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def lines_of(text: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also split at form feeds and the like."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def printable(text: str) -> str:
    """Text that can be encoded, whatever bytes it came from."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def printable_name(name: str) -> str:
    """A file name on one line, with control characters and undecodable bytes spelled out."""
    if name.isprintable():
        return name
    spelled = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in spelled)


def clip(text: str, size: int) -> str:
    """The start of printable `text` that fits in `size` bytes."""
    return text[:size].encode()[:size].decode(errors="ignore")


def some_of(names: Sequence[str]) -> str:
    shown = ", ".join(map(printable_name, names[: limits.NAMED_IN_NOTE]))
    return f"{shown} and {more:,} more" if (more := len(names) - limits.NAMED_IN_NOTE) > 0 else shown


def with_notes(body: str, *notes: str | None) -> str:
    """A result, then what the tool has to say about it, in brackets."""
    said = "\n".join(f"[{note}]" for note in notes if note)
    return body.removesuffix("\n") + "\n\n" + said if body and said else body or said
