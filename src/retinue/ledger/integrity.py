"""Finding the records that can no longer be read, which a database's own checks do not notice."""

import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from retinue.core.runs.events import Fact
from retinue.core.runs.schedules import Schedule
from retinue.core.runs.spec import RunSpec
from retinue.core.schema_registry import Generation, Version
from retinue.core.team.members import TeamMember
from retinue.core.tokens import Token
from retinue.ledger.database import Database
from retinue.ledger.tables import batches

_GAPS = "SELECT id FROM runs WHERE last_seq != (SELECT COUNT(*) FROM events WHERE run = runs.id)"


def unreadable_records(database: Database, read_run: Callable[[Any], object]) -> Iterator[str]:
    """Yield a sentence for each record that is missing or cannot be decoded."""
    read_fact = msgspec.json.Decoder(Fact).decode

    def read_event(row: Any) -> object:
        return datetime.fromisoformat(row["at"]), read_fact(row["fact"])

    def body(shape: type) -> Callable[[Any], object]:
        return lambda row: msgspec.json.decode(row["body"], type=shape)

    checks = [
        ("runs", "run {id}", read_run),
        ("events", "event {seq} of run {run}", read_event),
        ("mandates", "the spec {digest}", body(RunSpec)),
        ("schedules", "the schedule {name}", body(Schedule)),
        ("members", "the member {folded}", body(TeamMember)),
        ("tokens", "the token {id}", body(Token)),
        ("versions", "version {number} of the schema {name}", body(Version)),
        ("generations", "the generation {id}", body(Generation)),
        ("contents", "the document {digest}", lambda row: zlib.decompress(row["body"])),
    ]
    for (run,) in database.execute(_GAPS):
        yield f"run {run} lacks events."
    for table, name, read in checks:
        for rows in batches(database.execute, table):
            for row in rows:
                try:
                    read(row)
                except (ValueError, TypeError, zlib.error):
                    yield f"{name.format(**row)} cannot be read."
