"""What a run may spend."""

import os
from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from retinue.core import limits
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.usage import Usage

# The upper bound keeps out infinity, and whatever else JSON or SQL could not store.
_Count: TypeAlias = Annotated[int, Meta(ge=1, le=10**15)]
_Amount: TypeAlias = Annotated[float, Meta(gt=0, le=1e15)]


class Budget(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The limits on a run that were set explicitly. A limit that is left out has a finite default."""

    turns: _Count | None = None
    """The number of model replies."""
    tool_calls: _Count | None = None
    tokens: _Count | None = None
    """The input and output tokens of all requests, including cached input."""
    cost: _Amount | None = None
    """The cost in US dollars."""
    seconds: _Amount | None = None
    """The working time."""
    context: _Count | None = None
    """The tokens in one request."""

    @property
    def stated(self) -> dict[str, Any]:
        """The limits that are set, by name."""
        return {name: limit for name, limit in asdict(self).items() if limit is not None}

    def limit(self, name: str) -> float:
        """Return the named limit, or its default if it is not set."""
        limit: float = getattr(self, name) or getattr(DEFAULT_BUDGET, name)
        return limit

    def overridden_by(self, other: "Budget") -> "Budget":
        """Return this budget with the limits that `other` sets in place of its own."""
        return replace(self, **other.stated)

    def capped_by(self, ceiling: "Budget") -> "Budget":
        """Return this budget with each of its limits lowered to the ceiling's, where that is lower."""
        caps = ceiling.stated
        return Budget(**{name: min(limit, caps.get(name, limit)) for name, limit in self.stated.items()})

    def spent(self, name: str, usage: Usage) -> float:
        """Return how much of the named limit is known to be spent."""
        amount: float = getattr(usage, name) or 0
        if name == "cost" and self.cost:
            return amount + usage.login_cost
        if name == "tokens" and not self.tokens:
            return amount + usage.unpriced_tokens * (limits.DEFAULT_TOKENS / limits.UNPRICED_TOKENS - 1)
        return amount

    def enforce(self, usage: Usage, names: Iterable[str]) -> None:
        """Raise `Stop` if a named limit is spent, or was stated and can no longer be measured."""
        for name in names:
            if self.spent(name, usage) >= self.limit(name):
                raise self.stop(name, usage)
            is_unknown = getattr(usage, name) is None or (name == "cost" and usage.is_partial)
            if is_unknown and getattr(self, name):
                detail = f"Some of its spending is unknown, so the {name} budget cannot be kept."
                raise Stop(Reason.USAGE_UNKNOWN, detail)

    def stop(self, name: str, usage: Usage) -> Stop:
        """Return how a run ends that has spent the named limit."""
        flag = "--max-" + name.replace("_", "-")
        detail = f"The budget of {flag} {self.limit(name):.15g} is spent."
        if name == "tokens" and usage.unpriced_tokens and not self.tokens:
            detail = (
                f"A paid model with no known price gets {limits.UNPRICED_TOKENS:,} tokens, which are spent."
                f" Give the model a `price` in a [models.NAME] table of config.toml, or pass {flag}."
            )
        elif not getattr(self, name):
            detail = f"The default budget of {flag} {self.limit(name):.15g} is spent."
        return Stop(Reason(f"max_{name}"), detail)


class UserBudget(Budget, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The user's `[budget]` table."""

    daily_cost: _Amount | None = None
    """The US dollars that all runs together may be billed in a day."""

    @property
    def of_run(self) -> Budget:
        return Budget(**{name: getattr(self, name) for name in Budget.__struct_fields__})


class Pool(Struct, frozen=True):
    """A cap in US dollars that several runs share."""

    cost: _Amount
    id: str = field(default_factory=lambda: os.urandom(8).hex())


DEFAULT_BUDGET = Budget(
    turns=limits.DEFAULT_TURNS,
    tool_calls=limits.DEFAULT_TOOL_CALLS,
    tokens=limits.DEFAULT_TOKENS,
    cost=limits.DEFAULT_COST,
    seconds=limits.DEFAULT_SECONDS,
)
