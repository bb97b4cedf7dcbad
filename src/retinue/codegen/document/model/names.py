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
        """The `snake` form in ASCII, for protocols that allow nothing else."""
        if self.pascal.isascii():
            return self.snake
        plain = snake(unicodedata.normalize("NFKD", self.pascal).encode("ascii", "ignore").decode())
        return f"{plain if plain[:1].isalpha() else 'named'}_{fingerprint(self.pascal)}"

    @property
    def camel(self) -> str:
        first = _with_breaks(self.pascal).partition("_")[0]
        return _lower(first) + self.pascal[len(first) :]


@cache
def pascal(text: str) -> str:
    """Convert text to PascalCase. The result may be empty, or start with a digit.

    An underscore sets off a word in a script that has no capitals.
    """
    if text.isascii() and text.isalnum():
        return text[0].upper() + text[1:]
    if text.isascii() and text.replace(" ", "").isalnum():
        return "".join([word[0].upper() + word[1:] for word in text.split()])
    words = [word[0].upper() + word[1:] for word in _words(text)]
    return "".join([f"_{word}" if _is_caseless(word[0]) else word for word in words]).lstrip("_")


@cache
def snake(text: str) -> str:
    if text.isascii() and text.isalnum():
        return _WORD_START.sub("_", text).lower()
    return _lower("_".join(_words(_with_breaks(text))))


def _lower(text: str) -> str:
    return unicodedata.normalize("NFKC", text.lower())


def _is_caseless(char: str) -> bool:
    return char.isalpha() and not char.isupper()


@cache
def _with_breaks(text: str) -> str:
    """Put an underscore before each capital that starts a word."""
    if text.isascii():
        return _WORD_START.sub("_", text)
    text = unicodedata.normalize("NFKC", text)
    cases = "".join(["A" if c.isupper() else "a" if _is_in_word(c) else " " for c in text])
    starts = {found.start() for found in _WORD_START.finditer(cases)}
    return "".join([f"_{c}" if index in starts else c for index, c in enumerate(text)])


def _words(text: str) -> list[str]:
    if text.isascii():
        return [word for word in _SEPARATORS.split(text) if word]
    kept = [" "]
    for char in unicodedata.normalize("NFKC", text):  # Python compares identifiers in this form.
        if not _is_in_word(char):
            kept.append(" ")
        elif char.isalnum() or kept[-1] != " ":  # A mark must not combine with the word before.
            kept.append(char)
    return "".join(kept).split()


@cache
def _is_in_word(char: str) -> bool:
    """Whether a character is a letter, a digit, or a visible mark such as a vowel of Hindi or Thai."""
    if unicodedata.category(char) in ("Mn", "Mc"):
        return "VARIATION SELECTOR" not in unicodedata.name(char, "")
    return char.isdecimal() or (char.isalnum() and char.isidentifier())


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
