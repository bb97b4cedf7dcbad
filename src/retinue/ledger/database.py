"""What the ledger needs of a database. Its SQL is plain, with `?` for each value."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

from retinue.core.errors import StorageError

Migrations: TypeAlias = "Sequence[Sequence[str | Callable[[Database], None]]]"
"""For each format, its steps: SQL, or a function for what SQLite and PostgreSQL would spell differently."""
ADVANCE = "UPDATE changes SET position = position + 1 RETURNING position"


class Database(Protocol):
    def execute(self, statement: str, *values: object) -> list[Any]:
        """A row is indexed by position or by name."""

    def transaction(
        self, *, durable: bool = True, waits: bool = True, alone: bool = True
    ) -> AbstractContextManager[None]:
        """Rolled back unless it ends with `commit`. Those that are not `alone` may overlap each other."""

    def commit(self, runs: Collection[str]) -> int:
        """Advances the cursor and returns it. `runs` are those with new events."""

    def faults(self) -> list[str]: ...

    def close(self) -> None: ...


def require_known_format(name: object, found: int, migrations: Migrations) -> None:
    if found > len(migrations):
        raise StorageError(
            "ledger_too_new",
            f"{name} has format {found}, and this Retinue reads formats up to {len(migrations)}.",
            "Upgrade Retinue. The ledger has not been touched.",
        )
