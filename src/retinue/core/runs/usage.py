"""What a run has spent."""

from operator import add
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple

_Amount = TypeVar("_Amount", int, float)


class Tokens(Struct, frozen=True, omit_defaults=True):
    """The tokens that a server reported for one request. The two cache counts are parts of `input`."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, astuple(self), astuple(other)))

    def beyond(self, other: "Tokens") -> "Tokens":
        """Return the amount by which each count exceeds the other's, or zero where it does not."""
        return Tokens(
            *(max(0, ours - theirs) for ours, theirs in zip(astuple(self), astuple(other), strict=True))
        )


class Usage(Struct, frozen=True):
    """The totals for a run and its descendants. `None` means unknown, as does any sum that includes it."""

    turns: int = 0
    tool_calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cached_tokens: int | None = 0
    """The part of `input_tokens` that was read from the provider's cache."""
    cost: float | None = 0.0
    """The cost in US dollars."""
    seconds: float = 0.0
    """The working time, which excludes waiting for a person and the machine's sleep."""

    @property
    def tokens(self) -> int | None:
        return _add(self.input_tokens, self.output_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        cost = _add(self.cost, other.cost)
        return Usage(
            self.turns + other.turns,
            self.tool_calls + other.tool_calls,
            _add(self.input_tokens, other.input_tokens),
            _add(self.output_tokens, other.output_tokens),
            _add(self.cached_tokens, other.cached_tokens),
            None if cost is None else round(cost, 9),
            round(self.seconds + other.seconds, 6),
        )

    @classmethod
    def of_request(cls, tokens: Tokens | None, cost: float | None, *, turns: int) -> "Usage":
        """Return the usage of one model request. Without `tokens`, its counts are unknown."""
        if tokens is None:
            return cls(turns, 0, None, None, None, cost)
        return cls(turns, 0, tokens.input, tokens.output, tokens.cache_read, cost)


UNKNOWN_USAGE = Usage(0, 0, None, None, None, None)


def _add(left: _Amount | None, right: _Amount | None) -> _Amount | None:
    return None if left is None or right is None else left + right
