"""Deleting old runs. No other code deletes any."""

from contextlib import suppress
from datetime import datetime

from retinue.ledger.reader import LedgerReader
from retinue.ledger.writer import Ledger
from retinue.system.locks import probe

BACKUP_LOCK = "backup"
"""The name of the lock that a backup or a restore holds."""
_ENDED = "('completed', 'failed', 'cancelled')"
# A person can continue a child, whose later runs need its earlier ones and its parent's worktree.
_RELATED = """WITH RECURSIVE related (conversation) AS (
    SELECT conversation FROM runs WHERE id = ?
    UNION SELECT child.conversation FROM related
        JOIN runs AS earlier ON earlier.conversation = related.conversation
        JOIN runs AS child ON child.parent = earlier.id
) SELECT conversation FROM related"""
_RUN_IDS = f"SELECT id FROM runs WHERE conversation IN ({_RELATED})"


def conversations(ledger: LedgerReader, workspace: str | None) -> list[str]:
    """Return the ids of the conversations that did not begin with a child run."""
    rows = ledger.execute("SELECT id, workspace FROM runs WHERE parent IS NULL AND id = conversation")
    return [conversation for conversation, its_workspace in rows if workspace in (None, its_workspace)]


def had_ended(ledger: LedgerReader, conversation: str, before: datetime) -> bool:
    """Return whether the conversation exists, and its runs and their descendants had all ended by then."""
    return ledger.has_run(conversation) and not ledger.execute(
        f"{_RUN_IDS} AND (state NOT IN {_ENDED} OR updated > ?) LIMIT 1",
        *(conversation, before.isoformat(timespec="milliseconds")),
    )


def run_ids(ledger: LedgerReader, conversation: str) -> list[str]:
    """Return the ids of a conversation's runs and of all their descendants."""
    return [row[0] for row in ledger.execute(_RUN_IDS, conversation)]


def delete(ledger: Ledger, conversation: str, before: datetime) -> bool:
    """Delete a conversation with its descendants. Return False if it has been continued meanwhile."""
    with ledger.change(durable=False):
        if not had_ended(ledger, conversation, before):
            return False
        runs = run_ids(ledger, conversation)
        ledger.execute(f"DELETE FROM bindings WHERE conversation IN ({_RELATED})", conversation)
        for table in ("events", "approvals", "artifacts"):
            ledger.execute(f"DELETE FROM {table} WHERE run IN ({_RUN_IDS})", conversation)
        positions = f"SELECT position FROM runs WHERE id IN ({_RUN_IDS})"
        ledger.execute(f"DELETE FROM texts WHERE position IN ({positions})", conversation)
        ledger.execute(f"DELETE FROM runs WHERE id IN ({_RUN_IDS})", conversation)
    for run in runs:
        with suppress(OSError):
            ledger.lock_path(run).unlink()
    return True


def delete_unused(ledger: Ledger) -> int:
    """Delete the specs and artifacts that no run refers to, and return the number of artifacts.

    While a backup or a restore is at work the artifacts stay, since it may need them.
    """
    with ledger.change():
        ledger.execute("DELETE FROM mandates WHERE digest NOT IN (SELECT mandate FROM runs)")
    count = 0
    for name in ledger.artifacts.names():
        if not ledger.execute("SELECT 1 FROM artifacts WHERE digest = ?", name):
            # Check again under the write lock, since another run may have begun to use it.
            with probe(ledger.lock_path(BACKUP_LOCK)) as is_free, ledger.change(durable=False):
                if is_free and not ledger.execute("SELECT 1 FROM artifacts WHERE digest = ?", name):
                    ledger.artifacts.delete(name)
                    count += 1
    return count
