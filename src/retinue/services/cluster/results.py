"""What a worker does with a run's files when the run ends or parks."""

import asyncio
from pathlib import Path

from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.runs.events import Noted, PatchStored
from retinue.core.runs.run import short
from retinue.ledger import placement
from retinue.services.cluster.limits import PATCH_BYTES
from retinue.services.context.journal import Journal
from retinue.services.context.worktrees import Checkout


class CloneCheckout(Checkout):
    """A remote run's worktree, in a worker's bare clone of the repository."""

    def require_merged(self) -> None:
        if not self._run.state.ended:  # Once it has, its patch is in the ledger.
            raise RetinueError("unmerged", f"Run {short(self._run.id)} has yet to finish its work there.")

    def _find_repository(self) -> Path:
        assert self._run.url
        return self._app.clone_of(self._run.url)

    def _git_folder(self) -> str:
        return str(self._repository)

    def _is_registered(self) -> bool:
        # Listing takes longer with each worktree that a worker has.
        return (self._repository / "worktrees" / self._folder.name).exists() and super()._is_registered()


async def hand_back(journal: Journal, checkout: Checkout) -> None:
    """Its changes go to the ledger. If it has left nothing on this host, it is free to move."""
    if not checkout.exists:
        return
    ledger = journal.app.ledger
    try:
        if journal.stored.host is None:
            await asyncio.to_thread(checkout.remove)
        elif not await asyncio.to_thread(checkout.is_as_it_began):
            _store(journal, await asyncio.to_thread(checkout.patch))
        else:
            _store(journal, b"")
            is_evidence = any(intent.effect.change for intent in journal.intents.values())
            if not (is_evidence or placement.has_session(ledger, journal.run.id)):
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
