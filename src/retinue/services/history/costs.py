"""What has been spent, by agent, model, day and workspace."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

from msgspec import Struct

from retinue.core.errors import UsageError, suggest
from retinue.ledger import costs
from retinue.services.context.app import AppContext

GROUPS = ("agent", "model", "day", "workspace")
"""What spending can be grouped by."""
DEFAULT_GROUPS = ("agent", "model")


class CostRow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The spending of one group, which has only the names that it was grouped by."""

    agent: str | None = None
    model: str | None = None
    day: date | None = None
    workspace: str | None = None
    """The workspace's root."""
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float
    """The US dollars that are billed, as far as they are known."""
    estimated_cost: float
    """The part of `cost` that is an estimate."""
    unpriced_tokens: int
    """The tokens that are billed at an unknown price, which `cost` leaves out."""
    login_tokens: int
    """The tokens that a subscription covers."""
    login_cost: float
    """What those would have cost at list prices, as far as these are known."""
    estimated_login_cost: float


class CostReport(Struct, frozen=True):
    since: datetime | None
    """Where counting began, which is at a quarter of an hour."""
    rows: list[CostRow]
    total: CostRow


def cost_report(
    app: AppContext, by: Sequence[str], since: datetime | None = None, *, everywhere: bool = False
) -> CostReport:
    """Add up this workspace's spending, or with `everywhere` or by workspace, that of all."""
    by = list(dict.fromkeys(by))
    for name in by:
        if name not in GROUPS:
            hint = suggest(name, GROUPS)
            raise UsageError("bad_usage", f"Spending cannot be grouped by `{name}`.", hint)
    workspace = None if everywhere or "workspace" in by else app.workspace.id
    groups = defaultdict(list)
    for names, sums in costs.sums(app.reader, workspace, by, since):
        groups[names].append(sums)
    if "workspace" in by:
        roots, place = root_names(app), by.index("workspace")
        for names in list(groups):
            root = roots.get(names[place], names[place])
            groups[*names[:place], root, *names[place + 1 :]] = groups.pop(names)
    rows = [_row(groups[names], **dict(zip(by, names, strict=True))) for names in sorted(groups) if by]
    total = _row(sums for group in groups.values() for sums in group)
    return CostReport(since and costs.quarter_of(since), rows, total)


def _row(parts: Iterable[costs.Sums], **names: Any) -> CostRow:
    read = written = cached = unpriced = login_tokens = 0
    cost = estimated = login_cost = estimated_login = 0.0
    for part in parts:
        read += part.input_tokens
        written += part.output_tokens
        cached += part.cached_tokens
        if part.payer == "login":
            login_tokens += part.input_tokens + part.output_tokens
            login_cost += part.cost
            estimated_login += part.estimated_cost
        else:
            cost += part.cost
            estimated += part.estimated_cost
            unpriced += part.unpriced_tokens
    return CostRow(
        **names,
        input_tokens=int(read),  # PostgreSQL's sums are decimals.
        output_tokens=int(written),
        cached_tokens=int(cached),
        cost=round(cost, 9),
        estimated_cost=round(estimated, 9),
        unpriced_tokens=int(unpriced),
        login_tokens=int(login_tokens),
        login_cost=round(login_cost, 9),
        estimated_login_cost=round(estimated_login, 9),
    )


def root_names(app: AppContext) -> dict[str, str]:
    """Return each workspace's root as text that JSON can hold, by its id."""
    roots = app.reader.workspaces().items()
    return {identifier: str(root).encode(errors="backslashreplace").decode() for identifier, root in roots}
