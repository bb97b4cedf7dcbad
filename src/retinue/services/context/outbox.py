"""Committed events that wait for extensions' hooks. A command only leaves a note, so no hook delays it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from retinue.system.files import write_atomically
from retinue.system.folders import Folders
from retinue.system.locks import Lock

HOOK_VARIABLE = "RETINUE_EXTENSION_HOOK"


class Outbox:
    """A folder of notes, each of which lists the events of one commit."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._notes = folders.extensions / "outbox"

    def subscribe(self, types: Collection[str]) -> None:
        """Record which types of event the installed hooks want."""
        if types:
            self._notes.mkdir(exist_ok=True)
            write_atomically(self._folders.hooked_events, "\n".join(sorted(types)).encode())
        else:
            self._folders.hooked_events.unlink(missing_ok=True)

    def post(self, environ: Mapping[str, str], position: int, events: Sequence[tuple[str, int, str]]) -> None:
        """Leave a note of the wanted events, and start the process that calls hooks if none is running.

        Each event is its run, number and type. Events that a hook causes are left out, to prevent a loop.
        """
        wanted = self._folders.hooked_events.read_text().split()
        chosen = [(run, seq) for run, seq, event_type in events if event_type in wanted]
        if HOOK_VARIABLE in environ or not chosen:
            return
        draft = self._notes / f".{position}"
        draft.write_bytes(msgspec.json.encode(chosen))
        draft.replace(self._notes / f"{position:020}")
        if lock := self.lock():
            from retinue.system.detached import spawn_with_lock

            spawn_with_lock(lock, self._folders.anchored(environ), "retinue.services.admin.extensions.hooks")

    def notes(self) -> list[Path]:
        """Return the waiting notes in the order of their commits."""
        return sorted(self._notes.glob("[0-9]*"))

    def take(self, note: Path) -> list[tuple[str, int]]:
        """Read a note and delete it before any hook is called, so that no hook gets an event twice."""
        content = note.read_bytes()
        note.unlink()
        with suppress(ValueError):  # a power cut may have emptied it
            return msgspec.json.decode(content, type=list[tuple[str, int]])
        return []

    def lock(self) -> Lock | None:
        """Try to take the lock whose holder alone calls hooks."""
        return Lock.acquire(self._folders.extensions / "outbox.lock", 0)
