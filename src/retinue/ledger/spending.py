"""Recording what runs spend, what several spend together, and the requests that are under way."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from retinue.core.runs.usage import Charge, Payer, Usage
from retinue.ledger.reader import LedgerReader

if TYPE_CHECKING:
    from retinue.ledger.writer import Ledger

# Every time zone's midnight is at a multiple of this.
_QUARTER_SECONDS = 900


def _adding(table: str, columns: str) -> str:
    return ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in columns.split())


_ADD_TO_RUN = (
    "INSERT INTO spending SELECT id, ?, ?, ?, workspace, agent, ?, ?, ?, ?, ?, ? FROM runs WHERE id = ?"
    " ON CONFLICT (run, quarter, model, payer) DO UPDATE SET "
) + _adding("spending", "input_tokens output_tokens cached_tokens cost unpriced_tokens estimated_cost")
ADD_TO_POOL = "INSERT INTO pools VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET " + _adding(
    "pools", "cost login_cost unpriced_tokens"
)


class Reservation(Struct, frozen=True):
    """A request to a model that has been sent, and has not been charged yet."""

    id: str
    run: str
    scopes: tuple[str, ...]
    """The ids of the runs and the pools that it counts for."""
    estimate: Charge
    most: Usage


def add(ledger: "Ledger", run: str, charge: Charge, pools: Iterable[str] = ()) -> None:
    """Add to a run's own spending, and to its pools. Call this within a change."""
    usage, quarter = charge.usage, int(time.time()) // _QUARTER_SECONDS * _QUARTER_SECONDS
    if not (usage.tokens or charge.cost):
        return
    ledger.execute(
        _ADD_TO_RUN,
        *(quarter, charge.model, charge.payer),
        *(usage.input_tokens or 0, usage.output_tokens or 0, usage.cached_tokens or 0),
        *(charge.cost or 0.0, usage.unpriced_tokens, usage.estimated_cost, run),
    )
    for pool in sorted(pools):  # In one order, so that no two writers wait for each other.
        ledger.execute(ADD_TO_POOL, pool, usage.cost or 0.0, usage.login_cost, usage.unpriced_tokens)


def of_pool(ledger: LedgerReader, pool: str) -> Usage:
    """Return what the runs of a pool have spent together."""
    rows = ledger.execute("SELECT cost, login_cost, unpriced_tokens FROM pools WHERE id = ?", pool)
    return Usage(cost=rows[0][0], login_cost=rows[0][1], unpriced_tokens=rows[0][2]) if rows else Usage()


def set_payer(ledger: "Ledger", run: str, payer: Payer, model: str) -> None:
    ledger.execute("UPDATE runs SET payer = ?, real_model = ? WHERE id = ?", payer, model, run)


def reserve(ledger: "Ledger", reservation: Reservation) -> None:
    body = msgspec.json.encode(reservation).decode()
    ledger.execute("INSERT INTO reservations VALUES (?, ?, ?)", reservation.id, reservation.run, body)


def release(ledger: "Ledger", reservation: str) -> None:
    ledger.execute("DELETE FROM reservations WHERE id = ?", reservation)


def reservations_of(ledger: LedgerReader, run: str) -> list[Reservation]:
    return _reservations(ledger, "run = ?", run)


def parallel_reservations(ledger: LedgerReader, run: str) -> list[Reservation]:
    """Return the reservations of this run, and those of every run that has several."""
    several = "SELECT run FROM reservations GROUP BY run HAVING COUNT(*) > 1"
    return _reservations(ledger, f"run = ? OR run IN ({several})", run)


def _reservations(ledger: LedgerReader, condition: str, run: str) -> list[Reservation]:
    rows = ledger.execute(f"SELECT body FROM reservations WHERE {condition}", run)
    return [msgspec.json.decode(row[0], type=Reservation) for row in rows]
