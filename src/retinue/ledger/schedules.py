"""Schedules in the ledger."""

from datetime import datetime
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


def due(ledger: LedgerReader, now: datetime) -> list[Schedule]:
    """Return the schedules that are due, among this host's and those that any host may fire."""
    rows = ledger.execute(
        "SELECT body FROM schedules WHERE host = ? OR host IS NULL ORDER BY name", ledger.host
    )
    found = (msgspec.json.decode(row[0], type=Schedule) for row in rows)
    return [schedule for schedule in found if schedule.due and schedule.due <= now]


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
