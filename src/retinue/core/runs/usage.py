"""What a run has spent."""

from operator import add
from typing import Literal, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from retinue.core.limits import ESTIMATED_TOKEN_BYTES
from retinue.core.wording import counted, money

_Amount = TypeVar("_Amount", int, float)
Payer: TypeAlias = Literal["key", "login", "free"]
"""What a request is charged to: an API key, a subscription's login, or nothing.

The server of a free request is sent no key.
"""


class Account(Struct, frozen=True):
    """Who pays for requests, and whose quota they use."""

    payer: Payer
    id: str = ""
    """A digest that tells accounts apart."""


class Tokens(Struct, frozen=True, omit_defaults=True):
    """The tokens that a server reported for one request. The two cache counts are parts of `input`."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, astuple(self), astuple(other)))

    def beyond(self, other: "Tokens") -> "Tokens":
        """Return the amount by which each count exceeds the other's, or zero where it does not."""
        return Tokens(
            *(max(0, ours - theirs) for ours, theirs in zip(astuple(self), astuple(other), strict=True))
        )


def tokens_in(size: int) -> int:
    """Return an estimate of the tokens in that many bytes of text."""
    return -(-size // ESTIMATED_TOKEN_BYTES)


class Usage(Struct, frozen=True):
    """The totals for a run and its descendants. A figure is None if no part of it is known."""

    turns: int = 0
    tool_calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cached_tokens: int | None = 0
    """The part of `input_tokens` that was read from the provider's cache."""
    cost: float | None = 0.0
    """The US dollars that are billed."""
    seconds: float = 0.0
    """The working time, which excludes waiting for a person and the machine's sleep."""
    login_cost: float = 0.0
    """What the use of a subscription would have cost at list prices. It is not part of `cost`."""
    estimated_cost: float = 0.0
    """The part of `cost` and `login_cost` that is an estimate."""
    estimated_tokens: int = 0
    """The part of the tokens that is an estimate."""
    unpriced_tokens: int = 0
    """The tokens that are billed at an unknown price."""
    is_partial: bool = False
    """Whether `cost` leaves out spending whose amount is unknown."""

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
            round(self.login_cost + other.login_cost, 9),
            round(self.estimated_cost + other.estimated_cost, 9),
            self.estimated_tokens + other.estimated_tokens,
            self.unpriced_tokens + other.unpriced_tokens,
            self.is_partial or other.is_partial or self.cost is None or other.cost is None,
        )


UNKNOWN_USAGE = Usage(0, 0, None, None, None, None, is_partial=True)


class Charge(Struct, frozen=True):
    """What one request to a model costs. `tokens` and `cost` are None if they are unknown."""

    payer: Payer
    model: str
    tokens: Tokens | None
    cost: float | None
    estimated: Literal["tokens", "price"] | None = None
    """What the cost rests on that no vendor has stated."""

    @property
    def usage(self) -> Usage:
        tokens, cost, is_login = self.tokens, self.cost, self.payer == "login"
        total = tokens.total if tokens else 0
        return Usage(
            input_tokens=tokens.input if tokens else None,
            output_tokens=tokens.output if tokens else None,
            cached_tokens=tokens.cache_read if tokens else None,
            cost=0.0 if is_login and cost is not None else cost,
            login_cost=cost if cost and is_login else 0.0,
            estimated_cost=cost if cost and self.estimated else 0.0,
            estimated_tokens=total if self.estimated == "tokens" else 0,
            unpriced_tokens=total if cost is None and self.payer == "key" else 0,
            is_partial=cost is None,
        )


def cost_text(usage: Usage) -> str:
    """Return what is billed, and apart from it what a subscription covers. An estimate has a `~`."""
    is_estimate = bool(usage.estimated_cost)
    parts = [money(usage.cost, is_estimate=is_estimate)] if usage.cost else []
    if usage.login_cost:
        parts.append(f"{money(usage.login_cost, is_estimate=is_estimate)} by login")
    if parts and usage.unpriced_tokens:
        parts.append(counted(usage.unpriced_tokens, "unpriced token"))
    elif parts and usage.is_partial:
        parts.append("unknown")
    return " + ".join(parts) or money(None if usage.is_partial else usage.cost)


def _add(left: _Amount | None, right: _Amount | None) -> _Amount | None:
    """Add what is known. Zero and an unknown amount make an unknown one, so that it never reads as free."""
    return (left or right or None) if left is None or right is None else left + right
