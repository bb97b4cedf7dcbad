"""Schedules in the ledger."""

import time
from datetime import timedelta
from pathlib import Path

import msgspec

from retinue.core.errors import ConflictError
from retinue.core.runs.schedules import Schedule
from retinue.ledger.reader import LedgerReader
from retinue.ledger.writer import Ledger


def schedules(ledger: LedgerReader, workspace: str | None) -> list[Schedule]:
    rows = ledger.execute("SELECT workspace, body FROM schedules ORDER BY name")
    return [
        msgspec.json.decode(body, type=Schedule)
        for its_workspace, body in rows
        if workspace in (None, its_workspace)
    ]


def of_this_host(ledger: LedgerReader) -> list[Schedule]:
    """Return this host's schedules, and those that any host may fire."""
    rows = ledger.execute(
        "SELECT body FROM schedules WHERE host = ? OR host IS NULL ORDER BY name", ledger.host
    )
    return [msgspec.json.decode(row[0], type=Schedule) for row in rows]


def clock_offset(ledger: LedgerReader) -> timedelta:
    """Return how far the clock of a shared ledger's server is ahead of this host's, in whole seconds."""
    if not ledger.address:
        return timedelta()
    theirs = ledger.execute("SELECT extract(epoch FROM clock_timestamp())")[0][0]
    return timedelta(seconds=round(float(theirs) - time.time()))


def add(ledger: Ledger, schedule: Schedule, root: Path) -> None:
    with ledger.change():
        if any(other.name == schedule.name for other in schedules(ledger, schedule.workspace)):
            message = f"There is a schedule `{schedule.name}` here already."
            raise ConflictError("schedule_exists", message, "Remove it first, or choose another --name.")
        ledger.add_workspace(schedule.workspace, root)
        host = None if schedule.upstream else ledger.host
        row = (schedule.id, schedule.workspace, schedule.name, host, msgspec.json.encode(schedule).decode())
        ledger.execute("INSERT INTO schedules VALUES (?, ?, ?, ?, ?)", *row)


def update(ledger: Ledger, before: Schedule, after: Schedule) -> bool:
    """Replace a schedule. Return False if it has been removed, or fired by another host, meanwhile."""
    with ledger.change():
        if is_current := before in schedules(ledger, before.workspace):
            query = "UPDATE schedules SET body = ? WHERE id = ?"
            ledger.execute(query, msgspec.json.encode(after).decode(), after.id)
    return is_current


def remove(ledger: Ledger, schedule: Schedule) -> None:
    with ledger.change():
        ledger.execute("DELETE FROM schedules WHERE id = ?", schedule.id)
