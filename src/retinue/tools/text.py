"""Lossless conversion between bytes and text. The `grep` worker imports this, so it imports little."""

import re
from collections.abc import Sequence

from retinue.codegen.charsets import LEGACY, likely_encodings
from retinue.core.wording import abridged
from retinue.tools import limits


class TextEncoding:
    """How a file stores its text. Bytes that are invalid in the encoding are kept as surrogates."""

    def __init__(self, name: str = "utf-8", mark: bytes = b"", rivals: Sequence[str] = ()) -> None:
        self.name = name
        self.mark = mark
        self.rivals = rivals
        """The other encodings that the file is about as likely to be in."""
        self.legacy_name = LEGACY.get(name)
        self._errors = "surrogatepass" if name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, content: bytes) -> str:
        return content.decode(self.name, self._errors)

    def encode(self, text: str) -> bytes:
        return text.encode(self.name, self._errors)


def sniff(content: bytes) -> TextEncoding | None:
    """Return the encoding of a file that starts with `content`, or None if it is binary."""
    name, *rivals = likely_encodings(content) or ["ascii"]
    if name in ("utf-16", "utf-32"):  # these have a byte order mark, whose order an edit must keep
        name += "-le" if content[0] == 0xFF else "-be"
    elif b"\0" in content[: limits.SNIFF_BYTES]:
        return None
    name = name.removesuffix("-sig")
    mark = "\ufeff".encode(name) if name.startswith("utf") else b""
    return TextEncoding(name, mark if content.startswith(mark) else b"", rivals)


def decode(content: bytes) -> tuple[str, TextEncoding] | None:
    """Return a file's text and encoding, or None if it is binary."""
    if not (encoding := sniff(content)):
        return None
    try:
        return encoding.decode(content[len(encoding.mark) :]), encoding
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
