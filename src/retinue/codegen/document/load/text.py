"""A file's bytes as text, and the problems that the readers of JSON, YAML and GraphQL all report."""

import re

from retinue.codegen.charsets import LEGACY, likely_encodings
from retinue.codegen.document import limits
from retinue.codegen.document.issues import DocumentError, Issue

TOO_DEEP = f"Objects and lists are nested past the limit of {limits.NESTING_LEVELS:,} levels. Flatten them."
TOO_LONG = f"An integer has more than {limits.INTEGER_DIGITS:,} digits. Put quotes around it."
NOT_FINITE = "JSON has no infinite or undefined numbers, so this one is left out."
# No-break, en, em and ideographic spaces, which come from web pages and input methods
ODD_SPACES = ("\xa0", "\u2002", "\u2003", "\u3000")
CUT_OFF = "The file ends too early. It may have been cut off, so fetch or write it again."
_WRAPPERS = {
    r"\s*+<[!?A-Za-z]": "The file is HTML or XML, perhaps a documentation or sign-in page. "
    "Use the address of the raw schema.",
    r"\s*+```": "The file starts with a Markdown fence. Remove the lines with ```.",
    r"HTTP/[0-9.]++ [0-9]{3}": "The file starts with the headers of an HTTP response. Keep only the body.",
}


class UnreadableTextError(Exception):
    """Raised for a problem at a line and column of a file's text."""

    def __init__(self, problem: str, line: int, column: int) -> None:
        super().__init__(f"Line {line}, column {column}: {problem}")

    @classmethod
    def at(cls, text: str, offset: int, problem: str) -> "UnreadableTextError":
        return cls(problem, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


def as_text(content: bytes) -> str:
    """Decode a file, dropping any byte order mark and normalizing line ends."""
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        name = encoding.upper().removesuffix("-SIG")
        problem = f"This is not {name} text. Save the file as UTF-8, and unpack it if it is compressed."
        cut_off = error.reason in ("unexpected end of data", "truncated data")
        raise UnreadableTextError.at(before, len(before), CUT_OFF if cut_off else problem) from None
    if (offset := text.find("\0")) >= 0:
        raise UnreadableTextError.at(text, offset, "The file holds a zero byte, so it is binary or damaged.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(content: bytes) -> str:
    return next(iter(likely_encodings(content)), "utf-8")


def encoding_warnings(content: bytes, location: str) -> list[Issue]:
    """Return a warning if a file's encoding is a guess, quoting the first word that depends on it."""
    if not (name := LEGACY.get(_encoding(content))):
        return []
    text = as_text(content)
    if not (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        return []
    line = text.count("\n", 0, word.start()) + 1
    message = (
        f"The file is not UTF-8, so it was read as {name}, in which line {line} has {word[0]!r}. "
        "If that is wrong, so is such text in the code: generate from a copy in UTF-8."
    )
    return [Issue("warning", location, message)]


def refuse_wrapping(text: str, location: str) -> None:
    """Raise `DocumentError` if the text is a web page, a Markdown block or an HTTP response."""
    for start, problem in _WRAPPERS.items():
        if re.match(start, text):
            raise DocumentError(location, problem)


def lookalike(character: str) -> str:
    """Return advice for a space or a quote from a word processor or web page, or "" for any other."""
    import unicodedata

    if character.isascii() or unicodedata.category(character) not in ("Zs", "Pi", "Pf"):
        return ""
    return f"The character here is a {unicodedata.name(character).lower()}. Replace it with a plain one."


def well_formed(text: str) -> str:
    """Join surrogate pairs, and replace any lone surrogate."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
