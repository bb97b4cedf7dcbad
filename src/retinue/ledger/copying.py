"""Adding a ledger's file to a shared ledger, in one transaction that is read back before it commits."""

from collections.abc import Iterator, Sequence
from typing import Any

from retinue.core.errors import ConflictError, StorageError
from retinue.ledger.sqlite import SEAL
from retinue.ledger.writer import Ledger

# Each table with its key, and after those that it refers to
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
# Their keys are digests, so what both ledgers have is the same.
_SHARED = ("workspaces", "mandates", "contents")


def copy(source: Ledger, target: Ledger) -> dict[str, int]:
    """The number of rows from each table. The source keeps its content, and takes no more writes."""
    with source.frozen(), target.change():
        if busy := source.runs_under_way():
            raise ConflictError("runs_under_way", f"{len(busy):,} runs are being executed.", "Wait for them.")
        offset = target.cursor()
        counts = {table: _copy_table(source, target, table, offset) for table in TABLES}
        for (name,) in source.select("SELECT DISTINCT digest FROM artifacts"):
            target.artifacts.write(name, source.artifact(name))
            target.artifact(name)
        target.select("UPDATE changes SET position = position + ?", source.cursor())
        # Before the copy commits, so that no crash leaves a run that can be executed from both.
        source.select(SEAL)
        source.select("COMMIT")
    return counts


def _copy_table(source: Ledger, target: Ledger, table: str, offset: int) -> int:
    count, key = 0, TABLES[table].split(", ")
    for rows in _batches(source, table):
        for row in rows:
            row |= {"position": row["position"] + offset} if "position" in row else {}
            row |= {"host": target.host} if "host" in row else {}
        columns, values = list(rows[0]), [value for row in rows for value in row.values()]
        insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {_marks(columns, rows)}"
        added = target.select(f"{insert} ON CONFLICT DO NOTHING RETURNING 1", *values)
        if len(added) < len(rows) and table not in _SHARED:
            message = f"Some of this ledger's {table} are there already, or have names that are taken there."
            raise ConflictError("already_copied", message, "Nothing has been copied now.")
        compared = key if table == "contents" else columns  # since compression may differ
        query = f"SELECT {', '.join(compared)} FROM {table} WHERE ({', '.join(key)}) IN ({_marks(key, rows)})"
        found = target.select(query, *(row[name] for row in rows for name in key))
        if set(map(tuple, found)) != {tuple(row[name] for name in compared) for row in rows}:
            message = f"The {table} did not read back as they were written."
            raise StorageError("copy_failed", message, "Nothing has been copied.")
        count += len(rows)
    return count


def _batches(source: Ledger, table: str) -> Iterator[list[dict[str, Any]]]:
    """In the order of their making, so that a parent comes before its child."""
    query, last = f"SELECT rowid AS made, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
    while rows := [dict(row) for row in source.select(query, last, 4 if table == "contents" else 200)]:
        last = max([row.pop("made") for row in rows])
        yield rows


def _marks(columns: Sequence[str], rows: Sequence[object]) -> str:
    return ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
