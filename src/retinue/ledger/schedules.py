"""Schedules in the ledger."""

from pathlib import Path

import msgspec

from retinue.core.errors import ConflictError
from retinue.core.schedules import Schedule
from retinue.ledger.reader import Reader
from retinue.ledger.writer import Ledger


def schedules(ledger: Reader, workspace: str | None) -> list[Schedule]:
    rows = ledger.select("SELECT workspace, body FROM schedules ORDER BY name")
    return [msgspec.json.decode(body, type=Schedule) for home, body in rows if workspace in (None, home)]


def add(ledger: Ledger, schedule: Schedule, root: Path) -> None:
    with ledger.change():
        if any(other.name == schedule.name for other in schedules(ledger, schedule.workspace)):
            message = f"There is a schedule `{schedule.name}` here already."
            raise ConflictError("schedule_exists", message, "Remove it first, or choose another --name.")
        ledger.add_workspace(schedule.workspace, root)
        body = msgspec.json.encode(schedule).decode()
        ledger.select(
            "INSERT INTO schedules VALUES (?, ?, ?, ?)", schedule.id, schedule.workspace, schedule.name, body
        )


def update(ledger: Ledger, schedule: Schedule) -> None:
    """One that has been removed meanwhile stays so."""
    with ledger.change():
        ledger.select(
            "UPDATE schedules SET body = ? WHERE id = ?", msgspec.json.encode(schedule).decode(), schedule.id
        )


def remove(ledger: Ledger, schedule: Schedule) -> None:
    with ledger.change():
        ledger.select("DELETE FROM schedules WHERE id = ?", schedule.id)
