"""Decoding JSON or YAML into plain data: text keys, finite numbers, and text that UTF-8 can encode."""

import math
import re
import sys
from collections.abc import Callable
from typing import Any

import msgspec

from retinue.codegen.document import limits
from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.text import (
    CUT_OFF,
    NOT_FINITE,
    TOO_DEEP,
    TOO_LONG,
    UnreadableTextError,
    as_text,
    encoding_warnings,
    lookalike,
    refuse_wrapping,
    well_formed,
)
from retinue.core.limits import MIB

# A YAML parser would accept such a file too, but would read a syntax error in it as text.
_JSON_START = r'\s*+(?:/[/*]|[\[\s]*+\{\s*+(?:["“]|/[/*]|\Z))'
_JSON_TOKEN = r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|\d++'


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
        issues += encoding_warnings(content, location)
        if re.match(_JSON_START, text):
            return _read_json(text, location, issues)
        from retinue.codegen.document.load.yaml.reading import read_yaml

        return read_yaml(text, location, issues)
    except UnreadableTextError as error:
        raise DocumentError(location, str(error)) from None
    except RecursionError:
        raise DocumentError(location, TOO_DEEP) from None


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
        raise UnreadableTextError.at(text, error.pos, _json_problem(text, error.pos, error.msg)) from None
    except (ValueError, RecursionError):
        depth = 0
        for token in re.finditer(_JSON_TOKEN, text):
            if token[0] in "[{":
                depth += 1
            elif token[0] in "]}":
                depth -= 1
            if depth > limits.NESTING_LEVELS:
                raise UnreadableTextError.at(text, token.start(), TOO_DEEP) from None
            if token[0].isdecimal() and len(token[0]) > limits.INTEGER_DIGITS:
                raise UnreadableTextError.at(text, token.start(), TOO_LONG) from None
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
        return CUT_OFF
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
