"""The ledger's database on PostgreSQL.

Every commit is durable, since executors survive a crash of the server and act on what they have written.
"""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from retinue.core.errors import StorageError, UsageError
from retinue.core.limits import CONNECT_SECONDS, LEDGER_BUSY_SECONDS, STALLED_WRITER_SECONDS
from retinue.ledger.database import ADVANCE, LONG_PAUSES, Migrations, require_known_format
from retinue.ledger.migrations import MIGRATIONS

_WRITERS = int.from_bytes(b"retinue")
_NOTIFIED_RUNS = 100
_DEFAULTS: dict[str, Any] = {
    "application_name": "retinue",
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": CONNECT_SECONDS,
    "keepalives_interval": CONNECT_SECONDS,
    "target_session_attrs": "read-write",  # Of several hosts, any may be a standby.
    "tcp_user_timeout": int(LEDGER_BUSY_SECONDS * 1000),
}
_SESSION = f"""SET search_path = retinue;
    SET lock_timeout = '{LEDGER_BUSY_SECONDS}s';
    SET idle_in_transaction_session_timeout = '{STALLED_WRITER_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'"""
# PostgreSQL's text cannot hold a NUL, so a noncharacter escapes it.
_ESCAPE = "\ufdd0"
_keep_sessions: set[str] = set()
"""The addresses that were found to give each connection a session of its own."""


class PostgreSQL:
    """A `Database` on a PostgreSQL server. Connecting migrates it to the current format."""

    def __init__(self, address: str, migrations: Migrations = MIGRATIONS) -> None:
        self._address = address
        self.name = public_name(address)
        self._migrations = migrations
        self._in_transaction = False
        self._lost_at: float | None = None
        with self._storage_errors():
            self._connection = _connect(address)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def execute(self, statement: str, *values: object) -> list[Any]:
        """Run a statement. Outside a transaction, wait for a lost server and then run it again."""
        with self._storage_errors():
            while True:
                try:
                    return self._execute(statement, values)
                except psycopg.Error:
                    if self._in_transaction or not self._connection.closed:
                        raise
                    self._reconnect()

    @contextmanager
    def transaction(
        self, *, durable: bool = True, waits: bool = True, exclusive: bool = True
    ) -> Iterator[None]:
        with self._begin(waits=waits, exclusive=exclusive, then="SELECT version FROM format") as version:
            require_known_format(f"The ledger at {self.name}", version, self._migrations)
            yield

    @contextmanager
    def frozen(self) -> Iterator[None]:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self._within(f"{begin}; {LONG_PAUSES}; SELECT version FROM format"):
            yield

    def commit(self, runs: Collection[str]) -> int:
        """Advance the cursor, notify listeners and commit.

        This is one message, so that the cursor's row is never locked during a network round trip.
        """
        names = " ".join(runs) if len(runs) <= _NOTIFIED_RUNS else "*"
        payload = f"position || {psycopg.sql.quote(f' {names}')}"
        notify = f"WITH moved AS ({ADVANCE}) SELECT position, pg_notify('retinue', {payload}) FROM moved"
        with self._storage_errors("The write may have been recorded all the same."):
            return int(self._connection.execute(f"{notify}; COMMIT").fetchall()[0][0])

    def problems(self) -> list[str]:
        return []  # The server enforces the foreign keys itself.

    def close(self) -> None:
        self._connection.close()

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        cursor = self._connection.execute(_numbered(statement), [*map(_escaped, values)] or None)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.rownumber is not None else []

    def _begin(self, *, waits: bool, exclusive: bool, then: str) -> AbstractContextManager[Any]:
        lock = f"SELECT pg_advisory_xact_lock{'' if exclusive else '_shared'}({_WRITERS})"
        no_wait = "" if waits else "SET LOCAL lock_timeout = 1;"
        return self._within(f"BEGIN ISOLATION LEVEL READ COMMITTED; {no_wait} {lock}; {then}")

    @contextmanager
    def _within(self, opening: str) -> Iterator[Any]:
        """Begin a transaction with these statements, and yield the value that the last one gives."""
        try:
            found = self.execute(opening)[0][0]
            self._in_transaction = True
            yield found
        finally:
            self._in_transaction = False
            if self._connection.info.transaction_status is not TransactionStatus.IDLE:
                with suppress(psycopg.Error):
                    self._connection.execute("ROLLBACK")

    def _reconnect(self) -> None:
        """Connect again. The time limit applies to the whole outage, however many statements meet it."""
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
        exists = self.execute("SELECT 1 FROM pg_tables WHERE (schemaname, tablename) = ('retinue', 'format')")
        found: int = self.execute("SELECT version FROM format")[0][0] if exists else 0
        require_known_format(f"The ledger at {self.name}", found, self._migrations)
        return found

    def _migrate(self) -> None:
        if (encoding := self._connection.info.parameter_status("server_encoding")) != "UTF8":
            message = f"The database at {self.name} has the encoding {encoding}."
            raise StorageError("ledger_unavailable", message, "Create it with `ENCODING 'UTF8'`.")
        if self._format() == len(self._migrations):
            return
        schemas = "SELECT COUNT(*) FROM pg_namespace WHERE nspname = 'retinue'"
        with self._begin(waits=True, exclusive=True, then=schemas) as has_schema:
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
    def _storage_errors(
        self, hint: str = "Check that it is up, and `ledger` in config.toml."
    ) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable as error:
            message = f"Another program keeps the ledger at {self.name} locked."
            raise StorageError("ledger_busy", message, "Try again.") from error
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
            message = f"Cannot use the ledger at {self.name}: {cause}."
            raise StorageError("ledger_unavailable", message, hint) from error


def notifications(address: str) -> Iterator[tuple[int, list[str] | None]]:
    """Yield the cursor after each commit, with the runs that got events, or None if any may have.

    It never ends, and reconnects when the connection is lost.
    """
    while True:
        with suppress(psycopg.Error), _connect(address) as connection:
            connection.execute("LISTEN retinue")
            yield connection.execute("SELECT position FROM changes").fetchall()[0][0], None
            for notice in connection.notifies():
                if found := re.fullmatch(r"(\d+) (.*)", notice.payload):
                    yield int(found[1]), None if found[2] == "*" else found[2].split()
        time.sleep(0.5)


def public_name(address: str) -> str:
    """Return an address without its login, for messages."""
    parts = _parts(address)
    return f"{parts.get('host', 'localhost')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"


def _parts(address: str) -> dict[str, Any]:
    with suppress(psycopg.Error, ValueError):  # Their messages would quote the password.
        parts = conninfo_to_dict(address)
        host, port, database = (str(parts.get(name, "")) for name in ("host", "port", "dbname"))
        if "@" not in host + database and re.fullmatch("[0-9,]*", port):
            return parts
    hint = "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @, / or % in the password as %XX."
    raise UsageError("bad_settings", "The ledger's address cannot be read.", hint)


def _connect(address: str) -> psycopg.Connection[Any]:
    connection = _open(address)
    try:
        if address not in _keep_sessions:
            _require_own_session(address, connection)
            _keep_sessions.add(address)
        connection.execute(_SESSION)
    except BaseException:
        connection.close()
        raise
    return connection


def _open(address: str) -> psycopg.Connection[Any]:
    settings: dict[str, Any] = _DEFAULTS | _parts(address) | {"client_encoding": "UTF8"}
    return psycopg.connect(
        autocommit=True, cursor_factory=psycopg.RawCursor, row_factory=_row_maker, **settings
    )


def _require_own_session(address: str, connection: psycopg.Connection[Any]) -> None:
    """Refuse a pooler that shares sessions among its clients, before anything is set in one."""

    def session_of(client: psycopg.Connection[Any]) -> int:
        return int(client.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])

    own = session_of(connection)
    if own == connection.info.backend_pid:  # A pooler makes up the one that it announces.
        return
    # A pool gives out either the session that came back last, or each in turn.
    with _open(address) as other:
        rounds = [[session_of(each) for each in (other, connection, connection)] for _ in range(3)]
    if all(theirs != own and ours == [own, own] for theirs, *ours in rounds):
        return
    message = f"The ledger at {public_name(address)} is behind a connection pooler in transaction mode."
    hint = "Retinue needs LISTEN and its own session. Connect directly, or through a pool in session mode."
    raise StorageError("ledger_unavailable", message, hint)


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
