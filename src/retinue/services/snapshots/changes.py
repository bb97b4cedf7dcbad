"""What one call changed, as the ledger keeps it: each path's two versions, whose content is artifacts."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec
from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.limits import LISTED_CHANGES
from retinue.core.permissions.effects import FileChange
from retinue.core.runs.events import Fact, FileChanged, SnapshotTaken
from retinue.services.context.app import AppContext
from retinue.services.snapshots import limits
from retinue.services.snapshots.baseline import Omission
from retinue.services.snapshots.sealing import Sealer
from retinue.tools.text import printable_name


class PathVersion(Struct, frozen=True, array_like=True):
    """A file, link or folder at one moment."""

    mode: int
    """Its type and permissions. Zero is a regular file whose permissions are not known."""
    digest: str = ""
    artifact: str | None = None
    """What holds its content, if anything does."""
    is_sealed: bool = False
    size: int = 0
    omitted: str | None = None
    """The name of the `Omission` for which it was left out."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return not self.mode or stat.S_ISREG(self.mode)


class PathChange(Struct, frozen=True, array_like=True):
    path: bytes
    """Relative to the folder that the run works in."""
    before: PathVersion | None
    after: PathVersion | None

    @property
    def versions(self) -> list[PathVersion]:
        return [version for version in (self.before, self.after) if version]

    @property
    def name(self) -> str:
        """The path as it is shown. A folder's ends in a slash."""
        slash = "/" if all(version.is_folder for version in self.versions) else ""
        return printable_name(os.fsdecode(self.path)) + slash

    @property
    def omission(self) -> Omission | None:
        return next((Omission[each.omitted] for each in self.versions if each.omitted), None)


class SnapshotWriter:
    """Stores one snapshot's content for a run, a batch at a time."""

    def __init__(self, app: AppContext, run: str) -> None:
        self._ledger = app.ledger
        self._sealer = Sealer(app)
        self._run = run
        self._batch: list[bytes] = []
        self._size = 0

    def version(self, path: bytes, mode: int, content: bytes, *, is_secret: bool) -> PathVersion:
        is_sealed, name = is_secret or self._sealer.is_needed(path, content), digest(content)
        self._batch.append(self._sealer.seal(content) if is_sealed else content)
        version = PathVersion(
            mode, name, digest(self._batch[-1]) if is_sealed else name, is_sealed, len(content)
        )
        self._size += len(content)
        if self._size > limits.BATCH_BYTES:
            self._flush()
        return version

    def finish(self, call: str, changes: Sequence[PathChange]) -> SnapshotTaken:
        """Store the list of changes, and return the event that refers to it."""
        self._batch.append(listed := msgspec.msgpack.encode(changes))
        self._flush()
        left_out = [change.name for change in changes if change.omission]
        files = sum(1 for _ in _of_files(changes))
        return SnapshotTaken(call, digest(listed), files, tuple(left_out[:LISTED_CHANGES]))

    def _flush(self) -> None:
        self._ledger.store_artifacts(self._batch, self._run)
        self._batch, self._size = [], 0


def file_events(call: str, changes: Iterable[PathChange]) -> Iterator[Fact]:
    """Yield an event for each of the first files that a call changed."""
    for change in islice(_of_files(changes), LISTED_CHANGES):
        before, after = (
            each if each and not each.is_folder else None for each in (change.before, change.after)
        )
        backup = before.artifact if before and not before.is_sealed else None
        # A secret file's own digest would let its content be guessed.
        digests = before.artifact if before else None, after.artifact or "" if after else ""
        yield FileChanged(FileChange(change.name, *digests), backup, call)


def changes_in(app: AppContext, snapshot: SnapshotTaken) -> list[PathChange]:
    return msgspec.msgpack.decode(app.reader.artifact(snapshot.artifact), type=list[PathChange])


def _of_files(changes: Iterable[PathChange]) -> Iterator[PathChange]:
    return (each for each in changes if not (each.omission or each.name.endswith("/")))
