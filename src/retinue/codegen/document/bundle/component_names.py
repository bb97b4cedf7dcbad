"""Readable, unique names for the parts that become components."""

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from retinue.codegen.document.load.outline import SECTIONS
from retinue.codegen.document.load.references import keys_of

_FORBIDDEN = re.compile(r"[^A-Za-z0-9._-]+")


class ComponentNames:
    """The names in one section. They differ by more than case, since they often become file names."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._clashes: Counter[str] = Counter()

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(name.lower() for name in names)

    def claim(self, words: list[str]) -> str:
        """Reserve a name made of the last word, and as many words before it as make it unique."""
        usable = [word for word in map(_sanitized, words) if word] or ["Unnamed"]
        choices = ["_".join(usable[-count:]) for count in range(1, len(usable) + 1)]
        name = next((each for each in choices if each.lower() not in self._taken), choices[0])
        while name.lower() in self._taken:
            self._clashes[choices[0]] += 1
            name = f"{choices[0]}_{self._clashes[choices[0]] + 1}"
        self.reserve([name])
        return name


def is_allowed(name: str) -> bool:
    """Return whether OpenAPI 3 allows a component to have this name."""
    return bool(name) and not _FORBIDDEN.search(name)


def words_for(location: str) -> list[str]:
    """Return the words of a location from which a component's name can be made."""
    file, _, pointer = location.partition("#") if "#" in location else ("", "", location)
    path = posixpath.splitext(file.partition("?")[0])[0].split("/")
    outline = {"components", "definitions", "$defs", "properties", "schema", "paths", "index", *SECTIONS}
    words = [word for word in (*path, *keys_of(pointer)) if word not in outline]
    # A status or an index says too little alone.
    while len(words) > 1 and words[-1][:1].isdecimal():
        words[-2:] = ["_".join(words[-2:])]
    return words or [*path, *keys_of(pointer)]


def _sanitized(word: str) -> str:
    letters = (each for each in unicodedata.normalize("NFKD", word) if not unicodedata.combining(each))
    return _FORBIDDEN.sub("_", "".join(letters)).strip("_.")
