"""Splits text into search terms. The same rules serve files, paths and queries."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from operator import mul
from typing import TypeVar
from zlib import crc32

from retinue.tools.search import limits

# Python's \w lacks the vowel signs of Indic scripts, Thai and their neighbours.
_LETTER = r"[\w\u0900-\u0963\u0966-\u0eff\u1000-\u1049\u1780-\u17d3]"
WORD = re.compile(rf"{_LETTER}+(?:-{_LETTER}+)*")
DEFINED = re.compile(
    r"\n[ \t]*+(?=[acdefipst])(?:(?:export|default|pub|public|private|static|abstract|final|async) )*+"
    r"(?:def|class|function|func|fn|fun|struct|interface|type|enum|trait|const) (?:\([^)\n]{,80}\) )?(\w+)"
)
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
# Scripts that put no space between words, or before a particle
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]+)"
)
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_ENDING = re.compile(r"(?:(?<=[a-z]{3})(?:ie[sd]|y(?:ed|ing)?|e[sd]?|(?<![su])s)|(?<=[a-z]{4})(?:ys|ings?))$")
_BREAKS = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"_-" else 32 for byte in range(256))

_Value = TypeVar("_Value")


def plain(text: str) -> str:
    """Remove accents, and normalize ligatures and other variant forms of letters."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def words_of(text: str) -> list[str]:
    return [word for run in WORD.findall(plain(text)) for word in _UNSPACED.split(run) if word.strip("_-")]


def parts_of(word: str) -> list[str]:
    """Split a word into stemmed parts: `parseHTTPHeaders2` gives pars, http, header and 2.

    Text in a script without spaces gives each pair of adjacent characters.
    """
    if word.isascii():
        parts = _PART.findall(word)
    elif _UNSPACED.match(word):
        return [word[start : start + 2] for start in range(max(1, len(word) - 1))]
    else:
        shape = "".join(c if c in "_-" else "A" if c.isupper() else "0" if c.isdigit() else "a" for c in word)
        parts = [word[match.start() : match.end()] for match in _PART.finditer(shape)]
    return [joined(word)] if len(parts) > limits.NAME_PARTS else [_stem(part.casefold()) for part in parts]


def joined(word: str) -> str:
    """Return the term that `user_name`, `userName` and `user-name` share."""
    return _stem(word.casefold().replace("_", "").replace("-", ""))


def exact(word: str) -> str:
    """Return the term that matches only this spelling, in any letter case."""
    return f"={word.casefold()}"


def _stem(word: str) -> str:
    """Remove a word's ending. It only ever shortens, so a term can be found in the text that it came from."""
    ending = _ENDING.search(word, len(word) - 4)
    return word[: ending.start()] if ending else word


def terms_of(text: str) -> set[str]:
    terms: set[str] = set()
    for word in words_of(text):
        terms.update(parts_of(word))
        if not word.isascii() and _UNSPACED.match(word):
            terms.update(word)
        # A hyphen may be a minus sign.
        for name in (word, *word.split("-")) if 0 < word.count("-") < limits.NAME_PARTS else (word,):
            terms.update((exact(name), joined(name)))
    return terms


def token(term: str) -> str:
    """Return the hash that the index holds for a term, so the index keeps no text and a query no syntax."""
    return f"{crc32(term.encode()):x}"


def rough_words(text: str) -> list[bytes]:
    """Split text quickly at ASCII punctuation and whitespace."""
    return text.encode(errors="replace").translate(_BREAKS).split()


class Memo(dict[bytes, _Value]):
    """Caches the result of `work` on the terms of each rough word, since code repeats its words."""

    def __init__(self, work: Callable[[set[str]], _Value]) -> None:
        self._work = work

    def __missing__(self, word: bytes) -> _Value:
        if len(self) >= limits.REMEMBERED_WORDS:
            self.clear()
        value = self._work(terms_of(word.decode()))
        if len(word) <= limits.REMEMBERED_WORD_BYTES:
            self[word] = value
        return value


class Tokenizer:
    def __init__(self) -> None:
        self._known = Memo(lambda terms: " ".join(map(token, terms)) + " ")

    def tokens(self, text: str) -> str:
        """Return a text's tokens. Repeats count by their logarithm, which keeps the index small and fast."""
        counts = Counter(rough_words(text))
        return "".join(map(mul, map(self._known.__getitem__, counts), map(int.bit_length, counts.values())))


def chunks_of(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each chunk. Even an empty text has one, so that its path can be found."""
    start, size = 0, limits.CHUNK_CHARACTERS
    while len(text) - start > size:
        ends = (text.rfind(mark, start + size // 2, start + size) + 1 for mark in "\n ,;")
        end = next(filter(None, ends), start + size)
        yield start, end
        start = end
    yield start, len(text)
