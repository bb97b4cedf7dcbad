"""Decoding JSON or YAML into plain data: text keys, finite numbers, and text that UTF-8 can encode."""

import math
import re
import sys
from collections.abc import Callable
from typing import Any

import msgspec

from retinue.codegen.document import limits
from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.core.limits import MIB

TOO_DEEP = f"Objects and lists are nested past the limit of {limits.NESTING_LEVELS:,} levels. Flatten them."
TOO_LONG = f"An integer has more than {limits.INTEGER_DIGITS:,} digits. Put quotes around it."
NOT_FINITE = "JSON has no infinite or undefined numbers, so this one is left out."
# No-break, en, em and ideographic spaces, which come from web pages and input methods
ODD_SPACES = ("\xa0", "\u2002", "\u2003", "\u3000")

_CUT_OFF = "The file ends too early. It may have been cut off, so fetch or write it again."

# A YAML parser would accept such a file too, but would read a syntax error in it as text.
_JSON_START = r'\s*+(?:/[/*]|[\[\s]*+\{\s*+(?:["“]|/[/*]|\Z))'
_WRAPPERS = {
    r"\s*+<[!?A-Za-z]": "The file is HTML or XML, perhaps a documentation or sign-in page. "
    "Use the address of the raw schema.",
    r"\s*+```": "The file starts with a Markdown fence. Remove the lines with ```.",
    r"HTTP/[0-9.]++ [0-9]{3}": "The file starts with the headers of an HTTP response. Keep only the body.",
}
_JSON_TOKEN = r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|\d++'


class Unreadable(Exception):
    """Raised for a problem at a line and column of a file's text."""

    def __init__(self, problem: str, line: int, column: int) -> None:
        super().__init__(f"Line {line}, column {column}: {problem}")

    @classmethod
    def at(cls, text: str, offset: int, problem: str) -> "Unreadable":
        return cls(problem, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


def decode(content: bytes, location: str, issues: list[Issue]) -> object:
    """Decode a file as JSON or YAML, whichever it is. `location` is that of the file's top level."""
    if len(content) > limits.FILE_BYTES:
        raise DocumentError(location, f"The file is larger than {limits.FILE_BYTES // MIB} MiB. Split it up.")
    try:
        return _within_nesting(msgspec.json.decode, content)
    except (ValueError, RecursionError):
        pass
    try:
        text = as_text(content)
        if not text or text.isspace():
            raise DocumentError(location, "The file is empty. Check the step that wrote or fetched it.")
        refuse_wrapping(text, location)
        if re.match(_JSON_START, text):
            return _read_json(text, location, issues)
        from retinue.codegen.document.load.yaml.reading import read_yaml

        return read_yaml(text, location, issues)
    except Unreadable as error:
        raise DocumentError(location, str(error)) from None
    except RecursionError:
        raise DocumentError(location, TOO_DEEP) from None


def as_text(content: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, dropping any byte order mark and normalizing line ends."""
    from json import detect_encoding

    encoding = detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        name = encoding.upper().removesuffix("-SIG")
        problem = f"This is not {name} text. Save the file as UTF-8, and unpack it if it is compressed."
        cut_off = error.reason in ("unexpected end of data", "truncated data")
        raise Unreadable.at(before, len(before), _CUT_OFF if cut_off else problem) from None
    if (offset := text.find("\0")) >= 0:
        raise Unreadable.at(text, offset, "The file holds a zero byte, so it is binary or damaged.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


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


def _within_nesting(parse: Callable[[Any], object], source: bytes | str) -> object:
    """Call `parse` under a recursion limit that bounds nesting.

    JSON parsers stop only at that limit, and a raised one lets them overflow the native stack.
    """
    previous = sys.getrecursionlimit()
    depth, frame = 0, sys._getframe().f_back
    while frame:
        depth, frame = depth + 1, frame.f_back
    # Calls through C count as well, up to once for each frame.
    sys.setrecursionlimit(min(previous, 2 * depth + 10 + limits.NESTING_LEVELS))
    try:
        return parse(source)
    finally:
        sys.setrecursionlimit(previous)


def _read_json(text: str, location: str, issues: list[Issue]) -> object:
    """Parse JSON that msgspec refused as bytes. Python's parser accepts more, and says where it stopped."""
    import json

    try:
        return _within_nesting(msgspec.json.decode, text)
    except (ValueError, RecursionError):
        pass
    try:
        return _cleaned(_within_nesting(json.JSONDecoder(strict=False).decode, text), location, issues)
    except json.JSONDecodeError as error:
        raise Unreadable.at(text, error.pos, _json_problem(text, error.pos, error.msg)) from None
    except (ValueError, RecursionError):
        depth = 0
        for token in re.finditer(_JSON_TOKEN, text):
            if token[0] in "[{":
                depth += 1
            elif token[0] in "]}":
                depth -= 1
            if depth > limits.NESTING_LEVELS:
                raise Unreadable.at(text, token.start(), TOO_DEEP) from None
            if token[0].isdecimal() and len(token[0]) > limits.INTEGER_DIGITS:
                raise Unreadable.at(text, token.start(), TOO_LONG) from None
        raise DocumentError(location, TOO_DEEP) from None


def _json_problem(text: str, offset: int, reason: str) -> str:
    rest = text[offset:].strip()
    if problem := lookalike(text[offset : offset + 1]):
        return problem
    if reason == "Extra data":
        return "More text follows the JSON document. Keep one document in a file."
    if rest.startswith(("//", "/*")):
        return "JSON has no comments. Remove this one."
    if reason.startswith("Unterminated") or not re.search(r"[\]}]", rest):
        return _CUT_OFF
    if "trailing comma" in reason or (rest[0] in "]}" and text[:offset].rstrip().endswith(",")):
        return "JSON allows no comma before a closing bracket. Remove it."
    return f"This is not valid JSON. {reason.removesuffix(' at')}."


def _cleaned(node: object, at: str, issues: list[Issue]) -> object:
    """Return a copy with well-formed text, leaving out non-finite numbers with a warning."""

    def is_kept(key: str | int, value: object) -> bool:
        if isinstance(value, float) and not math.isfinite(value):
            issues.append(Issue("warning", child(at, key), NOT_FINITE))
            return False
        return True

    if isinstance(node, dict):
        entries = ((well_formed(key), value) for key, value in node.items())
        return {key: _cleaned(value, child(at, key), issues) for key, value in entries if is_kept(key, value)}
    if isinstance(node, list):
        return [
            _cleaned(each, f"{at}/{index}", issues) for index, each in enumerate(node) if is_kept(index, each)
        ]
    return well_formed(node) if isinstance(node, str) else node
