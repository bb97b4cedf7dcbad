"""Claims, which give one process the right to write to a run.

On one host, a file lock keeps other processes out. Across hosts, each new claim raises the run's epoch, and
the ledger refuses writes under an older one.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from retinue.core.errors import ConflictError, StorageError
from retinue.core.limits import CLAIM_SECONDS, OWNER_SECONDS
from retinue.core.runs.run import State, short
from retinue.ledger.sqlite import storage_errors
from retinue.system.locks import Lock

if TYPE_CHECKING:
    from retinue.core.runs.events import Fact
    from retinue.ledger.writer import Ledger

CLAIM_LOST = "claim_lost"


class Claim(Struct, frozen=True):
    """This process's ownership of a run. Leaving a `with` block releases it."""

    run: str
    epoch: int
    lock: Lock
    """The run's file lock. Releasing only the lock leaves the run to a process that has inherited it."""
    on_release: Callable[[], object]

    def release(self) -> None:
        try:
            if self.lock.descriptor >= 0:
                self.on_release()
        finally:
            self.lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class Claims:
    """Takes and checks the claims on one ledger's runs."""

    def __init__(self, ledger: "Ledger") -> None:
        self._ledger = ledger

    def take(self, run: str, *, inherited: Lock | None = None, under: Claim | None = None) -> Claim | None:
        """Claim a run, or return None if another executor owns it.

        A child is claimed `under` its parent's claim, which must still be valid.
        """
        if self._ledger.other_holder(run):
            if self._is_long_parked(run):
                return self.seize(run)
            time.sleep(CLAIM_SECONDS)
        return self._take(run, inherited or self.lock(run), "TRUE", under=under)

    def take_if_due(self, run: str, *, by_force: bool = False) -> Claim | None:
        """Claim a queued run that is due, without waiting for its lock.

        With `by_force`, take it and its whole tree from another host that holds it.
        """
        due = "(host = ? OR host IS NULL) AND state IN (?, ?) AND due <= ?"
        values = (self._ledger.host, State.QUEUED, State.RUNNING, time.time())
        return self._take(run, self.lock(run, patience=0), due, *values, by_force=by_force, durable=False)

    def seize(self, run: str) -> Claim | None:
        """Take a run and its whole tree from another host."""
        return self._take(run, self.lock(run), "TRUE", by_force=True)

    def require(self, claim: Claim) -> None:
        """Raise `ConflictError` if the claim has been lost. Before a write, call this within its change."""
        if not self._ledger.execute("SELECT 1 FROM runs WHERE id = ? AND epoch = ?", claim.run, claim.epoch):
            if self._ledger.restored_from(claim.run) or not self._ledger.has_run(claim.run):
                message = f"The ledger was restored from a backup, so run {short(claim.run)} was stopped."
                raise ConflictError(CLAIM_LOST, message, "See `retinue runs`.")
            raise ConflictError(CLAIM_LOST, f"Another process has taken over run {short(claim.run)}.")

    def mark_reconciled(self, claim: Claim, *facts: "Fact") -> None:
        """Append events to a run that was restored from a backup, and let it be executed again."""
        with self._ledger.change():
            self.require(claim)
            self._ledger.append(claim.run, *facts)
            self._ledger.execute("UPDATE runs SET restored = NULL WHERE id = ?", claim.run)

    def lock(self, run: str, patience: float = CLAIM_SECONDS) -> Lock | None:
        """Acquire a run's file lock, or return None if it stays taken for `patience` seconds."""
        path = self._ledger.lock_path(run)
        with storage_errors(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A reader's probe holds the lock for a moment, so one refusal proves nothing.
            return Lock.acquire(path, patience)

    def held(self, run: str, epoch: int, lock: Lock) -> Claim:
        """Return the claim for a lock and an epoch that this process has just taken."""

        def tell_other_hosts() -> None:
            if self._ledger.address:
                with suppress(StorageError):  # If this fails, they see what a crash would leave.
                    self._ledger.execute(
                        "UPDATE runs SET holder = NULL WHERE id = ? AND epoch = ?", run, epoch
                    )

        return Claim(run, epoch, lock, tell_other_hosts)

    def _is_long_parked(self, identifier: str) -> bool:
        """Return whether a cluster's run has been parked for long while a host still holds it.

        A worker releases a run as soon as it parks, so that host must have been cut off.
        """
        run = self._ledger.stored_run(identifier)
        is_parked = run.is_remote and run.queued and run.state is State.WAITING
        return is_parked and time.time() > run.updated.timestamp() + OWNER_SECONDS

    def _take(
        self,
        run: str,
        lock: Lock | None,
        condition: str,
        *values: object,
        under: Claim | None = None,
        by_force: bool = False,
        durable: bool = True,
    ) -> Claim | None:
        if lock is None:
            return None
        ledger, rows = self._ledger, []
        try:
            with ledger.change(durable=durable):
                if under:
                    self.require(under)
                if by_force or not ledger.other_holder(run):
                    query = f"UPDATE runs SET epoch = epoch + 1, holder = ? WHERE id = ? AND {condition}"
                    rows = ledger.execute(f"{query} RETURNING epoch", ledger.host or None, run, *values)
                if rows and by_force:
                    query = "UPDATE runs SET epoch = epoch + 1, holder = NULL WHERE root = ? AND holder != ?"
                    ledger.execute(query, run, ledger.host)
        except BaseException:
            lock.release()
            raise
        if not rows:
            lock.release()
            return None
        return self.held(run, rows[0][0], lock)
