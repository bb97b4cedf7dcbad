"""Finding the text that an edit meant, where it differs slightly from `old`."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from itertools import accumulate

from retinue.core.wording import abridged
from retinue.tools import limits

_QUOTES = "\"'`\xb4\u02bc\u201a\u201e\u2032\u2033\uff02\uff07"
_MINUS = "\u2212"
# Accents and variation selectors, formatting characters and controls
_UNSEEN = ("Mn", "Me", "Cf", "Cc")
_TOKEN = re.compile(r"\w+|\S")
_LEAST_LIKENESS = 0.6


def near_miss(text: str, old: str) -> str:
    """Return a hint for an `old` that is not in `text`, quoting the first lines that look like it."""
    looks = {ord(character): _look(character) for character in {*text, *old}}
    loose, wanted = text.translate(looks), old.translate(looks).strip()
    if not wanted or (found := loose.find(wanted)) < 0:
        return _closest_line(text, old) or "Read the file again and copy the text exactly."
    lines = text.split("\n")

    def position(offset: int) -> int:
        """Map an offset in the loose text to one in the text."""
        number, column = loose.count("\n", 0, offset), offset - loose.rfind("\n", 0, offset) - 1
        ends = list(accumulate(len(looks[ord(character)]) for character in lines[number]))
        return sum(map(len, lines[:number])) + number + bisect_right(ends, column)

    start, end = position(found), position(found + len(wanted) - 1) + 1
    while end < len(text) and unicodedata.category(text[end]) == "Mn":  # the last letter's accent
        end += 1
    quoted = text[text.rfind("\n", 0, start) + 1 : text.find("\n", end) + 1 or len(text)]
    if len(quoted) > limits.QUOTED_CHARACTERS:
        quoted = text[start:end][: limits.QUOTED_CHARACTERS]
    line = text.count("\n", 0, start) + 1
    return f"Line {line} {_difference(text[start:end], old)}:\n{quoted}"


def _closest_line(text: str, old: str) -> str | None:
    """Quote the line that shares most of its words and signs with the first misquoted line of `old`."""
    lines = [line.strip() for line in text.split("\n")]
    known = {"", *lines}
    wanted = set(_TOKEN.findall(next((line for line in old.split("\n") if line.strip() not in known), "")))

    def likeness(line: str) -> float:
        tokens = set(_TOKEN.findall(line[: limits.QUOTED_CHARACTERS]))
        return len(tokens & wanted) / len(tokens | wanted)

    if not wanted or likeness(closest := max(lines, key=likeness)) < _LEAST_LIKENESS:
        return None
    return f"The closest is line {lines.index(closest) + 1}:\n{closest[: limits.QUOTED_CHARACTERS]}"


def _look(character: str) -> str:
    """Return what a character has in common with those that pass for it. That is nothing for a space."""
    category = unicodedata.category(character)
    if character == "\n":
        return character
    if character in _QUOTES or category in ("Pi", "Pf"):
        return "'"
    if character == _MINUS or category == "Pd":
        return "-"
    parts = unicodedata.normalize("NFKD", character)
    return "".join(part for part in parts if not part.isspace() and unicodedata.category(part) not in _UNSEEN)


def _difference(actual: str, old: str) -> str:
    actual, old = "".join(actual.split()), "".join(old.split())
    if actual == old:
        return "differs only in whitespace"
    in_file, in_old = Counter(actual), Counter(old)
    sides = {"the file": in_file - in_old, "`old`": in_old - in_file}
    named = "; ".join(f"{side} has {_named(extra)}" for side, extra in sides.items() if extra)
    return f"only looks the same: {named or 'the characters are in another order'}. Copy the text from here"


def _named(characters: Counter[str]) -> str:
    """Name characters, each with the JSON escape by which a model can type it."""
    names = [f"{json.dumps(each)} ({unicodedata.name(each, 'unnamed').lower()})" for each in characters]
    return ", ".join(abridged(names, limits.NAMED_IN_NOTE))
