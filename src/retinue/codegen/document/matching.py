"""Matches patterns as JavaScript does. It follows all alternatives at once, so it never backtracks."""

import unicodedata
from functools import lru_cache
from typing import TypeAlias

from retinue.codegen.document import patterns as tokens
from retinue.codegen.document.limits import PATTERN_STEPS
from retinue.codegen.document.patterns import Pattern

_States: TypeAlias = set[tuple[int, frozenset[tuple[int, str]]]]
"""A set of positions in the text, each with the groups captured on the way there."""


class SearchLimitError(Exception):
    """A search or a match reached its limit of steps before it had an answer."""


@lru_cache(maxsize=4096)
def matches(pattern: Pattern, text: str) -> bool:
    """Whether a pattern matches anywhere in `text`."""
    matcher = _Matcher(text, captures="Backreference" in _pattern_repr(pattern))
    return bool(matcher.branches(pattern.branches, {(start, frozenset()) for start in range(len(text) + 1)}))


def matches_character(token: tokens.Token | tokens.Member, character: str) -> bool:
    """Whether a token that stands for one character matches `character`."""
    match token:
        case tokens.Char(code):
            return ord(character) == code
        case tokens.Range(first, last):
            return first.code <= ord(character) <= last.code
        case tokens.Class(members, negated):
            return any(matches_character(member, character) for member in members) != negated
        case tokens.Shorthand("s" | "S" as letter):
            is_space = character in "\t\n\v\f\r\ufeff" or unicodedata.category(character)[0] == "Z"
            return is_space == (letter == "s")
        case tokens.Shorthand(letter):
            found = character.isdigit() if letter in "dD" else character.isalnum() or character == "_"
            return (found and character.isascii()) == letter.islower()
        case tokens.Property(name, negated):
            return _has_property(name, character) != negated
    return character not in "\n\r\u2028\u2029"


def _has_property(name: str, character: str) -> bool:
    if script := name.partition("=")[2]:
        if script == "Common" or not character.isalpha():
            return script == "Common" and not character.isalpha()
        return unicodedata.name(character, "").startswith("CJK" if script == "Han" else script.upper())
    wide = {"Alphabetic": ("L",), "Lowercase": ("Ll",), "Uppercase": ("Lu",), "LC": ("Lu", "Ll", "Lt")}
    return unicodedata.category(character).startswith(wide.get(name, name))


@lru_cache(maxsize=256)
def _pattern_repr(pattern: Pattern) -> str:
    return repr(pattern.branches)


class _Matcher:
    def __init__(self, text: str, *, captures: bool) -> None:
        self._text = text
        self._captures = captures
        self._steps = 0

    def branches(self, branches: tokens.Branches, states: _States) -> _States:
        ends: _States = set()
        for branch in branches:
            reached = states
            for token in branch:
                if not reached:
                    break
                reached = self._advance(token, reached)
            ends |= reached
        return ends

    def _advance(self, token: tokens.Token, states: _States) -> _States:
        """Return the states that are reached by matching `token` from `states`."""
        self._steps += len(states)
        if self._steps > PATTERN_STEPS:
            raise SearchLimitError
        text = self._text
        match token:
            case tokens.Repeat():
                return self._repeated(token, states)
            case tokens.Group() if token.is_lookaround:
                return {
                    state
                    for state in states
                    if self._lookaround_matches(token, *state) != token.opening.endswith("!")
                }
            case tokens.Group(_, branches, number) if number and self._captures:
                return {
                    (end, frozenset((dict(groups) | {number: text[state[0] : end]}).items()))
                    for state in states
                    for end, groups in self.branches(branches, {state})
                }
            case tokens.Group():
                return self.branches(token.branches, states)
            case tokens.Backreference(number):
                wanted = [(at, groups, dict(groups).get(number, "")) for at, groups in states]
                return {(at + len(part), groups) for at, groups, part in wanted if text.startswith(part, at)}
            case tokens.Symbol(symbol) if symbol != ".":
                return {state for state in states if self._anchor_matches(symbol, state[0])}
        return {
            (at + 1, groups) for at, groups in states if at < len(text) and matches_character(token, text[at])
        }

    def _repeated(self, repeat: tokens.Repeat, states: _States) -> _States:
        for _ in range(min(repeat.least, len(self._text) + 1)):
            if not states:
                break
            states = self._advance(repeat.token, states)
        reached = set(states)
        count = repeat.least
        while states and count != repeat.most:
            states = self._advance(repeat.token, states) - reached
            reached |= states
            count += 1
        return reached

    def _lookaround_matches(self, group: tokens.Group, at: int, groups: frozenset[tuple[int, str]]) -> bool:
        """Whether the pattern inside a lookahead or lookbehind matches at the position `at`."""
        if "<" not in group.opening:
            return bool(self.branches(group.branches, {(at, groups)}))
        ends = self.branches(group.branches, {(start, groups) for start in range(at + 1)})
        return any(end == at for end, _ in ends)

    def _anchor_matches(self, symbol: str, at: int) -> bool:
        """Whether an anchor or a word boundary assertion holds at the position `at`."""
        if symbol in ("^", "$"):
            return at == (0 if symbol == "^" else len(self._text))
        around = self._text[max(at - 1, 0) : at + 1]
        is_boundary = sum(matches_character(tokens.Shorthand("w"), char) for char in around) == 1
        return is_boundary == (symbol == "\\b")
