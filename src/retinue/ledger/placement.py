"""Which host a run must execute on, and which runs Temporal has yet to be told of."""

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
    """Where and when a queued run can execute."""

    provider: str
    host: str | None
    """The host that the run is pinned to, if any."""
    holder: str | None
    """The host that has claimed the run, if any."""
    due: float


def initial_host(ledger: LedgerReader, run: Run, worktree: str) -> str | None:
    """Return the host that a new run is pinned to, if any. Call this within a change.

    Only a run in a repository that other hosts can fetch may be unpinned.
    """
    if not run.is_remote:
        return ledger.host
    related = ledger.execute(
        "SELECT host FROM runs WHERE worktree != 'null' AND worktree = ? LIMIT 1", worktree
    )
    return related[0][0] if related else None


def pin(ledger: "Ledger", run: str) -> None:
    """Pin a run, and all that share its worktree, to this host. Call this within its owner's change."""
    if ledger.address:
        ledger.execute(f"UPDATE runs SET host = ? WHERE host IS NULL AND {_SAME_WORKTREE}", ledger.host, run)


def unpin(ledger: "Ledger", claim: Claim) -> None:
    """Let any host take the claimed run, and all that share its worktree."""
    with ledger.change():
        ledger.claims.require(claim)
        ledger.execute(f"UPDATE runs SET host = NULL WHERE {_SAME_WORKTREE}", claim.run)


def has_session(ledger: LedgerReader, run: str) -> bool:
    """Return whether a provider has a session for a conversation in the run's worktree."""
    query = f"SELECT 1 FROM bindings JOIN runs USING (conversation) WHERE {_SAME_WORKTREE} LIMIT 1"
    return bool(ledger.execute(query, run))


def placement_of(ledger: LedgerReader, run: str) -> RunPlacement | None:
    """Return a run's placement, or None unless it needs an executor."""
    rows = ledger.execute(f"SELECT provider, host, holder, due FROM runs WHERE id = ? AND {_TO_PLACE}", run)
    return RunPlacement(*rows[0]) if rows else None


def take_reminders(ledger: "Ledger", limit: int, again_at: float) -> list[str]:
    """Return the runs to tell Temporal of, oldest first.

    They are due again at `again_at` unless postponed.
    """
    query = f"SELECT id FROM runs WHERE {_TO_PLACE} AND reminder <= ? ORDER BY reminder, position LIMIT ?"
    if not ledger.execute(query, time.time(), 1):
        return []
    with ledger.change():
        if runs := [row[0] for row in ledger.execute(query, time.time(), limit)]:
            ledger.execute(f"UPDATE runs SET reminder = ? WHERE {_id_in(runs)}", again_at, *runs)
    return runs


def postpone_reminders(ledger: "Ledger", runs: list[str], taken_until: float, until: float) -> None:
    """Postpone the runs' next reminder, except for those that were requeued since they were taken."""
    with ledger.change():
        query = f"UPDATE runs SET reminder = ? WHERE reminder = ? AND {_id_in(runs)}"
        ledger.execute(query, until, taken_until, *runs)


def _id_in(runs: list[str]) -> str:
    return f"id IN ({', '.join('?' * len(runs))})"
