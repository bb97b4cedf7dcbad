"""The worker behind `grep`. A regular expression cannot be interrupted, but its process can be killed.

It reads one marshalled request, and prints each line of the result as soon as it has it.
A line that starts with NUL is a note.
"""

import marshal
import re
import sys
from collections.abc import Callable, Iterator
from itertools import compress, count

from retinue.core.permissions.globs import POSIX_CLASSES
from retinue.tools import limits
from retinue.tools.text import decode, list_names, printable, printable_name, with_plain_line_ends
from retinue.tools.workspace.opening import read_up_to

Search = Callable[[str], re.Match[str] | None]

_ESCAPES = {r"\z": r"\Z", r"\h": r"[ \t]"}


def main() -> None:
    pattern, ignore_case, context, names = marshal.loads(sys.stdin.buffer.read())
    flags = re.IGNORECASE if ignore_case else 0
    try:
        expression = re.compile(_in_python_syntax(pattern), flags)
    except (re.error, OverflowError, RecursionError) as error:
        expression = re.compile(re.escape(pattern), flags)
        _note(f"The pattern is not a valid regular expression ({error}), so it was searched as plain text.")
    matches, room = 0, limits.PAGE_BYTES
    for is_match, line in _results(_searcher(expression), context, names):
        matches += is_match
        room -= len(line.encode()) + 1
        if matches > limits.GREP_MATCHES or room < 0:
            _note("There are more matches. Narrow the pattern, or give a `path` or `glob`.")
            break
        print(line, flush=True)


def _note(text: str) -> None:
    print(f"\0{text}", flush=True)


def _in_python_syntax(pattern: str) -> str:
    """Translate the parts of Perl's regular expression syntax that Python lacks."""

    def translate(match: re.Match[str]) -> str:
        quoted, reference, members = match.groups()
        if quoted is not None:
            return re.escape(quoted)
        if reference:
            return f"(?P={reference})"
        if members:
            return re.sub(r"\[:(\w+):\]", lambda name: POSIX_CLASSES.get(name[1], name[0]), members)
        return "(?P<" if match[0] == "(?<" else _ESCAPES.get(match[0], match[0])

    parts = r"\\Q(.*?)(?:\\E|$)|\\k<(\w+)>|(\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*+\])|\(\?<(?=\w)|\\."
    return re.sub(parts, translate, pattern)


def _searcher(expression: re.Pattern[str]) -> Search:
    """Return a search that finds an accented letter whether it is stored as one character or as several."""
    if expression.pattern.isascii():
        return expression.search
    from unicodedata import normalize

    try:
        composed = re.compile(normalize("NFC", expression.pattern), expression.flags)
    except re.error:  # composing has spoilt a range or an escape
        return expression.search

    def search(line: str) -> re.Match[str] | None:
        return expression.search(line) or (
            None if line.isascii() else composed.search(normalize("NFC", line))
        )

    return search


def _results(search: Search, context: int, names: list[str]) -> Iterator[tuple[bool, str]]:
    skipped = []
    for name in names:
        try:
            decoded = decode(read_up_to(name, limits.FILE_BYTES))
        except OSError as error:
            skipped.append(f"{name} ({error.strerror})")
            continue
        if decoded and decoded[0]:
            lines = with_plain_line_ends(decoded[0]).removesuffix("\n").split("\n")
            yield from _results_in(printable_name(name), lines, search, context)
        elif not decoded and len(names) == 1:
            skipped.append(f"{name} (binary)")
    if skipped:
        _note(f"Not searched: {list_names(skipped)}.")


def _results_in(name: str, lines: list[str], search: Search, context: int) -> Iterator[tuple[bool, str]]:
    shown = 0
    for hit in compress(count(), map(search, lines)):
        for index in range(max(shown, hit - context), min(len(lines), hit + context + 1)):
            match = search(lines[index])
            mark = ":" if match else "-"
            yield bool(match), f"{name}{mark}{index + 1}{mark}{_window(lines[index], match)}"
        shown = hit + context + 1


def _window(line: str, match: re.Match[str] | None) -> str:
    """Return the part of a long line around its match, with an ellipsis where it is cut."""
    width = limits.GREP_LINE_CHARACTERS
    if match and len(line) > width:
        line = match.string  # perhaps its composed form, which the positions refer to
    start = max(0, min(match.start() - width // 3, len(line) - width)) if match else 0
    end = start + width
    start -= _rest_of_word(line[max(0, start - width) : start][::-1])
    end += _rest_of_word(line[end : end + width])
    before = "…" if start > 0 else ""
    after = "…" if end < len(line) else ""
    return printable(before + line[start:end] + after)


def _rest_of_word(text: str) -> int:
    """Return the length of the word at the start of `text`, or 0 if it is too long to show.

    A word that the window would cut is shown whole, since half of a secret could not be redacted.
    """
    length = len(re.split(r"[^\w-]", text, maxsplit=1)[0])
    return length if length < limits.GREP_LINE_CHARACTERS else 0
