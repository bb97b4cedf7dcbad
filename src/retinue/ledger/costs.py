"""Adding up what runs have spent. A row of `spending` leaves out the run's children, so none counts twice."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

from retinue.ledger.reader import LedgerReader

_QUARTER_SECONDS = 900
_AMOUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cost", "estimated_cost", "unpriced_tokens")
_NEVER = 2**62


def quarter_of(moment: datetime) -> datetime:
    """Return the start of the quarter of an hour that a moment's spending is recorded under."""
    return datetime.fromtimestamp(moment.timestamp() // _QUARTER_SECONDS * _QUARTER_SECONDS, moment.tzinfo)


def sums(
    ledger: LedgerReader, workspace: str | None, by: Sequence[str], since: datetime | None
) -> Iterator[dict[str, Any]]:
    """Yield the amounts for each payer and each value of the columns in `by`. `day` is the local date."""
    columns = ", ".join([*(name for name in by if name != "day"), "payer"])
    amounts = ", ".join(f"SUM({name}) AS {name}" for name in _AMOUNTS)
    here, values = ("AND workspace = ?", [workspace]) if workspace else ("", [])
    start = int(quarter_of(since).timestamp()) if since else 0
    if "day" not in by and not since:  # Reading the whole table is quicker without its index.
        query = f"SELECT {columns}, {amounts} FROM spending WHERE TRUE {here} GROUP BY {columns}"
        yield from ({**row} for row in ledger.execute(query, *values))
        return
    period = f"quarter >= ? AND quarter < ? {here}"
    query = f"SELECT {columns}, {amounts} FROM spending WHERE {period} GROUP BY {columns}"
    for day, first, end in _days(ledger, start) if "day" in by else [(None, start, _NEVER)]:
        yield from ({**row, "day": day} for row in ledger.execute(query, first, end, *values))


def _days(ledger: LedgerReader, start: int) -> Iterator[tuple[date | None, int, int]]:
    """Yield each local day on which something was spent, with its bounds. Days differ in length."""
    query = "SELECT quarter FROM spending WHERE quarter >= ? ORDER BY quarter LIMIT 1"
    while rows := ledger.execute(query, start):
        first = rows[0][0]
        day = date.fromtimestamp(first)
        start = max(int(datetime.combine(day + timedelta(1), time()).timestamp()), first + 1)
        yield day, first, start
