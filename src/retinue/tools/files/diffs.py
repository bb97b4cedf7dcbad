"""Comparing two versions of a text, line by line, in bounded time."""

import re
from collections import Counter
from itertools import takewhile
from operator import eq

from retinue.tools import limits
from retinue.tools.text import lines_of, printable, printable_name

_CONTEXT = 3


def usual_line_end(text: str) -> str:
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_line_ends_of(former: str, text: str, usual: str) -> str:
    """Give the LF-ended lines of `text` the ends that they had in `former`, or else the `usual` one."""
    if usual == "\r" or former.count("\r\n") == (former.count("\n") if usual == "\r\n" else 0):
        return text.replace("\n", usual)
    originals = lines_of(former)
    old, new = [line.replace("\r\n", "\n") for line in originals], lines_of(text)
    sources = unchanged_lines(old, new)
    kept = set(sources.values())
    result, source = [], -1
    for target, line in enumerate(new):
        end = usual
        # A changed line stands for the next former one, unless that is still there.
        if target in sources or source + 1 not in kept:
            source = sources.get(target, source + 1)
            if source < len(old) and old[source].endswith("\n"):
                end = "\r\n" if originals[source].endswith("\r\n") else "\n"
        result.append(line.replace("\n", end))
    return "".join(result)


def unified_diff(name: str, before: str | None, after: str) -> str:
    """Return a unified diff of one file. `before` is None for a new file."""
    from difflib import unified_diff

    old, new = lines_of(before or ""), lines_of(after)
    head, tail = (max(0, size - _CONTEXT) for size in _common_ends(old, new))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) <= limits.ALIGNED_LINES:
        hunks = list(unified_diff(old, new, n=_CONTEXT))[2:]
    else:
        header = f"@@ -{int(bool(old))},{len(old)} +{int(bool(new))},{len(new)} @@\n"
        hunks = [header, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]

    def shown(line: str) -> str:
        if line.startswith("@@"):
            return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + head), line)
        return line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"

    name = printable_name(name)
    source = "/dev/null" if before is None else f"a/{name.lstrip('/')}"
    return printable(f"--- {source}\n+++ b/{name.lstrip('/')}\n" + "".join(map(shown, hunks)))


def _common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """Return how many lines two texts share at their start, and how many at their end."""
    head = sum(takewhile(bool, map(eq, old, new)))
    return head, sum(takewhile(bool, map(eq, reversed(old[head:]), reversed(new[head:]))))


def unchanged_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """Return the index in `old` of each unchanged line, by its index in `new`."""
    from difflib import SequenceMatcher

    head, tail = _common_ends(old, new)
    ends = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) <= limits.ALIGNED_LINES:
        middle = [(a, b, size) for a, b, size in SequenceMatcher(None, old, new).get_matching_blocks()]
    else:  # too many to align: pair each line's first use with its first, and so on
        places = {key: index for index, key in enumerate(_numbered(old))}
        middle = [(places[key], index, 1) for index, key in enumerate(_numbered(new)) if key in places]
    runs = ends + [(head + source, head + target, size) for source, target, size in middle]
    return {target + step: source + step for source, target, size in runs for step in range(size)}


def _numbered(lines: list[str]) -> list[tuple[str, int]]:
    uses: Counter[str] = Counter()
    numbered = []
    for line in lines:
        uses[line] += 1
        numbered.append((line, uses[line]))
    return numbered
