"""Storage for artifacts: files beside a SQLite ledger, or a table that every host can read."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from retinue.core.errors import StorageError
from retinue.ledger.database import RESTORE_HINT
from retinue.ledger.sqlite import storage_errors
from retinue.system.files import temporary_path, write_atomically

_SYNCED_ONE_BY_ONE = 200


class ArtifactFiles:
    """Stores each artifact as a file that is named by its digest."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def location(self, name: str) -> Path:
        """Return the artifact's path."""
        return self._folder / name[:2] / name

    def names(self) -> list[str]:
        return [path.name for path in self._folder.glob("*/[!.]*")]

    def read(self, name: str) -> bytes:
        path = self.location(name)
        with storage_errors(path):
            return path.read_bytes()

    def write(self, name: str, content: bytes) -> None:
        path = self.location(name)
        with storage_errors(path):
            if not path.exists():
                self._folder.mkdir(mode=0o700, exist_ok=True)
                write_atomically(path, content, new_mode=0o400)

    def write_all(self, contents: Mapping[str, bytes]) -> None:
        new = {name: content for name, content in contents.items() if not self.location(name).exists()}
        if len(new) <= _SYNCED_ONE_BY_ONE:
            for name, content in new.items():
                self.write(name, content)
            return
        # All are on the disk before any has its name, since a file that has one counts as whole.
        writer = os.urandom(8).hex()
        drafts = {name: temporary_path(self.location(name), writer + name) for name in new}
        with storage_errors(self._folder), ExitStack() as stack:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            for name, draft in drafts.items():
                draft.parent.mkdir(exist_ok=True)
                stack.callback(draft.unlink, missing_ok=True)
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o400), "wb") as file:
                    file.write(new[name])
            os.sync()
            for name, draft in drafts.items():
                draft.replace(self.location(name))
            os.sync()

    def delete(self, name: str) -> None:
        self.location(name).unlink(missing_ok=True)


class ArtifactTable:
    """Stores each artifact as a row of a shared ledger."""

    def __init__(self, select: Callable[..., list[Any]]) -> None:
        self._select = select

    def location(self, name: str) -> str:
        """Return how messages refer to the artifact."""
        return f"Artifact {name}"

    def names(self) -> list[str]:
        return [row[0] for row in self._select("SELECT digest FROM artifact_bodies")]

    def read(self, name: str) -> bytes:
        for (body,) in self._select("SELECT body FROM artifact_bodies WHERE digest = ?", name):
            return bytes(body)
        raise StorageError("artifact_damaged", f"{self.location(name)} is missing.", RESTORE_HINT)

    def write(self, name: str, content: bytes) -> None:
        if not self._select("SELECT 1 FROM artifact_bodies WHERE digest = ?", name):
            self._select("INSERT INTO artifact_bodies VALUES (?, ?) ON CONFLICT DO NOTHING", name, content)

    def write_all(self, contents: Mapping[str, bytes]) -> None:
        for name, content in contents.items():
            self.write(name, content)

    def delete(self, name: str) -> None:
        self._select("DELETE FROM artifact_bodies WHERE digest = ?", name)
