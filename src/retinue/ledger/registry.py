"""Versions of schemas, and past generations. Equal documents and manifests are stored once.

Call each function that writes within a change.
"""

import zlib
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

import msgspec

from retinue.core.schema_registry import Generation, Version
from retinue.ledger.reader import LedgerReader
from retinue.ledger.writer import Ledger

_Row = TypeVar("_Row")


def store_content(ledger: Ledger, digest: str, content: Callable[[], bytes]) -> None:
    """Store content under its digest, unless it is there already. `content` is called only if needed."""
    if not ledger.execute("SELECT 1 FROM contents WHERE digest = ?", digest):
        ledger.execute("INSERT INTO contents VALUES (?, ?)", digest, zlib.compress(content(), 1))


def content(ledger: LedgerReader, digest: str) -> bytes:
    """Return the content that `store_content` stored."""
    return zlib.decompress(ledger.execute("SELECT body FROM contents WHERE digest = ?", digest)[0][0])


def add_version(ledger: Ledger, version: Version) -> None:
    row = (version.workspace, version.name, version.number, version.document, _json(version))
    ledger.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?)", *row)


def versions(ledger: LedgerReader, workspace: str, name: str, number: int | None = None) -> list[Version]:
    """Return a schema's versions, newest first, or only the one with this number."""
    query = "SELECT body FROM versions WHERE workspace = ? AND name = ?"
    if number:
        return _read(ledger, Version, f"{query} AND number = ?", workspace, name, number)
    return _read(ledger, Version, f"{query} ORDER BY number DESC", workspace, name)


def latest_versions(ledger: LedgerReader, workspace: str) -> list[Version]:
    query = """SELECT body FROM versions JOIN (
        SELECT workspace, name, MAX(number) AS number FROM versions WHERE workspace = ?
        GROUP BY workspace, name
    ) AS latest USING (workspace, name, number) ORDER BY name"""
    return _read(ledger, Version, query, workspace)


def add_generation(ledger: Ledger, generation: Generation, manifest: str) -> None:
    ledger.execute(
        "INSERT INTO generations VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(generation.id, ledger.cursor() + 1, generation.workspace, generation.name),
        *(generation.document, manifest),
        *(generation.end.isoformat(timespec="milliseconds"), _json(generation)),
    )


def generation(ledger: LedgerReader, identifier: str) -> Generation | None:
    found = _read(ledger, Generation, "SELECT body FROM generations WHERE id = ?", identifier)
    return found[0] if found else None


def manifest_of(ledger: LedgerReader, identifier: str) -> bytes:
    return content(ledger, ledger.execute("SELECT manifest FROM generations WHERE id = ?", identifier)[0][0])


def generations(
    ledger: LedgerReader, workspace: str, limit: int, name: str | None = None, before: str | None = None
) -> list[Generation]:
    """Return a workspace's generations, newest first, starting after the one with the id `before`."""
    filters = {
        "workspace = ?": workspace,
        "name = ?": name,
        "position < (SELECT position FROM generations WHERE id = ?)": before,
    }
    given = {condition: value for condition, value in filters.items() if value is not None}
    query = f"SELECT body FROM generations WHERE {' AND '.join(given)} ORDER BY position DESC LIMIT ?"
    return _read(ledger, Generation, query, *given.values(), limit)


def count_generations(ledger: LedgerReader, workspace: str | None, before: datetime) -> int:
    old, values = _older(workspace, before)
    return sum(row[0] for row in ledger.execute(f"SELECT COUNT(*) {old}", *values))


def delete_generations(ledger: Ledger, workspace: str | None, before: datetime) -> None:
    old, values = _older(workspace, before)
    ledger.execute(f"DELETE {old}", *values)
    ledger.execute(
        "DELETE FROM contents WHERE digest NOT IN (SELECT document FROM versions"
        " UNION SELECT document FROM generations UNION SELECT manifest FROM generations)"
    )


def _older(workspace: str | None, before: datetime) -> tuple[str, list[str]]:
    clause = "FROM generations WHERE created <= ?"
    moment = before.isoformat(timespec="milliseconds")
    if workspace:
        return f"{clause} AND workspace = ?", [moment, workspace]
    return clause, [moment]


def _read(ledger: LedgerReader, shape: type[_Row], query: str, *values: object) -> list[_Row]:
    return [msgspec.json.decode(row[0], type=shape) for row in ledger.execute(query, *values)]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
