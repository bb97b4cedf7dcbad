"""Committed events that wait for hooks. A command only leaves a note here, so no hook can hold it up."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from retinue.system.files import write_atomically
from retinue.system.folders import Folders
from retinue.system.locks import Lock

HOOK_VARIABLE = "RETINUE_EXTENSION_HOOK"


class Outbox:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._notes = folders.extensions / "outbox"

    def subscribe(self, types: Collection[str]) -> None:
        if types:
            self._notes.mkdir(exist_ok=True)
            write_atomically(self._folders.hooked_events, "\n".join(sorted(types)).encode())
        else:
            self._folders.hooked_events.unlink(missing_ok=True)

    def post(self, environ: Mapping[str, str], position: int, events: Sequence[tuple[str, int, str]]) -> None:
        """Each event is its run, number and type. What a hook causes is left out, or it might never end."""
        wanted = self._folders.hooked_events.read_text().split()
        if HOOK_VARIABLE in environ or not (chosen := [each[:2] for each in events if each[2] in wanted]):
            return
        draft = self._notes / f".{position}"
        draft.write_bytes(msgspec.json.encode(chosen))
        draft.replace(self._notes / f"{position:020}")
        if lock := self.lock():
            from retinue.system.detached import spawn_with_lock

            spawn_with_lock(lock, self._folders.anchored(environ), "retinue.services.admin.extensions.hooks")

    def notes(self) -> list[Path]:
        """In the order of their commits."""
        return sorted(self._notes.glob("[0-9]*"))

    def take(self, note: Path) -> list[tuple[str, int]]:
        """It is gone before any hook hears of it, so that none hears of it twice."""
        content = note.read_bytes()
        note.unlink()
        with suppress(ValueError):  # a power cut may have emptied it
            return msgspec.json.decode(content, type=list[tuple[str, int]])
        return []

    def lock(self) -> Lock | None:
        """Only its holder calls hooks."""
        return Lock.acquire(self._folders.extensions / "outbox.lock", 0)
