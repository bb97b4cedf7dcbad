"""Patterns for pydantic's engine (Rust's regex crate) and for `re`, each with the meaning of ECMA-262."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import groupby

from retinue.codegen.document.patterns import (
    CONTROL_ESCAPES,
    LAST_CODE,
    SURROGATES,
    Backreference,
    Branches,
    Char,
    Class,
    Group,
    Pattern,
    Property,
    Range,
    Repeat,
    Shorthand,
    Symbol,
    Token,
    pairs,
    ranges,
)

__all__ = ["for_pydantic", "for_re"]

# Rust's engine refuses an automaton of over 10 MiB. The sizes of the parts are upper estimates.
_AUTOMATON_BYTES = 9_000_000
_STATE_BYTES = 100
_WIDE_RANGE_BYTES = 1_500
_PROPERTY_BYTES = 60_000

# Each pair of characters is the first and the last of a range.
_SHORTHANDS = {
    "d": "09",
    "w": "09AZ__az",
    "s": "\t\r  \xa0\xa0\u1680\u1680\u2000\u200a\u2028\u2029\u202f\u202f\u205f\u205f\u3000\u3000\ufeff\ufeff",
}
_DOT = Class(tuple(Char(ord(end)) for end in "\n\r\u2028\u2029"), negated=True)
_RUST_SYMBOLS = {"^": "^", "$": "$", r"\b": r"(?-u:\b)"}
# Before Python 3.14, \B does not match in an empty string.
_RE_SYMBOLS = {"^": "^", "$": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?!(?a:\b))"}


@lru_cache(maxsize=1024)
def for_pydantic(pattern: Pattern) -> str | None:
    """Translate a pattern for `Field(pattern=...)`.

    Returns None if pydantic's engine cannot express the pattern, or might not compile it.
    """
    try:
        size = sum(_rust_bytes(token) for branch in pattern.branches for token in branch)
    except ValueError:
        return None
    if size >= _AUTOMATON_BYTES:
        return None
    return _PatternWriter(_RUST_SYMBOLS, _rust_property).branches(pattern.branches)


@lru_cache(maxsize=1024)
def for_re(pattern: Pattern) -> str:
    """Translate a pattern for `re.search` with no flags.

    Raises `ValueError`, with the reason, if `re` cannot express it.
    """
    _check_backreferences(pattern.branches, set(), set())
    expression = _PatternWriter(_RE_SYMBOLS, _expanded_property).branches(pattern.branches)
    if "(?<" in expression:
        try:
            re.compile(expression)
        except (re.error, OverflowError, RuntimeError) as error:
            raise ValueError("Python can look behind only by a fixed number of characters") from error
    return expression


class _PatternWriter:
    """Writes tokens as a regular expression, given an engine's spelling of symbols and Unicode properties."""

    def __init__(self, symbols: dict[str, str], spell_property: Callable[[Property], str]) -> None:
        self.symbols = symbols
        self.spell_property = spell_property

    def branches(self, branches: Branches) -> str:
        return "|".join("".join(map(self.token, branch)) for branch in branches)

    def token(self, token: Token) -> str:
        match token:
            case Char():
                return _char(token, special="$()*+.?[\\]^{|}")
            case Shorthand(letter):
                return self.token(Class((Shorthand(letter.lower()),), negated=letter.isupper()))
            case Property():
                return self.token(Class((token,)))
            case Class():
                return self.character_class(token)
            case Symbol(text):
                return self.token(_DOT) if text == "." else self.symbols[text]
            case Backreference(number):
                # In ECMA-262 a group that took no part matches the empty string.
                return f"(?({number})\\{number})"
            case Group(opening, branches):
                return f"{opening}{self.branches(branches)})"
            case Repeat(repeated, quantifier):
                return self.token(repeated) + quantifier

    def character_class(self, token: Class) -> str:
        everything = any({Shorthand(x), Shorthand(x.upper())} <= set(token.members) for x in _SHORTHANDS)
        if everything or not token.members:
            return r"[\s\S]" if everything != token.negated else r"[^\s\S]"
        parts = [self.spell_property(x) if isinstance(x, Property) else _member(x) for x in token.members]
        if parts[-1] == r"\-":
            parts[-1] = "-"
        body = "".join(parts)
        if token.negated:
            return f"[^{body}]"
        return f"[\\{body}]" if body.startswith("^") else f"[{body}]"


def _member(member: Char | Range | Shorthand) -> str:
    match member:
        case Range(first, last):
            return f"{_member(first)}-{_member(last)}"
        case Shorthand(letter):
            return "".join(map(_member, ranges(pairs(_SHORTHANDS[letter.lower()]), negated=letter.isupper())))
        case Char():
            # Doubled, the last three are set operations in Rust and draw a warning from Python.
            return _char(member, special="-[\\]&|~")


def _char(char: Char, special: str) -> str:
    text = chr(char.code)
    if char.escape:
        return char.escape
    if text in special:
        return f"\\{text}"
    if text.isascii() and text.isprintable():
        return text
    return CONTROL_ESCAPES.get(text, f"\\U{char.code:08X}" if char.code > 0xFFFF else f"\\u{char.code:04X}")


def _rust_property(member: Property) -> str:
    return f"\\{'P' if member.negated else 'p'}{{{member.name}}}"


def _rust_bytes(token: Token | Range) -> int:
    """Estimate the size of a token's automaton. Raises `ValueError` if Rust's engine lacks the token."""
    match token:
        case Char(code) if code not in SURROGATES:
            return _STATE_BYTES * len(chr(code).encode())
        case Range(first, last):
            wide = _WIDE_RANGE_BYTES if last.code > 127 else 0
            return _rust_bytes(first) + _rust_bytes(last) + wide
        case Shorthand(letter):
            return _STATE_BYTES * 4 if letter in "dw" else _WIDE_RANGE_BYTES * 3
        case Property(name) if name != "Cs":
            return _PROPERTY_BYTES
        case Class(members, negated):
            wide = _WIDE_RANGE_BYTES if negated or not members else 0
            return sum(map(_rust_bytes, members)) + wide
        case Symbol(text) if text != r"\B":
            return _rust_bytes(_DOT) if text == "." else _STATE_BYTES
        case Group(_, branches) if not token.is_lookaround:
            return sum(2 * _STATE_BYTES + sum(map(_rust_bytes, branch)) for branch in branches)
        case Repeat(repeated, _, most, least):
            return (_rust_bytes(repeated) + _STATE_BYTES) * (most or least + 1)
    raise ValueError(token)


def _check_backreferences(
    branches: Branches, fresh: set[int], looped: set[int], behind: bool = False
) -> None:
    """Raise `ValueError` for a backreference that means something else to `re`.

    ECMA-262 forgets a group's text at each turn of a loop, and `re` does not. `fresh` holds the groups that
    are sure to have matched on the way here, and `looped` holds the groups inside any loop.
    """
    for branch in branches:
        matched = set(fresh)
        for token in branch:
            inner = token.token if isinstance(token, Repeat) else token
            if isinstance(inner, Backreference):
                if behind or inner.number > 99 or inner.number in looped - matched:
                    raise ValueError(f"Python would give \\{inner.number} another meaning")
            elif isinstance(inner, Group):
                looks_behind = inner.opening.startswith("(?<")
                if looks_behind or "!" in inner.opening or (isinstance(token, Repeat) and token.most != 1):
                    looped.update(_group_numbers(inner))
                _check_backreferences(inner.branches, matched, looped, behind or looks_behind)
                if inner is token:
                    matched.add(inner.number)


def _group_numbers(token: Token) -> Iterator[int]:
    """Yield the numbers of all groups in a token."""
    if isinstance(token, Repeat):
        yield from _group_numbers(token.token)
    elif isinstance(token, Group):
        yield token.number
        for branch in token.branches:
            for inner in branch:
                yield from _group_numbers(inner)


@cache
def _expanded_property(member: Property) -> str:
    """Return a Unicode property as explicit ranges, since `re` has no property escapes."""
    name = member.name
    if name in ("Lowercase", "Uppercase"):
        bounds = [(a, b) for holds, a, b in _runs(str.islower if name[0] == "L" else str.isupper) if holds]
    elif len(name) <= 2:
        wanted = ("Lu", "Ll", "Lt") if name == "LC" else name
        bounds = []
        for category, first, last in _runs(unicodedata.category):
            if not str(category).startswith(wanted):
                continue
            if bounds and bounds[-1][1] == first - 1:
                bounds[-1] = (bounds[-1][0], last)
            else:
                bounds.append((first, last))
    else:
        raise ValueError(f"Python does not know the Unicode property {name}")
    return "".join(map(_member, ranges(bounds, negated=member.negated)))


@cache
def _runs(classify: Callable[[str], object]) -> list[tuple[object, int, int]]:
    """Split all code points into runs that `classify` treats alike, as (result, first, last)."""
    runs, first = [], 0
    for kind, run in groupby(map(classify, map(chr, range(LAST_CODE + 1)))):
        length = len(list(run))
        runs.append((kind, first, first + length - 1))
        first += length
    return runs
