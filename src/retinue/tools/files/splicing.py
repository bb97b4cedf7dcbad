"""Changing part of a file's text while every other character keeps the bytes that it had.

Encoding the whole text again would not do that. Shift-JIS and others have two spellings of some characters.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from retinue.tools.files.diffs import unchanged_lines
from retinue.tools.text import TextEncoding, lines_of, printable

_LONGEST_CHARACTER = 4


class Splice(NamedTuple):
    """The replacement of the characters from `start` to `end` by `text`."""

    start: int
    end: int
    text: str


def spliced(content: bytes, text: str, encoding: TextEncoding, splice: Splice) -> bytes:
    """Apply a splice to `content`, which reads as `text`."""
    replaced = text[splice.start : splice.end]
    start = _end_of(text[: splice.start], content, len(encoding.mark), encoding)
    end = _end_of(replaced, content, start, encoding)
    if printable(replaced) == replaced and encoding.encode(replaced) == content[start:end]:
        middle = encoding.encode(splice.text)
    else:
        middle = b"".join(_respelled(splice.text, replaced, content[start:end], encoding))
    return content[:start] + middle + content[end:]


def _end_of(text: str, content: bytes, start: int, encoding: TextEncoding) -> int:
    """Return the offset in `content` after `text`, which begins at `start`."""
    if content.startswith(usual := encoding.encode(text), start):
        return start + len(usual)
    if len(lines := lines_of(text)) == 1:
        return start + sum(map(len, _spellings(text, content, start, encoding)))
    for line in lines:
        start = _end_of(line, content, start, encoding)
    return start


def _spellings(text: str, content: bytes, start: int, encoding: TextEncoding) -> Iterator[bytes]:
    """Yield the bytes of each character of `text`, which begins at `start` in `content`."""
    for character in text:
        spelling = encoding.encode(character)
        if not content.startswith(spelling, start):
            others = (content[start : start + size] for size in range(1, _LONGEST_CHARACTER + 1))
            spelling = next(other for other in others if encoding.decode(other) == character)
        start += len(spelling)
        yield spelling


def _respelled(text: str, former: str, content: bytes, encoding: TextEncoding) -> Iterator[bytes]:
    """Encode `text` in the spellings of `former`, which was read from `content`.

    An unchanged line is copied. In the others, each character takes its former spellings in turn.
    """
    old, new = lines_of(former), lines_of(text)
    offsets = [0]
    for line in old:
        offsets.append(_end_of(line, content, offsets[-1], encoding))
    sources = unchanged_lines(list(map(printable, old)), list(map(printable, new)))
    unused: defaultdict[str, deque[bytes]] = defaultdict(deque)
    for number in sorted(set(range(len(old))).difference(sources.values())):
        spellings = _spellings(old[number], content, offsets[number], encoding)
        for character, spelling in zip(printable(old[number]), spellings, strict=True):
            unused[character].append(spelling)
    for number, line in enumerate(new):
        if number in sources:
            yield content[offsets[sources[number]] : offsets[sources[number] + 1]]
            continue
        for character in printable(line):
            yield unused[character].popleft() if unused[character] else encoding.encode(character)
