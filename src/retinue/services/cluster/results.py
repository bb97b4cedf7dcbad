"""What a worker does with a run's files when the run ends or parks."""

import asyncio
from pathlib import Path

from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.limits import MIB
from retinue.core.runs.events import Noted, PatchStored
from retinue.core.runs.run import short
from retinue.ledger import placement
from retinue.services.context.checkout import Checkout
from retinue.services.context.journal import Journal

PATCH_BYTES = 64 * MIB
"""The size of a run's patch. Larger changes stay on the worker's branch."""


class CloneCheckout(Checkout):
    """A remote run's worktree, in a worker's bare clone of the repository."""

    def require_merged(self, *, delete_ignored: bool = False) -> None:
        if not self._run.state.ended:  # Once it has, its patch is in the ledger.
            raise RetinueError("unmerged", f"Run {short(self._run.id)} has yet to finish its work there.")

    def _find_repository(self) -> Path:
        assert self._run.url
        return self._app.clone_of(self._run.url)

    def _git_folder(self) -> str:
        return str(self._repository)

    def _users_checkout(self) -> Path:
        return self._repository  # It is bare, so it has no submodules.


async def store_changes(journal: Journal, checkout: Checkout) -> None:
    """Store a remote run's changes in the ledger, and unpin it if it has left nothing on this host."""
    if not checkout.exists:
        return
    ledger = journal.app.ledger
    try:
        if journal.stored.host is None:
            await asyncio.to_thread(checkout.remove)
        elif not await asyncio.to_thread(checkout.is_unchanged):
            _store(journal, await asyncio.to_thread(checkout.patch))
        else:
            _store(journal, b"")
            is_needed_for_recovery = any(intent.effect.change for intent in journal.intents.values())
            if not (is_needed_for_recovery or placement.has_session(ledger, journal.run.id)):
                await asyncio.to_thread(checkout.remove)
                placement.unpin(ledger, journal.claim)
    except (StorageError, ConflictError):
        raise
    except RetinueError as error:
        journal.record(Noted(f"Its changes stay on {ledger.host}, in {checkout.branch}. {error}"))


def _store(journal: Journal, patch: bytes) -> None:
    app = journal.app
    if len(patch) > PATCH_BYTES:
        raise RetinueError("too_large", f"Their patch is over {PATCH_BYTES:,} bytes.")
    artifact = app.ledger.store_artifact(app.secrets.hide_in_file(patch), journal.run.id)
    journal.record(PatchStored(artifact))
