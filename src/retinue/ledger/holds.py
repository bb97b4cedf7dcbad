"""The queued runs that sleep. Those with the same scope sleep and wake together."""

import time
from collections.abc import Collection
from typing import TYPE_CHECKING

import msgspec

from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import Run, State
from retinue.ledger.reader import LedgerReader

if TYPE_CHECKING:
    from retinue.ledger.writer import Ledger

_WAKE = "UPDATE runs SET due = 0, reminder = 0"


def sleeper(ledger: LedgerReader, scope: str) -> Run | None:
    """Return a run that sleeps for this scope and is not due yet, if there is one."""
    rows = ledger.execute("SELECT id FROM runs WHERE held_by = ? AND due > ? LIMIT 1", scope, time.time())
    return ledger.stored_run(rows[0][0]) if rows else None


def cause_of(ledger: LedgerReader, run: Run) -> str | None:
    """Return a sleeping run's cause, in the words of the descendant that has met it."""
    held = ledger.runs_where("root = ? AND hold IS NOT NULL", run.id)
    return next(
        (each for each in reversed(held) if each.hold and run.hold and each.hold.scope == run.hold.scope), run
    ).detail


def has_sleepers(ledger: LedgerReader, scope: str) -> bool:
    return bool(ledger.execute("SELECT 1 FROM runs WHERE held_by = ? LIMIT 1", scope))


def is_news(ledger: LedgerReader, run: Run, hold: Hold | None) -> bool:
    """Return whether a run's new hold needs a person, who has heard of it for no run yet."""
    is_known = (run.hold and run.hold.needs_person) or (hold and has_sleepers(ledger, hold.scope))
    return bool(hold and hold.needs_person and hold.scope and not is_known)


def of_queue(ledger: LedgerReader, state: State, movable: Collection[str]) -> list[Hold | None]:
    """Return the different holds of this host's queued runs in a state, with None for a run that has none."""
    anywhere = " OR host IS NULL AND provider = ?" * len(movable)
    query = f"SELECT DISTINCT hold FROM runs WHERE queued = 1 AND state = ? AND (host = ?{anywhere})"
    rows = ledger.execute(query, state, ledger.host, *movable)
    return [msgspec.json.decode(row[0], type=Hold) if row[0] else None for row in rows]


def extend(ledger: "Ledger", hold: Hold, due: float) -> None:
    """Let every run with the hold's scope sleep on, without waking it. Call this within a change."""
    text = msgspec.json.encode(hold).decode()
    ledger.execute("UPDATE runs SET due = ?, hold = ? WHERE held_by = ?", due, text, hold.scope)


def wake_for_new_worker(ledger: "Ledger") -> None:
    """Make the runs due that wait for a person, since a new worker may have the key or program they lack."""
    kinds = [f'%"{kind}"%' for kind in HoldKind if Hold(kind).needs_person]
    is_held = " OR ".join(["hold LIKE ?"] * len(kinds))
    with ledger.change():
        ledger.execute(f"{_WAKE} WHERE queued = 1 AND state = ? AND ({is_held})", State.QUEUED, *kinds)


def wake(ledger: "Ledger", scope: str) -> None:
    """Make the runs that sleep for this scope due. Call this within a change."""
    ledger.execute(f"{_WAKE} WHERE held_by = ?", scope)
