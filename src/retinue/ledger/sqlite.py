"""The ledger's database on SQLite."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from retinue.core.errors import StorageError
from retinue.core.limits import LEDGER_BUSY_SECONDS
from retinue.ledger.database import ADVANCE, DAMAGED_HINT, RESTORE_HINT, Migrations, require_known_format
from retinue.ledger.locality import enter_host
from retinue.ledger.migrations import MIGRATIONS
from retinue.system.locks import Lock

LEDGER_FILE = "ledger.db"
# This makes a ledger read-only, even for processes that have it open, since every commit advances the cursor.
SEAL = "CREATE TRIGGER IF NOT EXISTS sealed BEFORE UPDATE ON changes BEGIN SELECT RAISE(ABORT, 'sealed'); END"
# A backup refuses writes too, so that no run executes from one that was copied into place by hand.
SEAL_BACKUP = SEAL.replace("'sealed'", "'backup'")
RESTORING = "ledger.restoring"
"""A link that exists while a restore exchanges the ledger's files. It leads to where the old ones go."""
OLDEST_SQLITE = (3, 35)
"""The first version that has RETURNING."""
WAL_BYTES = 4 * 1024 * 1024
"""The size of the write-ahead log beyond which it is checkpointed."""


class SQLite:
    """A `Database` in a SQLite file. If a restore replaces the file, it goes on with the new one."""

    def __init__(self, path: Path, address: str, *, is_live: bool = False) -> None:
        """A database that `is_live` may be open in other processes."""
        self._path = path
        self._address = address
        self._durable: bool | None = None
        self._settings = ["PRAGMA wal_autocheckpoint = 0", f"PRAGMA journal_size_limit = {WAL_BYTES}"]
        self._former: list[sqlite3.Connection] = []
        """The connections to files that were replaced. Another thread may still be reading from one."""
        with storage_errors(path):
            self._host_lock = enter_host(path.with_suffix(".host")) if is_live else Lock(-1)
        try:
            self._connection, self._file = self._connect()
        except BaseException:
            self._host_lock.release()
            raise

    @classmethod
    def for_writing(cls, path: Path, migrations: Migrations = MIGRATIONS) -> "SQLite":
        """Open the file for writing, creating or migrating it as needed."""
        require_recent_sqlite()
        with storage_errors(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                with _between_restores(path), suppress(FileExistsError):
                    # SQLite gives its side files the mode of this one.
                    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        database = cls(path, path.as_uri(), is_live=True)
        if database._format(migrations) < len(migrations):
            database._migrate_with_lock(migrations)
        database._set("PRAGMA foreign_keys = ON")
        database._set("PRAGMA fullfsync = ON")
        return database

    @classmethod
    def for_reading(cls, path: Path, migrations: Migrations = MIGRATIONS) -> "SQLite | None":
        """Open the file for reading, or return None if nothing has been recorded yet.

        This writes only to migrate an older format.
        """
        with storage_errors(path):
            if not (path.exists() or path.with_name(RESTORING).is_symlink()):
                return None
        mode = _reading_mode(path)
        is_live = mode == "mode=rw" and os.access(path.with_suffix(".host"), os.W_OK)
        database = cls(path, f"{path.as_uri()}?{mode}", is_live=is_live)
        found = database._format(migrations)
        if found < len(migrations):
            database.close()
            return cls.for_writing(path, migrations) if found else None
        database._set("PRAGMA query_only = ON")
        return database

    def execute(self, statement: str, *values: object) -> list[Any]:
        try:
            if not self._connection.in_transaction and self._is_replaced():
                self._reconnect()
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise _explain(error, self._path) from error

    @contextmanager
    def transaction(
        self, *, durable: bool = True, waits: bool = True, exclusive: bool = True
    ) -> Iterator[None]:
        """Begin a write transaction.

        Every commit survives a crash of its process. A durable one, and all before it, survives a power cut.
        """
        may_checkpoint = True
        while True:
            if durable != self._durable:
                self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            if waits:
                self.execute("BEGIN IMMEDIATE")
            else:
                self._begin_at_once()
            if self._is_replaced():
                self._roll_back()  # What it waited for was a restore.
            elif may_checkpoint and self._has_long_log():
                self._checkpoint_and_roll_back()
                may_checkpoint = False
            else:
                break
        try:
            yield
        finally:
            self._roll_back()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.execute("BEGIN")
        try:
            yield
        finally:
            self._roll_back()

    def commit(self, runs: Collection[str]) -> int:
        position: int = self.execute(ADVANCE)[0][0]
        self.execute("COMMIT")
        return position

    def problems(self) -> list[str]:
        broken = [row[0] for row in self.execute("PRAGMA integrity_check") if row[0] != "ok"]
        return broken or [
            f"a row of {row[0]} lacks its {row[2]}." for row in self.execute("PRAGMA foreign_key_check")
        ]

    def close(self) -> None:
        for connection in (*self._former, self._connection):
            connection.close()
        self._host_lock.release()

    def _has_long_log(self) -> bool:
        try:
            return os.stat(f"{self._path}-wal").st_size > WAL_BYTES
        except OSError:
            return False

    def _checkpoint_and_roll_back(self) -> None:
        """Checkpoint while this connection holds the write lock. The next transaction then restarts the log.

        SQLite's own checkpoints do not hold it. Before 3.51.3, one that overlaps a commit can corrupt the
        file: https://sqlite.org/wal.html#walresetbug
        """
        try:
            with storage_errors(self._path), closing(self._connect()[0]) as other:
                other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        finally:
            self._roll_back()

    def _connect(self) -> tuple[sqlite3.Connection, int]:
        """Return a new connection, and the inode of its file."""
        with storage_errors(self._path), _between_restores(self._path):
            file = self._path.stat().st_ino
            connection = sqlite3.connect(
                self._address, LEDGER_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            try:
                # The first read opens the side files, which must be those of the same database.
                for statement in ("PRAGMA user_version", *self._settings):
                    connection.execute(statement).fetchall()
            except BaseException:
                connection.close()
                raise
        connection.row_factory = sqlite3.Row
        return connection, file

    def _is_replaced(self) -> bool:
        try:
            return os.stat(self._path).st_ino != self._file
        except OSError:
            return True

    def _reconnect(self) -> None:
        former = self._connection
        self._connection, self._file = self._connect()
        self._former.append(former)
        self._connection.execute("PRAGMA synchronous = FULL")
        self._durable = None

    def _set(self, pragma: str) -> None:
        self.execute(pragma)
        self._settings.append(pragma)

    def _roll_back(self) -> None:
        if self._connection.in_transaction:
            self.execute("ROLLBACK")

    def _begin_at_once(self) -> None:
        self.execute("PRAGMA busy_timeout = 0")
        try:
            self.execute("BEGIN IMMEDIATE")
        finally:
            self.execute(f"PRAGMA busy_timeout = {LEDGER_BUSY_SECONDS * 1000:.0f}")

    def _format(self, migrations: Migrations) -> int:
        found: int = self.execute("PRAGMA user_version")[0][0]
        if found > len(migrations):
            self.close()
        require_known_format(self._path, found, migrations)
        return found

    def _migrate_with_lock(self, migrations: Migrations) -> None:
        # Switching to WAL does not wait for other connections, so first openers take turns.
        with storage_errors(self._path):
            lock = Lock.acquire(self._path.with_suffix(".lock"), LEDGER_BUSY_SECONDS)
        if lock is None:
            raise StorageError("ledger_busy", f"Another process is migrating {self._path}.", "Try again.")
        try:
            self.execute("PRAGMA journal_mode = WAL")
            found = self._format(migrations)
            if 0 < found < len(migrations):
                self._back_up(self._path.with_suffix(f".format-{found}.db"))
            with self.transaction():
                for migration in migrations[self._format(migrations) :]:
                    for step in migration:
                        if callable(step):
                            step(self)
                        else:
                            self.execute(step)
                self.execute(f"PRAGMA user_version = {len(migrations)}")
                self.execute("COMMIT")
        finally:
            lock.release()

    def _back_up(self, backup: Path) -> None:
        """Copy the database atomically before a migration. If this fails, nothing is migrated."""
        draft = backup.with_suffix(".draft")
        with storage_errors(backup):
            os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
            with closing(sqlite3.connect(draft)) as copy:
                self._connection.backup(copy)
            draft.replace(backup)


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        message = f"This Python has SQLite {found}, and the ledger needs {needed} or newer."
        hint = "Install Retinue with another Python, as `uv tool install --managed-python` does."
        raise StorageError("ledger_unavailable", message, hint)


@contextmanager
def folder_lock(folder: Path, mode: int) -> Iterator[None]:
    """Lock the ledger's folder: shared to open the ledger, and exclusive to exchange its files."""
    descriptor = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + LEDGER_BUSY_SECONDS
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise StorageError("ledger_busy", f"Another program keeps {folder} locked.", "Try again.")
            time.sleep(0.005)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # Another thread may have forked meanwhile.
        os.close(descriptor)


@contextmanager
def _between_restores(path: Path) -> Iterator[None]:
    with folder_lock(path.parent, fcntl.LOCK_SH):
        if path.with_name(RESTORING).is_symlink():
            hint = "Run `retinue ledger restore FOLDER` again."
            raise StorageError("ledger_damaged", f"A restore of {path} was cut off.", hint)
        yield


def _reading_mode(path: Path) -> str:
    # Only a connection that may write removes the WAL's side files when it closes.
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return "mode=rw"
    return "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Turn the block's file and SQLite errors into a `StorageError` about `path`."""
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        raise _explain(error, path) from error


def _explain(error: OSError | sqlite3.DatabaseError, path: Path) -> StorageError:
    kind = getattr(error, "sqlite_errorname", "")
    cause = getattr(error, "strerror", None) or str(error)
    if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return StorageError("ledger_damaged", f"{path} is damaged: {cause}.", DAMAGED_HINT)
    if cause.startswith("Could not decode to UTF-8"):
        return StorageError("ledger_damaged", f"{path} is damaged: a text in it is not UTF-8.", DAMAGED_HINT)
    if isinstance(error, FileNotFoundError) and path.name == LEDGER_FILE:
        return StorageError("ledger_unavailable", f"{path} is gone.", RESTORE_HINT)
    if cause == "backup":
        hint = "Put it in place with `retinue ledger restore FOLDER`, which keeps runs from being repeated."
        return StorageError("ledger_moved", f"{path} is a backup, and is read-only.", hint)
    if cause == "sealed":
        hint = 'Put `ledger = "postgresql://..."` at the top of your config.toml, and start workers again.'
        return StorageError("ledger_moved", f"{path} has been copied to PostgreSQL, and is read-only.", hint)
    if kind.startswith("SQLITE_BUSY"):
        return StorageError("ledger_busy", f"Another program keeps {path} locked.", "Close it and try again.")
    hint = "Check that its disk has room and its folder is writable. RETINUE_HOME names another folder."
    return StorageError("ledger_unavailable", f"Cannot use {path}: {cause}.", hint)
