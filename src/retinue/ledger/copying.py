"""Copying one ledger's rows into another: to add them to a shared ledger, or to replace all that it holds."""

from collections.abc import Sequence
from typing import Any

from retinue.core.errors import ConflictError, StorageError
from retinue.ledger.reader import LedgerReader
from retinue.ledger.spending import ADD_TO_POOL
from retinue.ledger.sqlite import SEAL
from retinue.ledger.tables import TABLES, batches
from retinue.ledger.writer import Ledger

# These tables' keys are digests, so a row that both ledgers have is the same in both.
_SHARED = ("workspaces", "mandates", "contents")


def copy(source: Ledger, target: Ledger) -> dict[str, int]:
    """Add every table to a shared ledger in one verified transaction, and return each one's row count.

    The source keeps its content, but is sealed against further writes.
    """
    with source.write_lock(), target.change():
        if busy := source.runs_under_way():
            raise ConflictError("runs_under_way", f"{len(busy):,} runs are being executed.", "Wait for them.")
        offset = target.cursor()
        counts = {table: _copy_table(source, target, table, offset) for table in TABLES}
        for name in source.artifact_names():
            target.artifacts.write(name, source.artifact(name))
            target.artifact(name)  # Reading it back checks its digest.
        target.execute("UPDATE changes SET position = position + ?", source.cursor())
        # Seal the source first, so that no crash leaves a run that can be executed from both ledgers.
        source.execute(SEAL)
        source.execute("COMMIT")
    return counts


def replace_rows(source: LedgerReader, target: Ledger) -> None:
    """Give the target the source's rows in place of its own. Call this within a change of the target."""
    for table in reversed(TABLES):
        target.execute(f"DELETE FROM {table}")
    for table in TABLES:
        for rows in batches(source.execute, table):
            _insert(target, table, rows)
    target.execute("UPDATE identity SET id = ?", source.execute("SELECT id FROM identity")[0][0])
    target.execute("UPDATE changes SET position = ?", max(source.cursor(), target.cursor()))


def _insert(target: Ledger, table: str, rows: list[dict[str, Any]], ending: str = "") -> list[Any]:
    columns = list(rows[0])
    insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {_marks(columns, rows)} {ending}"
    return target.execute(insert, *(value for row in rows for value in row.values()))


def _copy_table(source: Ledger, target: Ledger, table: str, offset: int) -> int:
    count, key = 0, TABLES[table].split(", ")
    for rows in batches(source.execute, table):
        count += len(rows)
        if table == "pools":  # Both ledgers may have spent on the same day.
            for row in rows:
                target.execute(ADD_TO_POOL, *row.values())
            continue
        for row in rows:
            if "position" in row:
                row["position"] += offset
            if "host" in row:
                row["host"] = target.host
        added = _insert(target, table, rows, "ON CONFLICT DO NOTHING RETURNING 1")
        if len(added) < len(rows) and table not in _SHARED:
            message = f"Some of this ledger's {table} are there already, or have names that are taken there."
            raise ConflictError("already_copied", message, "Nothing has been copied now.")
        compared = key if table == "contents" else list(rows[0])  # since compression may differ
        query = f"SELECT {', '.join(compared)} FROM {table} WHERE ({', '.join(key)}) IN ({_marks(key, rows)})"
        found = target.execute(query, *(row[name] for row in rows for name in key))
        if set(map(tuple, found)) != {tuple(row[name] for name in compared) for row in rows}:
            message = f"The {table} did not read back as they were written."
            raise StorageError("copy_failed", message, "Nothing has been copied.")
    return count


def _marks(columns: Sequence[str], rows: Sequence[object]) -> str:
    return ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
