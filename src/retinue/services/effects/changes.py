"""Tracking what a provider's own calls do to files, so that `undo` can revert it."""

import os
from contextlib import suppress

from retinue.core.digests import digest
from retinue.core.permissions.effects import Capability, Effect, FileChange
from retinue.core.runs.events import FileChanged
from retinue.services.context.journal import Journal
from retinue.system.files import current_digest
from retinue.tools.limits import FILE_BYTES


class ChangeTracker:
    """Compares the files that a provider's call may write, before and after the call."""

    def __init__(self, journal: Journal) -> None:
        self._app = journal.app
        self._root = journal.root
        self._run = journal.run.id
        self._originals: dict[str, dict[str, bytes | None]] = {}

    def before(self, call: str, effect: Effect) -> None:
        """Remember the content of the files that the call is about to write."""
        for part in effect.parts or [effect]:
            if part.path and not os.path.isabs(part.path) and part.capabilities == (Capability.WRITE,):
                file = self._root / part.path
                with suppress(OSError):
                    if not file.exists():
                        self._originals.setdefault(call, {})[part.path] = None
                    elif file.is_file() and file.stat().st_size <= FILE_BYTES:
                        self._originals.setdefault(call, {})[part.path] = file.read_bytes()

    def after(self, call: str) -> list[FileChanged]:
        """Return an event for each of those files that changed, and store its earlier content."""
        changes = []
        for path, original in self._originals.pop(call, {}).items():
            before = None if original is None else digest(original)
            with suppress(OSError):
                after = current_digest(self._root / path)
                if after != before:
                    changes.append(FileChanged(FileChange(path, before, after or ""), self._keep(original)))
        return changes

    def _keep(self, original: bytes | None) -> str | None:
        if original is None:
            return None
        return self._app.ledger.store_artifact(self._app.secrets.hide_in_file(original), self._run)
