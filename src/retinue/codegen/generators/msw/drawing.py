"""Generates random strings from a pattern. Lookarounds are ignored, so the caller must check each string."""

import string
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from random import Random

from retinue.codegen.authoring import PATTERN_STEPS, Pattern, SearchLimitError, matches_character, tokens
from retinue.codegen.generators.msw.limits import PATTERN_DRAWS, STRING_CHARACTERS

_PLAIN = string.ascii_letters + string.digits
_UNUSUAL = "\t\n\réßÉλЖאاअঅதกაԱあア漢한€±´©«»–²Ⅳ\u0301\u00a0"  # noqa: RUF001


def generate_strings(pattern: Pattern, min_length: int, max_length: int | None) -> Iterator[str]:
    """Yield candidates for a pattern, plain ones first, aiming for a length within the bounds."""
    with suppress(SearchLimitError):
        for seed in range(PATTERN_DRAWS):
            extra_repeats = (3, 1, 0, max(min_length, 8))[seed % 4]
            text = _TextGenerator(seed, extra_repeats, STRING_CHARACTERS).branches(pattern.branches)
            if len(text) < min_length or (max_length is not None and len(text) > max_length):
                # Make the same choices again, with enough repeats to reach the minimum length.
                missing = min_length - len(_TextGenerator(seed, 0, 0).branches(pattern.branches))
                text = _TextGenerator(seed, max(min_length, 1), max(missing, 0)).branches(pattern.branches)
            yield text
            if len(text) < min_length:  # the pattern may not be anchored at one end
                yield from (text.ljust(min_length, "a"), text.rjust(min_length, "a"))


class _TextGenerator:
    """Generates one string from a seed.

    A repeat runs up to `extra_repeats` more times than it must, until repeats have added `allowance`
    characters.
    """

    def __init__(self, seed: int, extra_repeats: int, allowance: int) -> None:
        self._branch_random = Random(seed)
        self._character_random = Random(seed)
        self._extra_repeats = extra_repeats
        self._allowance = allowance
        self._is_plain = seed < PATTERN_DRAWS // 4
        self._groups: dict[int, str] = {}
        self._steps = 0

    def branches(self, branches: tokens.Branches) -> str:
        return "".join(map(self._text, branches[int(self._branch_random.random() * len(branches))]))

    def _text(self, token: tokens.Token) -> str:
        self._steps += 1
        if self._steps > PATTERN_STEPS:
            raise SearchLimitError
        match token:
            case tokens.Repeat():
                return self._repeated(token)
            case tokens.Group():
                self._groups[token.number] = "" if token.is_lookaround else self.branches(token.branches)
                return self._groups[token.number]
            case tokens.Backreference(number):
                self._steps += len(self._groups.get(number, ""))
                return self._groups.get(number, "")
            case tokens.Symbol(symbol) if symbol != ".":
                return ""
        choices = _characters(token, self._is_plain)
        return choices[int(self._character_random.random() * len(choices))] if choices else ""

    def _repeated(self, repeat: tokens.Repeat) -> str:
        text = "".join(self._text(repeat.token) for _ in range(repeat.least))
        count = self._extra_repeats
        if repeat.most is not None:
            count = min(count, repeat.most - repeat.least)
        for _ in range(count):
            allowance = self._allowance
            if allowance <= 0:
                break
            more = self._text(repeat.token)
            text += more
            self._allowance = allowance - len(more)
        return text


@lru_cache(maxsize=1024)
def _characters(token: tokens.Token, plain: bool) -> str:
    """Return the characters that match a token, from the most readable pool that has any."""
    members = token.members if isinstance(token, tokens.Class) else (token,)
    ends = [
        end
        for member in members
        for end in ((member.first, member.last) if isinstance(member, tokens.Range) else [member])
    ]
    named = "".join(
        chr(end.code) for end in ends if isinstance(end, tokens.Char) and end.code not in tokens.SURROGATES
    )
    pools = [_PLAIN + string.punctuation, " ", named, _UNUSUAL]
    if plain:
        pools.insert(0, string.ascii_lowercase + string.digits)
    for pool in pools:
        if matching := "".join(char for char in pool if matches_character(token, char)):
            return matching
    return ""
