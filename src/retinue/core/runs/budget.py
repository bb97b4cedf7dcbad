"""What a run may spend."""

from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct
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

    def enforce(self, usage: Usage, names: Iterable[str]) -> None:
        """Raise `Stop` if a named limit is spent, or was stated and can no longer be measured."""
        for name in names:
            spent, limit = getattr(usage, name), self.limit(name)
            if spent is None and getattr(self, name) is not None:
                detail = f"The server reported no usage, so the {name} budget cannot be kept."
                raise Stop(Reason.USAGE_UNKNOWN, detail)
            if spent is not None and spent >= limit:
                flag = "--max-" + name.replace("_", "-")
                raise Stop(Reason(f"max_{name}"), f"The budget of {flag} {limit:.15g} is spent.")


DEFAULT_BUDGET = Budget(
    turns=limits.DEFAULT_TURNS,
    tool_calls=limits.DEFAULT_TOOL_CALLS,
    tokens=limits.DEFAULT_TOKENS,
    cost=limits.DEFAULT_COST,
    seconds=limits.DEFAULT_SECONDS,
)
