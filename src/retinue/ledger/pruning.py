"""The only code that deletes runs."""

from contextlib import suppress
from datetime import datetime

from retinue.ledger.reader import LedgerReader
from retinue.ledger.writer import Ledger

_ENDED = "('completed', 'failed', 'cancelled')"
# A person can continue a child, whose later runs need its earlier ones and its parent's worktree.
_KIN = """WITH RECURSIVE kin (conversation) AS (
    SELECT conversation FROM runs WHERE id = ?
    UNION SELECT child.conversation FROM kin
        JOIN runs AS elder ON elder.conversation = kin.conversation
        JOIN runs AS child ON child.parent = elder.id
) SELECT conversation FROM kin"""
_MEMBERS = f"SELECT id FROM runs WHERE conversation IN ({_KIN})"


def conversations(ledger: LedgerReader, workspace: str | None) -> list[str]:
    """Those that no child began."""
    rows = ledger.select("SELECT id, workspace FROM runs WHERE parent IS NULL AND id = conversation")
    return [conversation for conversation, home in rows if workspace in (None, home)]


def had_ended(ledger: LedgerReader, conversation: str, before: datetime) -> bool:
    """Whether it is there, and all its members had ended by then."""
    return ledger.knows(conversation) and not ledger.select(
        f"{_MEMBERS} AND (state NOT IN {_ENDED} OR updated > ?) LIMIT 1",
        *(conversation, before.isoformat(timespec="milliseconds")),
    )


def members(ledger: LedgerReader, conversation: str) -> list[str]:
    """Its runs, and all below them."""
    return [row[0] for row in ledger.select(_MEMBERS, conversation)]


def delete(ledger: Ledger, conversation: str, before: datetime) -> bool:
    """False if somebody has continued it meanwhile."""
    with ledger.change(durable=False):
        if not had_ended(ledger, conversation, before):
            return False
        runs = members(ledger, conversation)
        ledger.select(f"DELETE FROM bindings WHERE conversation IN ({_KIN})", conversation)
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
    for name in ledger.artifacts.names():
        if not ledger.select("SELECT 1 FROM artifacts WHERE digest = ?", name):
            # Under the write lock, or it could go just as another run comes to use it.
            with ledger.change(durable=False):
                if not ledger.select("SELECT 1 FROM artifacts WHERE digest = ?", name):
                    ledger.artifacts.delete(name)
                    count += 1
    return count
