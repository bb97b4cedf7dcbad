"""The only code that deletes runs."""

from contextlib import suppress
from datetime import datetime

from retinue.ledger.reader import Reader
from retinue.ledger.writer import Ledger

_ENDED = "('completed', 'failed', 'cancelled')"
_MEMBERS = "SELECT id FROM runs WHERE root IN (SELECT id FROM runs WHERE conversation = ? AND parent IS NULL)"


def finished_conversations(ledger: Reader, workspace: str | None, before: datetime) -> list[str]:
    """Those of no child, in which every run had ended by then. A later run needs the earlier ones."""
    rows = ledger.select(
        "SELECT conversation, MIN(workspace) FROM runs WHERE parent IS NULL GROUP BY conversation"
        f" HAVING MAX(updated) <= ? AND MIN(CASE WHEN state IN {_ENDED} THEN 1 ELSE 0 END) = 1",
        before.isoformat(timespec="milliseconds"),
    )
    return [conversation for conversation, home in rows if workspace in (None, home)]


def members(ledger: Reader, conversation: str) -> list[str]:
    """Its runs, and all below them."""
    return [row[0] for row in ledger.select(_MEMBERS, conversation)]


def delete(ledger: Ledger, conversation: str) -> bool:
    """False if somebody has continued it meanwhile."""
    with ledger.change(durable=False):
        if ledger.select(
            f"SELECT 1 FROM runs WHERE id IN ({_MEMBERS}) AND state NOT IN {_ENDED}", conversation
        ):
            return False
        runs = members(ledger, conversation)
        ledger.select(
            "DELETE FROM bindings WHERE conversation IN"
            f" (SELECT conversation FROM runs WHERE id IN ({_MEMBERS}))",
            conversation,
        )
        for table in ("events", "approvals", "artifacts"):
            ledger.select(f"DELETE FROM {table} WHERE run IN ({_MEMBERS})", conversation)
        ledger.select(f"DELETE FROM runs WHERE id IN ({_MEMBERS})", conversation)
    for run in runs:
        with suppress(OSError):
            ledger.lock_path(run).unlink()
    return True


def delete_unused(ledger: Ledger) -> int:
    """Mandates and artifacts that no run has. Returns the number of artifacts."""
    with ledger.change():
        ledger.select("DELETE FROM mandates WHERE digest NOT IN (SELECT mandate FROM runs)")
    count = 0
    for path in ledger.artifact_files():
        if not ledger.select("SELECT 1 FROM artifacts WHERE digest = ?", path.name):
            # Under the write lock, or it could go just as another run comes to use it.
            with ledger.change(durable=False):
                if not ledger.select("SELECT 1 FROM artifacts WHERE digest = ?", path.name):
                    path.unlink(missing_ok=True)
                    count += 1
    return count
