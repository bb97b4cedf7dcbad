"""Texts drawn from a pattern. They ignore lookarounds, so each is only a guess."""

import string
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from random import Random

from retinue.codegen.authoring import Pattern, tokens
from retinue.codegen.generators.msw.limits import PATTERN_DRAWS, PATTERN_STEPS, STRING_CHARACTERS
from retinue.codegen.generators.msw.matching import TooHard, holds

_PLAIN = string.ascii_letters + string.digits
_FOREIGN = "\t\n\réßÉλЖאاअঅதกაԱあア漢한€±´©«»–²Ⅳ\u0301\u00a0"  # noqa: RUF001


def drawn(pattern: Pattern, least: int, most: int | None) -> Iterator[str]:
    """Plain ones first. `least` and `most` are the lengths to aim for."""
    with suppress(TooHard):
        for seed in range(PATTERN_DRAWS):
            spare = (3, 1, 0, max(least, 8))[seed % 4]
            text = _Draw(seed, spare, STRING_CHARACTERS).branches(pattern.branches)
            if len(text) < least or (most is not None and len(text) > most):
                # The same choices again, with as many repeats as the shortest text lacks.
                lack = least - len(_Draw(seed, 0, 0).branches(pattern.branches))
                text = _Draw(seed, max(least, 1), max(lack, 0)).branches(pattern.branches)
            yield text
            if len(text) < least:  # one end may be open
                yield from (text.ljust(least, "a"), text.rjust(least, "a"))


class _Draw:
    def __init__(self, seed: int, spare: int, allowance: int) -> None:
        """A repeat runs up to `spare` extra times, until that has added `allowance` characters."""
        self._ways, self._letters = Random(seed), Random(seed)
        self._spare, self._allowance, self._is_plain = spare, allowance, seed < PATTERN_DRAWS // 4
        self._groups: dict[int, str] = {}
        self._steps = 0

    def branches(self, branches: tokens.Branches) -> str:
        return "".join(map(self._text, branches[int(self._ways.random() * len(branches))]))

    def _text(self, token: tokens.Token) -> str:
        self._steps += 1
        if self._steps > PATTERN_STEPS:
            raise TooHard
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
        return choices and choices[int(self._letters.random() * len(choices))]

    def _repeated(self, repeat: tokens.Repeat) -> str:
        text = "".join(self._text(repeat.token) for _ in range(repeat.least))
        for _ in range(self._spare if repeat.most is None else min(self._spare, repeat.most - repeat.least)):
            if (allowance := self._allowance) <= 0:
                break
            text += (more := self._text(repeat.token))
            self._allowance = allowance - len(more)
        return text


@lru_cache(maxsize=1024)
def _characters(token: tokens.Token, plain: bool) -> str:
    members = token.members if isinstance(token, tokens.Class) else (token,)
    ends = [
        end for one in members for end in ((one.first, one.last) if isinstance(one, tokens.Range) else [one])
    ]
    named = "".join(
        chr(end.code) for end in ends if isinstance(end, tokens.Char) and end.code not in tokens.SURROGATES
    )
    pools = [string.ascii_lowercase + string.digits] * plain + [
        _PLAIN + string.punctuation,
        " ",
        named,
        _FOREIGN,
    ]
    return next(filter(None, ("".join(one for one in pool if holds(token, one)) for pool in pools)), "")
