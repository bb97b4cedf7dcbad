"""The tables that hold a ledger's records, for the code that goes through all of them."""

from collections.abc import Callable, Iterator
from typing import Any

# Each table with its key. A table comes after those that it refers to. `reservations` are for requests
# under way, and are no records.
TABLES = {
    "workspaces": "id",
    "mandates": "digest",
    "contents": "digest",
    "runs": "id",
    "events": "run, seq",
    "texts": "position",
    "approvals": "id",
    "spending": "run, quarter, model, payer",
    "pools": "id",
    "artifacts": "digest, run",
    "bindings": "conversation",
    "members": "id",
    "schedules": "id",
    "tokens": "id",
    "versions": "workspace, name, number",
    "generations": "id",
}


def batches(execute: Callable[..., list[Any]], table: str) -> Iterator[list[dict[str, Any]]]:
    """Yield a table's rows, a few at a time. A run comes before its children."""
    order = "position" if table == "runs" else TABLES[table]
    size = 4 if table == "contents" else 200
    after = ""
    last: list[Any] = []
    while rows := execute(f"SELECT * FROM {table} {after} ORDER BY {order} LIMIT ?", *last, size):
        last = [rows[-1][column] for column in order.split(", ")]
        after = f"WHERE ({order}) > ({', '.join('?' * len(last))})"
        yield [{**row} for row in rows]
