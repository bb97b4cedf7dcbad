"""Names that are valid and unique in every target language."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from zlib import crc32

from msgspec import Struct

from retinue.codegen.limits import NAME_CHARACTERS

_SEPARATORS = re.compile(r"[\W_]+")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


class Name(Struct, frozen=True, order=True):
    """An identifier, held in PascalCase and available in other styles."""

    pascal: str

    @property
    def snake(self) -> str:
        return snake(self.pascal)

    @property
    def kebab(self) -> str:
        return self.snake.replace("_", "-")

    @property
    def slug(self) -> str:
        """The `snake` form in ASCII, since file systems disagree about which other names are equal."""
        if self.pascal.isascii():
            return self.snake
        plain = snake(unicodedata.normalize("NFKD", self.pascal).encode("ascii", "ignore").decode())
        return f"{plain if plain[:1].isalpha() else 'named'}_{fingerprint(self.pascal)}"

    @property
    def camel(self) -> str:
        first = self.snake.partition("_")[0]
        return first + self.pascal[len(first) :]


@cache
def pascal(text: str) -> str:
    """Convert text to PascalCase. The result may be empty, or start with a digit."""
    if text.isascii() and text.isalnum():
        return text[0].upper() + text[1:]
    if text.isascii() and text.replace(" ", "").isalnum():
        return "".join([word[0].upper() + word[1:] for word in text.split()])
    return "".join([word[0].upper() + word[1:] for word in _words(text)])


@cache
def snake(text: str) -> str:
    if text.isascii() and text.isalnum():
        return _WORD_START.sub("_", text).lower()
    return "_".join(_words(_WORD_START.sub("_", text))).lower()


def _words(text: str) -> list[str]:
    if not text.isascii():
        # Python compares identifiers in this form. The first letters of two words must not combine.
        text = "".join(
            c if c.isidentifier() or c in "0123456789" else " " for c in unicodedata.normalize("NFKC", text)
        )
    return [word for word in _SEPARATORS.split(text) if word]


def style_of(spelling: str) -> str:
    """Return a word for the style of a spelling, which tells `line_item` from `lineItem`."""
    for mark, style in (("_", "Snake"), ("-", "Kebab"), (".", "Dotted"), (" ", "Spaced")):
        if mark in spelling:
            return style
    return "Upper" if spelling.isupper() else "Lower" if spelling.islower() else "Camel"


def fingerprint(text: str) -> str:
    """Return a short, stable hash of the text."""
    return f"{crc32(text.encode()):08x}"


class Namespace:
    """A set of names that are unique, ignoring case. `noun` prefixes one that is not an identifier."""

    def __init__(self, noun: str, taken: Iterable[Name] = ()) -> None:
        self._noun = noun
        self._taken = {name.pascal.casefold() for name in taken}

    def settle(self, wishes: Mapping[str, Sequence[str]]) -> dict[str, Name]:
        """Give each key the first of its candidate spellings that is free, whatever the order of the keys.

        A name that several keys want goes to the one that spells it exactly so, or else to the least key.
        """
        names: dict[str, Name] = {}
        for turn in range(max(map(len, wishes.values()), default=0)):
            if len(names) == len(wishes):
                return names
            contenders = defaultdict(list)
            for key, spellings in wishes.items():
                if turn < len(spellings) and key not in names:
                    name = self._valid(spellings[turn])
                    contenders[name.casefold()].append((name != spellings[turn], name.isupper(), key, name))
            for folded, group in contenders.items():
                if folded not in self._taken:
                    self._taken.add(folded)
                    _, _, key, name = min(group)
                    names[key] = Name(name)
        for key in sorted(wishes.keys() - names.keys()):
            names[key] = self.take([wishes[key][0]], key)
        return names

    def take(self, spellings: Iterable[str], key: str) -> Name:
        """Reserve the first spelling that is free, or else the last one with a hash of `key` appended."""
        name = ""
        for spelling in spellings:
            if (name := self._valid(spelling)).casefold() not in self._taken:
                break
        while name.casefold() in self._taken:
            name = self._valid(f"{name} {fingerprint(key)}")
        self._taken.add(name.casefold())
        return Name(name)

    def _valid(self, spelling: str) -> str:
        name = pascal(spelling)
        if not name.isascii():
            name = pascal(name)
        if not name[:1].isidentifier():
            name = self._noun + name
        # A file's name is limited in bytes, and gets an underscore for each word.
        if len(name.encode()) > NAME_CHARACTERS:
            name = name.encode()[: NAME_CHARACTERS - 8].decode(errors="ignore") + fingerprint(name)
        return name
