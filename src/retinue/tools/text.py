"""Lossless conversion between bytes and text. The `grep` worker imports this, so it imports little."""

import codecs
import re
from collections.abc import Sequence

from retinue.core.wording import abridged
from retinue.tools import limits

_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark starts this one
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Windows-1252, with its five gaps filled from Latin-1 so that every byte has a character
_LEGACY = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


class TextEncoding:
    """How a file stores its text. Bytes that are invalid in the encoding are kept as surrogates."""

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
    """Return the encoding of a file that starts with `content`, or None if it is binary."""
    for mark, name in _BOMS.items():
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
    """Return a file's text and encoding, or None if it is binary."""
    if not (encoding := sniff(content)):
        return None
    try:
        return encoding.decode(content), encoding
    except UnicodeDecodeError:
        return None


def with_plain_line_ends(text: str) -> str:
    """Convert line ends to LF, as the model sees them. A lone CR ends a line only in a text with no LF."""
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def lines_of(text: str) -> list[str]:
    """Split text into lines with their ends. `str.splitlines` would also split at form feeds and the like."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def printable(text: str) -> str:
    """Replace surrogates, so that the text can be encoded whatever bytes it came from."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def printable_name(name: str) -> str:
    """Return a file name on one line, with control characters and undecodable bytes escaped."""
    if name.isprintable():
        return name
    escaped = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in escaped)


def clip(text: str, size: int) -> str:
    """Return the start of `text` that fits in `size` bytes. The text must hold no surrogates."""
    return text[:size].encode()[:size].decode(errors="ignore")


def list_names(names: Sequence[str]) -> str:
    """List the first few names, and count the rest."""
    return ", ".join(map(printable_name, abridged(names, limits.NAMED_IN_NOTE)))


def with_notes(body: str, *notes: str | None) -> str:
    """Append a tool's notes to its result, each in brackets."""
    footer = "\n".join(f"[{note}]" for note in notes if note)
    return body.removesuffix("\n") + "\n\n" + footer if body and footer else body or footer
