"""The interface between the ledger and a database. The SQL is portable, with `?` for each value."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

from retinue.core.errors import StorageError

Migrations: TypeAlias = "Sequence[Sequence[str | Callable[[Database], None]]]"
"""The steps of each format: SQL, or a function for what SQLite and PostgreSQL would spell differently."""
ADVANCE = "UPDATE changes SET position = position + 1 RETURNING position"
LONG_PAUSES = "SET LOCAL idle_in_transaction_session_timeout = '10min'"
"""Has PostgreSQL wait for a transaction whose process copies and checks files between its statements."""
RESTORE_HINT = "Restore it from a backup with `retinue ledger restore FOLDER`."
DAMAGED_HINT = f"{RESTORE_HINT} Or move it aside to start a new one."


class Database(Protocol):
    """A connection to SQLite or PostgreSQL."""

    def execute(self, statement: str, *values: object) -> list[Any]:
        """Run a statement and return its rows, which can be indexed by position or by name."""

    def transaction(
        self, *, durable: bool = True, waits: bool = True, exclusive: bool = True
    ) -> AbstractContextManager[None]:
        """Begin a write transaction, which is rolled back unless it ends with `commit`.

        Transactions that are not `exclusive` may overlap each other.
        """

    def frozen(self) -> AbstractContextManager[None]:
        """Return a context in which every read sees the same moment. It keeps no writer waiting."""

    def commit(self, runs: Collection[str]) -> int:
        """Advance the change cursor, commit and return the cursor. `runs` are the runs with new events."""

    def problems(self) -> list[str]:
        """Return the problems that the database's own integrity checks find."""
        ...

    def close(self) -> None: ...


def require_known_format(name: object, found: int, migrations: Migrations) -> None:
    """Refuse a ledger that a newer release of Retinue has migrated."""
    if found > len(migrations):
        raise StorageError(
            "ledger_too_new",
            f"{name} has format {found}, and this Retinue reads formats up to {len(migrations)}.",
            "Upgrade Retinue. The ledger has not been touched.",
        )
