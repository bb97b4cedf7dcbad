"""Adding up what runs have spent. A row of `spending` leaves out the run's children, so none counts twice."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

from msgspec import Struct

from retinue.ledger.reader import LedgerReader

_QUARTER_SECONDS = 900
_DAY_SECONDS = 86400
_NEVER = 2**62
_AMOUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cost", "estimated_cost", "unpriced_tokens")
_SUMS = ", ".join(f"SUM({name}) AS {name}" for name in _AMOUNTS)
# This is the order of an index, so only its few rows need sorting, and not all that they add up.
_BY_UTC_DAY = f"""SELECT workspace, agent, model, payer, {_SUMS} FROM spending
    WHERE quarter / {_DAY_SECONDS} BETWEEN ? AND ? AND quarter >= ? AND quarter < ?
    GROUP BY quarter / {_DAY_SECONDS}, workspace, agent, model, payer"""


class Sums(Struct, frozen=True, gc=False):
    payer: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float
    estimated_cost: float
    unpriced_tokens: int


def quarter_of(moment: datetime) -> datetime:
    """Return the start of the quarter of an hour that a moment's spending is recorded under."""
    return datetime.fromtimestamp(moment.timestamp() // _QUARTER_SECONDS * _QUARTER_SECONDS, moment.tzinfo)


def sums(
    ledger: LedgerReader, workspace: str | None, by: Sequence[str], since: datetime | None
) -> Iterator[tuple[tuple[Any, ...], Sums]]:
    """Yield the values of the columns in `by`, with what each payer has spent there. `day` is local."""
    groups = ", ".join(["payer", *(name for name in by if name != "day")])
    columns = ", ".join(["payer", _SUMS, *("NULL" if name == "day" else name for name in by)])
    # Told that the column itself is constant, SQLite would no longer group in the index's order.
    here, values = ("WHERE workspace || '' = ?", [workspace]) if workspace else ("", [])
    query = f"SELECT {columns} FROM ({_BY_UTC_DAY}) AS parts {here} GROUP BY {groups}"
    start, width = int(quarter_of(since).timestamp()) if since else 0, 1 + len(_AMOUNTS)
    for day, first, end in _days(ledger, start) if "day" in by else [(None, start, _NEVER)]:
        bounds = first // _DAY_SECONDS, (end - 1) // _DAY_SECONDS, first, end
        for row in map(tuple, ledger.execute(query, *bounds, *values)):
            yield tuple([day if name is None else name for name in row[width:]]), Sums(*row[:width])


def _days(ledger: LedgerReader, start: int) -> Iterator[tuple[date | None, int, int]]:
    """Yield the local days on which something may have been spent, with their bounds, which vary."""
    utc_day = f"quarter / {_DAY_SECONDS}"
    query = f"SELECT {utc_day} FROM spending WHERE {utc_day} >= ? ORDER BY {utc_day} LIMIT 1"
    while rows := ledger.execute(query, start // _DAY_SECONDS):
        first = max(start, rows[0][0] * _DAY_SECONDS)
        day = date.fromtimestamp(first)
        midnight = datetime.combine(day + timedelta(1), time())
        start = max(int(midnight.timestamp()), first + _QUARTER_SECONDS)
        yield day, first, start
