"""Copying a SQLite ledger into a shared one, in one transaction that is verified before it commits."""

from collections.abc import Iterator, Sequence
from typing import Any

from retinue.core.errors import ConflictError, StorageError
from retinue.ledger.sqlite import SEAL
from retinue.ledger.writer import Ledger

# Each table with its key. A table comes after those that it refers to.
TABLES = {
    "workspaces": "id",
    "mandates": "digest",
    "contents": "digest",
    "runs": "id",
    "events": "run, seq",
    "approvals": "id",
    "artifacts": "digest, run",
    "bindings": "conversation",
    "members": "id",
    "schedules": "id",
    "tokens": "id",
    "versions": "workspace, name, number",
    "generations": "id",
}
# These tables' keys are digests, so a row that both ledgers have is the same in both.
_SHARED = ("workspaces", "mandates", "contents")


def copy(source: Ledger, target: Ledger) -> dict[str, int]:
    """Copy every table, and return the number of rows from each.

    The source keeps its content, but is sealed against further writes.
    """
    with source.write_lock(), target.change():
        if busy := source.runs_under_way():
            raise ConflictError("runs_under_way", f"{len(busy):,} runs are being executed.", "Wait for them.")
        offset = target.cursor()
        counts = {table: _copy_table(source, target, table, offset) for table in TABLES}
        for (name,) in source.execute("SELECT DISTINCT digest FROM artifacts"):
            target.artifacts.write(name, source.artifact(name))
            target.artifact(name)  # Reading it back checks its digest.
        target.execute("UPDATE changes SET position = position + ?", source.cursor())
        # Seal the source first, so that no crash leaves a run that can be executed from both ledgers.
        source.execute(SEAL)
        source.execute("COMMIT")
    return counts


def _copy_table(source: Ledger, target: Ledger, table: str, offset: int) -> int:
    count, key = 0, TABLES[table].split(", ")
    for rows in _batches(source, table):
        for row in rows:
            if "position" in row:
                row["position"] += offset
            if "host" in row:
                row["host"] = target.host
        columns = list(rows[0])
        values = [value for row in rows for value in row.values()]
        insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {_marks(columns, rows)}"
        added = target.execute(f"{insert} ON CONFLICT DO NOTHING RETURNING 1", *values)
        if len(added) < len(rows) and table not in _SHARED:
            message = f"Some of this ledger's {table} are there already, or have names that are taken there."
            raise ConflictError("already_copied", message, "Nothing has been copied now.")
        compared = key if table == "contents" else columns  # since compression may differ
        query = f"SELECT {', '.join(compared)} FROM {table} WHERE ({', '.join(key)}) IN ({_marks(key, rows)})"
        found = target.execute(query, *(row[name] for row in rows for name in key))
        if set(map(tuple, found)) != {tuple(row[name] for name in compared) for row in rows}:
            message = f"The {table} did not read back as they were written."
            raise StorageError("copy_failed", message, "Nothing has been copied.")
        count += len(rows)
    return count


def _batches(source: Ledger, table: str) -> Iterator[list[dict[str, Any]]]:
    """Yield a table's rows in the order of their insertion, so that a parent comes before its child."""
    query, last = f"SELECT rowid AS made, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
    while rows := [dict(row) for row in source.execute(query, last, 4 if table == "contents" else 200)]:
        last = max([row.pop("made") for row in rows])
        yield rows


def _marks(columns: Sequence[str], rows: Sequence[object]) -> str:
    return ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
