"""All that is particular to PostgreSQL.

Every commit is durable, since executors outlive this server's crash and act on what they have written.
"""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from retinue.core.errors import StorageError, UsageError
from retinue.core.limits import CONNECT_SECONDS, LEDGER_BUSY_SECONDS, STALLED_WRITER_SECONDS
from retinue.ledger.database import ADVANCE, Migrations, require_known_format
from retinue.ledger.migrations import MIGRATIONS

_WRITERS = int.from_bytes(b"retinue")
_ANNOUNCED_RUNS = 100
_DEFAULTS: dict[str, Any] = {
    "application_name": "retinue",
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": CONNECT_SECONDS,
    "keepalives_interval": CONNECT_SECONDS,
    "tcp_user_timeout": int(LEDGER_BUSY_SECONDS * 1000),
}
_SESSION = f"""SET search_path = retinue;
    SET lock_timeout = '{LEDGER_BUSY_SECONDS}s';
    SET idle_in_transaction_session_timeout = '{STALLED_WRITER_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'"""
# Text cannot hold a NUL here, so a noncharacter escapes it.
_ESCAPE = "\ufdd0"


class PostgreSQL:
    def __init__(self, address: str, migrations: Migrations = MIGRATIONS) -> None:
        self._address, self.name, self._migrations = address, public_name(address), migrations
        self._in_transaction = False
        self._lost_at: float | None = None
        with self._explained():
            self._connection = _connect(address)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def execute(self, statement: str, *values: object) -> list[Any]:
        """Outside a transaction it waits for a server that has gone away, and may then be repeated."""
        with self._explained():
            while True:
                try:
                    return self._execute(statement, values)
                except psycopg.Error:
                    if self._in_transaction or not self._connection.closed:
                        raise
                    self._reconnect()

    @contextmanager
    def transaction(self, *, durable: bool = True, waits: bool = True, alone: bool = True) -> Iterator[None]:
        with self._begun(waits=waits, alone=alone, then="SELECT version FROM format") as version:
            require_known_format(f"The ledger at {self.name}", version, self._migrations)
            yield

    def commit(self, runs: Collection[str]) -> int:
        """In one message, so that no network lies between taking the cursor's row and letting it go."""
        names = " ".join(runs) if len(runs) <= _ANNOUNCED_RUNS else "*"
        payload = f"position || {psycopg.sql.quote(f' {names}')}"
        announce = f"WITH moved AS ({ADVANCE}) SELECT position, pg_notify('retinue', {payload}) FROM moved"
        with self._explained("The write may have been recorded all the same."):
            return int(self._connection.execute(f"{announce}; COMMIT").fetchall()[0][0])

    def faults(self) -> list[str]:
        return []  # the server keeps the references whole

    def close(self) -> None:
        self._connection.close()

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        cursor = self._connection.execute(_numbered(statement), [*map(_escaped, values)] or None)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.rownumber is not None else []

    @contextmanager
    def _begun(self, *, waits: bool, alone: bool, then: str) -> Iterator[Any]:
        lock = f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_WRITERS})"
        haste = "" if waits else "SET LOCAL lock_timeout = 1;"
        try:
            found = self.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {haste} {lock}; {then}")[0][0]
            self._in_transaction = True
            yield found
        finally:
            self._in_transaction = False
            if self._connection.info.transaction_status is not TransactionStatus.IDLE:
                with suppress(psycopg.Error):
                    self._connection.execute("ROLLBACK")

    def _reconnect(self) -> None:
        """One outage is waited for once, however many statements meet it."""
        self._lost_at = lost_at = self._lost_at or time.monotonic()
        while True:
            try:
                self._connection, self._lost_at = _connect(self._address), None
                return
            except psycopg.OperationalError:
                if time.monotonic() > lost_at + LEDGER_BUSY_SECONDS:
                    raise
                time.sleep(0.2)

    def _format(self) -> int:
        is_there = self.execute(
            "SELECT 1 FROM pg_tables WHERE (schemaname, tablename) = ('retinue', 'format')"
        )
        found: int = self.execute("SELECT version FROM format")[0][0] if is_there else 0
        require_known_format(f"The ledger at {self.name}", found, self._migrations)
        return found

    def _migrate(self) -> None:
        if (encoding := self._connection.info.parameter_status("server_encoding")) != "UTF8":
            message = f"The database at {self.name} has the encoding {encoding}."
            raise StorageError("ledger_unavailable", message, "Create it with `ENCODING 'UTF8'`.")
        if self._format() == len(self._migrations):
            return
        schemas = "SELECT COUNT(*) FROM pg_namespace WHERE nspname = 'retinue'"
        with self._begun(waits=True, alone=True, then=schemas) as has_schema:
            if not has_schema:
                self.execute("CREATE SCHEMA retinue")
            if not (found := self._format()):
                self.execute("CREATE TABLE format AS SELECT 0 AS version")
            for step in (step for migration in self._migrations[found:] for step in migration):
                if callable(step):
                    step(self)
                else:
                    self.execute(re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', re.sub(r"\bBLOB\b", "BYTEA", step)))
            self.execute("UPDATE format SET version = ?", len(self._migrations))
            self.execute("COMMIT")

    @contextmanager
    def _explained(self, hint: str = "Check that it is up, and `ledger` in config.toml.") -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable as error:
            message = f"Another program keeps the ledger at {self.name} locked."
            raise StorageError("ledger_busy", message, "Try again.") from error
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
            message = f"Cannot use the ledger at {self.name}: {cause}."
            raise StorageError("ledger_unavailable", message, hint) from error


def announcements(address: str) -> Iterator[tuple[int, list[str] | None]]:
    """For ever: the cursor after each commit, with the runs that got events, or None where any may have."""
    while True:
        with suppress(psycopg.Error), _connect(address) as connection:
            connection.execute("LISTEN retinue")
            yield connection.execute("SELECT position FROM changes").fetchall()[0][0], None
            for notice in connection.notifies():
                if found := re.fullmatch(r"(\d+) (.*)", notice.payload):
                    yield int(found[1]), None if found[2] == "*" else found[2].split()
        time.sleep(0.5)


def public_name(address: str) -> str:
    parts = _parts(address)
    return f"{parts.get('host', 'localhost')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"


def _parts(address: str) -> dict[str, Any]:
    with suppress(psycopg.Error, ValueError):  # whose message would quote the password
        parts = conninfo_to_dict(address)
        host, port, database = (str(parts.get(name, "")) for name in ("host", "port", "dbname"))
        if "@" not in host + database and re.fullmatch("[0-9,]*", port):
            return parts
    hint = "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @, / or % in the password as %XX."
    raise UsageError("bad_settings", "The ledger's address cannot be read.", hint)


def _connect(address: str) -> psycopg.Connection[Any]:
    settings: dict[str, Any] = _DEFAULTS | _parts(address) | {"client_encoding": "UTF8"}
    connection = psycopg.connect(
        autocommit=True, cursor_factory=psycopg.RawCursor, row_factory=_row_maker, **settings
    )
    connection.execute(_SESSION)
    return connection


class _Row(list[Any]):
    names: dict[str, int]

    def keys(self) -> Collection[str]:
        return self.names

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.names.get(key, key))


def _row_maker(cursor: Any) -> Callable[[Sequence[Any]], _Row]:
    result = cursor.pgresult
    names = {result.fname(index).decode(): index for index in range(result.nfields if result else 0)}

    def make(values: Sequence[Any]) -> _Row:
        row = _Row(map(_unescaped, values))
        row.names = names
        return row

    return make


@lru_cache(256)
def _numbered(statement: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement)


def _escaped(value: object) -> object:
    if not isinstance(value, str):
        return value
    return str(value).replace(_ESCAPE, f"{_ESCAPE}1").replace("\0", f"{_ESCAPE}0")


def _unescaped(value: object) -> object:
    if not (isinstance(value, str) and _ESCAPE in value):
        return value
    return value.replace(f"{_ESCAPE}0", "\0").replace(f"{_ESCAPE}1", _ESCAPE)
