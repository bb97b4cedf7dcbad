"""Snapshots and their files. Each incarnation of a server has its own, so a restart overwrites nothing."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.errors import StorageError
from retinue.core.limits import MIB
from retinue.services.context.app import AppContext
from retinue.system.files import write_atomically
from retinue.system.tmux.windows import Window

VERSION = 1
SNAPSHOTS = 20
"""How many snapshots are kept, one for each incarnation of a server. The oldest is deleted."""
SNAPSHOT_BYTES = 4 * MIB
"""The size of one snapshot. A larger one is not written."""


class Occupant(Struct, frozen=True):
    """The member that was in a pane."""

    id: str
    name: str
    provider: str | None
    conversation: str | None
    """The conversation's id in the ledger. Only the ledger holds the provider's session."""


class Relaunch(Struct, frozen=True):
    command: tuple[str, ...]
    folder: str


class Shrink(Struct, frozen=True):
    """The panes and programs that a server has lost, and since when."""

    since: datetime
    lost: list[str]


class LayoutSnapshot(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    server: str
    incarnation: str
    taken: datetime
    windows: list[Window]
    members: dict[str, Occupant]
    """The members, by pane."""
    relaunches: dict[str, Relaunch]
    """The commands to relaunch, by pane."""
    shrink: Shrink | None = None
    """What the server had lost of this snapshot when it was last seen."""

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
            fields = json.loads(file.read(SNAPSHOT_BYTES))
        version = fields.get("version", VERSION) if isinstance(fields, dict) else VERSION
        if version != VERSION:
            message = f"The snapshot {path} has format {version}, and this Retinue reads format {VERSION}."
            raise StorageError("snapshot_format", message, "Use the Retinue that wrote it, or remove it.")
        return msgspec.convert(fields, LayoutSnapshot)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        message = f"The snapshot {path} cannot be read: {getattr(error, 'strerror', error)}."
        raise StorageError("snapshot_damaged", message, "Remove it, and use `retinue team resume`.") from None


def write(app: AppContext, snapshot: LayoutSnapshot) -> None:
    """Write a snapshot, and delete the oldest ones past the limit. The capture lock must be held."""
    # msgspec's encoder would refuse a folder whose name is not UTF-8.
    content = json.dumps(msgspec.to_builtins(snapshot)).encode()
    if len(content) > SNAPSHOT_BYTES:
        message = f"A snapshot of {snapshot.server} would exceed {SNAPSHOT_BYTES:,} bytes."
        raise StorageError("snapshot_too_large", message, "Close some windows.")
    own = path_of(app, snapshot)
    write_atomically(own, content, writer="snapshot", new_mode=0o600)
    others = sorted(set(paths(app)) - {own}, key=lambda path: path.stat().st_mtime, reverse=True)
    for path in others[SNAPSHOTS - 1 :]:
        path.unlink()
