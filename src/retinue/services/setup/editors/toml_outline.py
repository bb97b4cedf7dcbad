"""Finds the positions of the headers and pairs in a valid TOML text."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit
from msgspec import Struct

from retinue.services.setup.editors.braces import Braces, KeySpan
from retinue.services.setup.editors.editing import Keys

_TOKENS = re.compile(
    r'''(?P<comment>\#[^\n]*)
    | """(?:[^"\\]++|\\.|"(?!""))*+"{3,5} | "(?:[^"\\]++|\\.)*+"
    | '{3}.*?'{3,5} | '[^']*+'
    | [\[\]{},=\n] | [^\s\[\]{},=\#"'\ufeff]++''',
    re.S | re.X,
)


class Statement(Struct, frozen=True):
    """A header or a pair. `member.keys` count from the root, and a header has no value."""

    table: Keys
    member: KeySpan

    @property
    def is_header(self) -> bool:
        return self.table == self.member.keys


def statements(text: str) -> list[Statement]:
    found = []
    table: Keys = ()
    for tokens, _ in _split(text, 0, "\n"):
        if tokens and tokens[0][0] == "[":
            start, end = tokens[0].start(), tokens[-1].end()
            table = _keys(text[start:end].strip("[]"))
            found.append(Statement(table, KeySpan(table, start, end, end, None)))
        elif tokens:
            found.append(Statement(table, _pair(text, table, tokens, None)))
    return found


def inline_table(text: str, owner: KeySpan) -> Braces:
    members = [
        _pair(text, owner.keys, tokens, comma)
        for tokens, comma in _split(text[: owner.end - 1], owner.value + 1, ",")
        if tokens
    ]
    return Braces(text, owner.value, owner.end - 1, members)


def _split(text: str, start: int, separator: str) -> Iterator[tuple[list[re.Match[str]], int | None]]:
    """Yield the tokens between separators outside all brackets, with each separator's position."""
    depth = 0
    tokens: list[re.Match[str]] = []
    for token in _TOKENS.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == separator and not depth:
            yield tokens, token.start()
            tokens = []
        elif token[0] != "\n" and not token["comment"]:
            tokens.append(token)
    yield tokens, None


def _pair(text: str, table: Keys, tokens: list[re.Match[str]], comma: int | None) -> KeySpan:
    sign = [token[0] for token in tokens].index("=")
    start = tokens[0].start()
    keys = _keys(text[start : tokens[sign].start()])
    return KeySpan(table + keys, start, tokens[sign + 1].start(), tokens[-1].end(), comma)


def _keys(dotted: str) -> Keys:
    data: Any
    try:
        data = tomllib.loads(f"{dotted} = 0")
    except tomllib.TOMLDecodeError:  # An escape that is new in TOML 1.1.
        data = tomlkit.parse(f"{dotted} = 0").unwrap()
    keys = []
    while data:
        ((key, data),) = data.items()
        keys.append(key)
    return tuple(keys)
