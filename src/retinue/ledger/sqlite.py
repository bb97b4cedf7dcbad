"""The ledger's database on SQLite."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from retinue.core.errors import StorageError
from retinue.core.limits import LEDGER_BUSY_SECONDS
from retinue.ledger.database import ADVANCE, Migrations, require_known_format
from retinue.ledger.migrations import MIGRATIONS
from retinue.system.locks import Lock

LEDGER_FILE = "ledger.db"
# This makes a ledger read-only, even for processes that have it open, since every commit advances the cursor.
SEAL = "CREATE TRIGGER IF NOT EXISTS sealed BEFORE UPDATE ON changes BEGIN SELECT RAISE(ABORT, 'sealed'); END"


class SQLite:
    """A `Database` in a SQLite file."""

    def __init__(self, path: Path, address: str) -> None:
        self._path = path
        self._durable: bool | None = None
        with storage_errors(path):
            self._connection = sqlite3.connect(
                address, LEDGER_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
        self._connection.row_factory = sqlite3.Row

    @classmethod
    def for_writing(cls, path: Path, migrations: Migrations = MIGRATIONS) -> "SQLite":
        """Open the file for writing, creating or migrating it as needed."""
        with storage_errors(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                # SQLite gives its side files the mode of this one.
                os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        database = cls(path, path.as_uri())
        if database._format(migrations) < len(migrations):
            database._migrate_with_lock(migrations)
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("PRAGMA fullfsync = ON")
        return database

    @classmethod
    def for_reading(cls, path: Path, migrations: Migrations = MIGRATIONS) -> "SQLite | None":
        """Open the file for reading, or return None if nothing has been recorded yet.

        This writes only to migrate an older format.
        """
        with storage_errors(path):
            if not path.exists():
                return None
        database = cls(path, f"{path.as_uri()}?{_reading_mode(path)}")
        found = database._format(migrations)
        if found < len(migrations):
            database.close()
            return cls.for_writing(path, migrations) if found else None
        database.execute("PRAGMA query_only = ON")
        return database

    def execute(self, statement: str, *values: object) -> list[Any]:
        try:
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
        if durable != self._durable:
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        if waits:
            self.execute("BEGIN IMMEDIATE")
        else:
            self._begin_at_once()
        try:
            yield
        finally:
            if self._connection.in_transaction:
                self.execute("ROLLBACK")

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
        self._connection.close()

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
        hint = "Restore it from a backup, or move it aside to start a new one."
        return StorageError("ledger_damaged", f"{path} is damaged: {cause}.", hint)
    if cause == "sealed":
        hint = 'Put `ledger = "postgresql://..."` at the top of your config.toml, and start workers again.'
        return StorageError("ledger_moved", f"{path} has been copied to PostgreSQL, and is read-only.", hint)
    if kind.startswith("SQLITE_BUSY"):
        return StorageError("ledger_busy", f"Another program keeps {path} locked.", "Close it and try again.")
    hint = "Check that its disk has room and its folder is writable. RETINUE_HOME names another folder."
    return StorageError("ledger_unavailable", f"Cannot use {path}: {cause}.", hint)
