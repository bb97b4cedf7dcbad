"""A working tree as it was last seen, with a copy of each file that git does not have.

It is a cache that the runs in one folder share, except while a call is open: it then holds the only copy of
what that call may replace.
"""

import os
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from retinue.core.digests import digest
from retinue.core.errors import StorageError
from retinue.core.permissions.secret_files import is_secret
from retinue.ledger.sqlite import storage_errors
from retinue.sandbox.files.protected import repository_of
from retinue.services.context.app import AppContext
from retinue.services.snapshots.sealing import Sealer
from retinue.system.locks import NestedLock

_FOLDER = "baselines"
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS header (id INTEGER PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS listings (folder BLOB PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS contents (path BLOB, blob BLOB, is_sealed INTEGER, body BLOB, UNIQUE (blob, path));
"""


class Omission(StrEnum):
    """Why a snapshot leaves something out."""

    IGNORED = "it is ignored"
    CACHE = "it is a cache"
    LARGE = "it is too large"
    SPECIAL = "it is not a regular file"
    UNREADABLE = "it cannot be read"
    LOST = "its earlier content is gone"
    UNCERTAIN = "it changed after the run's process had died"


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """One name in a folder."""

    changed: int
    """Its status change time in nanoseconds, negated if that was too recent to rely on."""
    inode: int
    mode: int
    size: int
    blob: bytes = b""
    """Git's id for the content of a file or a link."""
    in_git: bool = False
    omitted: Omission | None = None


class FolderListing(Struct, array_like=True, gc=False):
    """One folder's entries, with what shows whether they still hold. Zero never matches."""

    changed: int = 0
    inode: int = 0
    rules: int = 0
    """A checksum of the ignore files by which the entries were judged."""
    entries: dict[bytes, Entry] = field(default_factory=dict)


class OpenCall(Struct, frozen=True):
    """A call that may be changing files."""

    run: str
    call: str
    paths: tuple[bytes, ...] | None
    """The only files that it can change, or None if it can change any."""


class _Header(Struct):
    root: bytes
    generation: int = 0
    copied_bytes: int = 0
    index: tuple[int, int] = (0, 0)
    """The change time and size of git's index, when the entries were last checked against it."""
    open_calls: list[tuple[OpenCall, int]] = []
    """Each with the number of its run's latest event."""
    alive_at: float = 0.0
    key: str | None = None
    """The fingerprint of the key that its secret files are encrypted with."""
    secret_paths: set[bytes] = set()
    """The files that hold a secret under an ordinary name: its copies, and what its links lead to."""


_LISTING = msgspec.msgpack.Decoder(FolderListing)


class TreeBaseline:
    """Only the holder of the lock uses it. Changes last once they are committed."""

    def __init__(self, app: AppContext, root: Path) -> None:
        folder = app.folders.state / _FOLDER
        self.path = folder / f"{_name_for(root)}.db"
        self.header = _Header(os.fsencode(root), generation=-1)
        self.is_stale = False
        """Whether another process has used it since this one's last turn."""
        top = repository_of(root) or root
        # A run in a folder around this one can change its files too, unless they are Retinue's own.
        around = () if top.is_relative_to(app.folders.state.resolve()) else reversed(top.parents)
        *outer, own = (folder / f"{_name_for(each)}.lock" for each in (*around, top))
        self._lock = NestedLock(outer, own)
        self._sealer = Sealer(app)
        self._connection: sqlite3.Connection | None = None
        self._listings: dict[bytes, FolderListing] = {}
        self._is_loaded = False
        self._dirty: set[bytes] = set()
        self._superseded: list[tuple[bytes, bytes]] = []

    @property
    def is_locked(self) -> bool:
        return self._lock.is_held

    def lock(self, seconds: float = 0) -> bool:
        """Take the turn in this checkout, and return whether that worked in time."""
        with storage_errors(self.path):
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            if not self._lock.acquire(seconds):
                return False
        try:
            header = self._read_header()
        except BaseException:
            self.unlock()
            raise
        self.is_stale = self.header.generation not in (-1, header.generation)
        if header.generation != self.header.generation:
            self._listings, self._is_loaded = {}, False
        self.header = header
        return True

    async def wait_for_turn(self) -> None:
        """Wait until `lock` is sure to work."""
        with storage_errors(self.path):
            await self._lock.when_free()

    def unlock(self) -> None:
        """End the turn, dropping what was not committed."""
        if self._dirty or (self._connection and self._connection.in_transaction):
            self.close()
        self._lock.release()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self.header.generation = None, -1
        self._dirty, self._superseded = set(), []

    def load(self) -> dict[bytes, FolderListing]:
        """Return every listing, by its folder. The root's is empty, and any other ends in a slash."""
        if not self._is_loaded:
            rows = self._execute("SELECT folder, body FROM listings")
            self._listings = {folder: _LISTING.decode(body) for folder, body in rows} | self._listings
            self._is_loaded = True
        return self._listings

    def ignored_folders(self) -> list[bytes]:
        return [
            folder + name
            for folder, listing in self.load().items()
            for name, entry in listing.entries.items()
            if entry.omitted is Omission.IGNORED and stat.S_ISDIR(entry.mode)
        ]

    def listing(self, folder: bytes) -> FolderListing:
        if folder not in self._listings:
            rows = (
                [] if self._is_loaded else self._execute("SELECT body FROM listings WHERE folder = ?", folder)
            )
            self._listings[folder] = _LISTING.decode(rows[0][0]) if rows else FolderListing()
        return self._listings[folder]

    def mark_changed(self, folder: bytes) -> None:
        self._dirty.add(folder)

    def content(self, path: bytes, entry: Entry) -> bytes | None:
        query = "SELECT is_sealed, body FROM contents WHERE path = ? AND blob = ?"
        for is_sealed, body in self._execute(query, path, entry.blob):
            return self._sealer.unseal(body) if is_sealed else body
        return None

    def add_content(self, path: bytes, entry: Entry, content: bytes) -> None:
        if stat.S_ISLNK(entry.mode) and self.is_secret(path):
            target = os.path.realpath(os.path.join(self.header.root, path))
            self.header.secret_paths.add(os.path.relpath(target, self.header.root))
        twins = self._execute("SELECT path FROM contents WHERE blob = ? AND is_sealed", entry.blob)
        if content.strip() and any(self.is_secret(twin) for (twin,) in twins):
            self.header.secret_paths.add(path)
        is_sealed = self.is_secret(path) or self._sealer.is_needed(path, content)
        with storage_errors(self.path):
            body = self._sealer.seal(content) if is_sealed else content
        self._write("INSERT OR REPLACE INTO contents VALUES (?, ?, ?, ?)", path, entry.blob, is_sealed, body)
        self.header.copied_bytes += entry.size
        if is_sealed:
            self.header.key = self._sealer.fingerprint()

    def is_secret(self, path: bytes) -> bool:
        return path in self.header.secret_paths or is_secret(os.fsdecode(path))

    def drop_content(self, path: bytes, entry: Entry) -> None:
        """Delete a copy at the next commit. Until then it can be read."""
        self._superseded.append((path, entry.blob))
        self.header.copied_bytes -= entry.size

    def commit(self, open_calls: Sequence[tuple[OpenCall, int]]) -> None:
        """Save the changes. With an open call they are durable, since its effect comes next."""
        for path, blob in self._superseded:
            folder, slash, name = path.rpartition(b"/")
            entry = self.listing(folder + slash).entries.get(name)
            if not (entry and entry.blob):
                self.header.secret_paths.discard(path)
            if not entry or entry.blob != blob or entry.in_git:
                self._write("DELETE FROM contents WHERE path = ? AND blob = ?", path, blob)
        for folder in self._dirty:
            if (listing := self._listings[folder]) == FolderListing():
                self._write("DELETE FROM listings WHERE folder = ?", folder)
            else:
                self._write("REPLACE INTO listings VALUES (?, ?)", folder, msgspec.msgpack.encode(listing))
        header = self.header = replace(self.header, open_calls=list(open_calls), alive_at=time.time())
        header.generation += 1
        self._write("REPLACE INTO header VALUES (1, ?)", msgspec.msgpack.encode(header))
        self._execute("COMMIT")
        self._dirty, self._superseded = set(), []
        if open_calls:
            with storage_errors(self.path), open(f"{self.path}-wal", "rb") as log:
                os.fsync(log.fileno())

    def beat(self) -> None:
        """Record that the open calls' process is alive, unless a scan is under way."""
        if self._connection and not (self._connection.in_transaction or self._dirty):
            self.header.alive_at = time.time()
            with suppress(StorageError):
                self._execute("REPLACE INTO header VALUES (1, ?)", msgspec.msgpack.encode(self.header))

    def _read_header(self) -> _Header:
        if not self.path.exists():  # It is new, or was pruned.
            self.close()
        fresh = _Header(self.header.root, generation=time.time_ns())
        try:
            rows = self._execute("SELECT body FROM header")
            header = msgspec.msgpack.decode(rows[0][0], type=_Header) if rows else fresh
            if not header.key or header.key == self._sealer.fingerprint():
                return header
        except StorageError as error:
            if error.code != "ledger_damaged":
                raise
        self.close()
        _delete(self.path)
        return fresh

    def _write(self, statement: str, *values: object) -> None:
        if not (self._connection and self._connection.in_transaction):
            self._execute("BEGIN")
        self._execute(statement, *values)

    def _execute(self, statement: str, *values: object) -> list[tuple[bytes, ...]]:
        with storage_errors(self.path):
            if not self._connection:
                self._connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
                self._connection.executescript(f"PRAGMA synchronous = NORMAL; {_SCHEMA}")
            return self._connection.execute(statement, values).fetchall()


def prune_baselines(app: AppContext, before: datetime, *, everywhere: bool) -> None:
    """Delete the baselines whose folders are gone, or that no run has used since `before`."""
    for root in _roots(app.folders.state / _FOLDER):
        baseline, is_gone = TreeBaseline(app, root), not root.exists()
        with closing(baseline):
            if not (is_gone or everywhere or root == app.workspace.root) or not baseline.lock():
                continue
            header = baseline.header
            is_needed = any(app.reader.has_run(call.run) for call, _ in header.open_calls)
            if is_gone or not (is_needed or header.alive_at > before.timestamp()):
                baseline.close()
                _delete(baseline.path)
            if is_gone:
                baseline.path.with_suffix(".lock").unlink(missing_ok=True)
            baseline.unlock()


def _roots(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("*.db")):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            rows = database.execute("SELECT body FROM header").fetchall()
            database.close()
            for (body,) in rows:
                yield Path(os.fsdecode(msgspec.msgpack.decode(body, type=_Header).root))


def _name_for(folder: Path) -> str:
    return digest(os.fsencode(folder))[:16]


def _delete(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
