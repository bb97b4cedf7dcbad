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
    """The limits that somebody set. One that is left out has a finite default."""

    turns: _Count | None = None
    """Replies of the model."""
    tool_calls: _Count | None = None
    tokens: _Count | None = None
    """Input and output over all requests, cached input included."""
    cost: _Amount | None = None
    """US dollars."""
    seconds: _Amount | None = None
    """Working time."""
    context: _Count | None = None
    """Tokens in one request."""

    @property
    def stated(self) -> dict[str, Any]:
        return {name: limit for name, limit in asdict(self).items() if limit is not None}

    def limit(self, name: str) -> float:
        limit: float = getattr(self, name) or getattr(DEFAULT_BUDGET, name)
        return limit

    def overridden_by(self, other: "Budget") -> "Budget":
        return replace(self, **other.stated)

    def capped_by(self, ceiling: "Budget") -> "Budget":
        """Lowers each of this budget's limits that is above the ceiling's."""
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
