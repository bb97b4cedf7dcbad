"""Which host a run must be on, and which runs Temporal has yet to hear of."""

import time
from typing import TYPE_CHECKING, NamedTuple

from retinue.core.runs.run import Run
from retinue.ledger.claims import Claim
from retinue.ledger.reader import LedgerReader

if TYPE_CHECKING:
    from retinue.ledger.writer import Ledger

_TO_PLACE = "queued = 1 AND state IN ('queued', 'running')"
_SAME_WORKTREE = "worktree != 'null' AND worktree = (SELECT worktree FROM runs WHERE id = ?)"


class RunPlacement(NamedTuple):
    provider: str
    host: str | None
    holder: str | None
    due: float


def first_host(ledger: LedgerReader, run: Run, worktree: str) -> str | None:
    """Within a change. Only a run in a repository that others can fetch may be anywhere."""
    if not run.is_remote:
        return ledger.host
    kin = ledger.select("SELECT host FROM runs WHERE worktree != 'null' AND worktree = ? LIMIT 1", worktree)
    return kin[0][0] if kin else None


def pin(ledger: "Ledger", run: str) -> None:
    """Within its owner's change. It holds for all runs that share the worktree."""
    if ledger.address:
        ledger.select(f"UPDATE runs SET host = ? WHERE host IS NULL AND {_SAME_WORKTREE}", ledger.host, run)


def unpin(ledger: "Ledger", claim: Claim) -> None:
    with ledger.change():
        ledger.claims.require(claim)
        ledger.select(f"UPDATE runs SET host = NULL WHERE {_SAME_WORKTREE}", claim.run)


def has_session(ledger: LedgerReader, run: str) -> bool:
    """Whether a provider keeps one for a conversation in its worktree."""
    query = f"SELECT 1 FROM bindings JOIN runs USING (conversation) WHERE {_SAME_WORKTREE} LIMIT 1"
    return bool(ledger.select(query, run))


def placement_of(ledger: LedgerReader, run: str) -> RunPlacement | None:
    """None unless it needs an executor."""
    rows = ledger.select(f"SELECT provider, host, holder, due FROM runs WHERE id = ? AND {_TO_PLACE}", run)
    return RunPlacement(*rows[0]) if rows else None


def take_reminders(ledger: "Ledger", limit: int, again_at: float) -> list[str]:
    """The runs to tell Temporal of, oldest first. Unless put off, they come up `again_at` that time."""
    query = f"SELECT id FROM runs WHERE {_TO_PLACE} AND reminder <= ? ORDER BY reminder, position LIMIT ?"
    if not ledger.select(query, time.time(), 1):
        return []
    with ledger.change():
        if runs := [row[0] for row in ledger.select(query, time.time(), limit)]:
            ledger.select(f"UPDATE runs SET reminder = ? WHERE {_among(runs)}", again_at, *runs)
    return runs


def put_off_reminders(ledger: "Ledger", runs: list[str], taken_until: float, until: float) -> None:
    """But for those that have come back to the queue since they were taken."""
    with ledger.change():
        query = f"UPDATE runs SET reminder = ? WHERE reminder = ? AND {_among(runs)}"
        ledger.select(query, until, taken_until, *runs)


def _among(runs: list[str]) -> str:
    return f"id IN ({', '.join('?' * len(runs))})"
