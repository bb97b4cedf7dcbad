"""What a snapshot holds, and its file. Each life of a server has one, so a new life displaces nothing."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.errors import StorageError
from retinue.services.context.app import AppContext
from retinue.services.team.recovery import limits
from retinue.system.files import write_atomically
from retinue.system.tmux.windows import Window

VERSION = 1


class Occupant(Struct, frozen=True):
    id: str
    name: str
    provider: str | None
    conversation: str | None
    """Its id in the ledger, which alone holds the provider's session."""


class Relaunch(Struct, frozen=True):
    command: tuple[str, ...]
    folder: str


class Shrink(Struct, frozen=True):
    since: datetime
    lost: list[str]


class LayoutSnapshot(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    server: str
    incarnation: str
    taken: datetime
    windows: list[Window]
    members: dict[str, Occupant]
    """By pane, as are the relaunches."""
    relaunches: dict[str, Relaunch]
    shrink: Shrink | None = None
    """What the server has lost of this, when last seen."""

    @property
    def id(self) -> str:
        return digest(ascii((self.server, self.incarnation)).encode())[:16]


def folder_of(app: AppContext) -> Path:
    return app.folders.state / "snapshots"


def path_of(app: AppContext, snapshot: LayoutSnapshot) -> Path:
    return folder_of(app) / f"{snapshot.id}.json"


def paths(app: AppContext) -> Iterator[Path]:
    return folder_of(app).glob("*.json")


def read(path: Path) -> LayoutSnapshot:
    try:
        with path.open("rb") as file:
            fields = json.loads(file.read(limits.SNAPSHOT_BYTES))
        if isinstance(fields, dict) and (version := fields.get("version", VERSION)) != VERSION:
            message = f"The snapshot {path} has format {version}, and this Retinue reads format {VERSION}."
            raise StorageError("snapshot_format", message, "Use the Retinue that wrote it, or remove it.")
        return msgspec.convert(fields, LayoutSnapshot)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        message = f"The snapshot {path} cannot be read: {getattr(error, 'strerror', error)}."
        raise StorageError("snapshot_damaged", message, "Remove it, and use `retinue team resume`.") from None


def write(app: AppContext, snapshot: LayoutSnapshot) -> None:
    """With the lock held. msgspec would refuse a folder whose name is not UTF-8."""
    content = json.dumps(msgspec.to_builtins(snapshot)).encode()
    if len(content) > limits.SNAPSHOT_BYTES:
        message = f"A snapshot of {snapshot.server} would exceed {limits.SNAPSHOT_BYTES:,} bytes."
        raise StorageError("snapshot_too_large", message, "Close some windows.")
    write_atomically(own := path_of(app, snapshot), content, writer="snapshot", new_mode=0o600)
    others = sorted(set(paths(app)) - {own}, key=lambda path: path.stat().st_mtime, reverse=True)
    for path in others[limits.SNAPSHOTS - 1 :]:
        path.unlink()
