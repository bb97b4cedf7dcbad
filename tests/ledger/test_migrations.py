"""A format-1 ledger gains each run's kind, on SQLite and on PostgreSQL."""

import json
from contextlib import closing

import msgspec
import pytest

from retinue.ledger.migrations import MIGRATIONS
from retinue.ledger.postgresql import PostgreSQL
from retinue.ledger.reader import LedgerReader
from retinue.ledger.sqlite import SQLite
from retinue.services.runs.local.workflow import WorkflowSpec
from retinue.services.sync.spec import ApiPaths, SyncOptions, SyncSettings
from tests.support.ledgers import SPEC

TOOL = {"name": "any", "description": "", "parameters": {}}
GRANT = {"name": "shop", "catalog": "digest"}
SYNC = {
    "wishes": {"agent": "coder", "commit": True, "report": None, "markdown": False},
    "apis": ["shop"],
    "checks": {"test": "pytest -k 'é?'"},
    "places": [{"source": "shop.yaml", "output": "gen"}],
    "settings": "digest",
}
STORED = [
    # kind, agent, provider, member, fields of the spec
    ("agent", "sync", "native", None, {}),
    ("pane", "reviewer", "pane", "m1", {}),
    ("sync", "sync", "direct", None, {"instructions": json.dumps(SYNC)}),
    ("setup", "setup", "direct", None, {"tools": [TOOL]}),
    ("setup", "installation", "direct", None, {"tools": [TOOL]}),
    ("call", "generate", "direct", None, {"tools": [TOOL]}),
    ("call", "setup", "direct", None, {"tools": [TOOL], "apis": [GRANT]}),
    ("call", "sync", "direct", None, {"tools": [TOOL], "apis": [GRANT]}),
]


def insert(database, number, agent, provider, member, fields):
    name, spec = str(number), msgspec.to_builtins(SPEC) | fields
    spec["definition"]["name"] = agent
    database.execute("INSERT INTO mandates VALUES (?, ?)", name, json.dumps(spec))
    row = dict.fromkeys(
        ["id", "mandate", "definition", "model", "title", "conversation", "root", "request"], name
    )
    row |= dict.fromkeys(["queued", "due", "epoch", "last_seq"], 0)
    row |= dict.fromkeys(["created", "updated"], "2026-01-01T00:00:00Z")
    row |= {"position": number, "workspace": "w", "agent": agent, "provider": provider, "member": member}
    row |= {"worktree": "null", "state": "waiting", "usage": "{}"}
    database.execute(
        f"INSERT INTO runs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values()
    )


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_runs_get_their_kinds_and_a_sync_its_typed_settings(backend, tmp_path, request):
    if backend == "postgresql":
        address = request.getfixturevalue("postgresql").new_database()
        old = PostgreSQL(address, MIGRATIONS[:1])
    else:
        address, old = None, SQLite.for_writing(tmp_path / "ledger.db", MIGRATIONS[:1])
    with closing(old):
        old.execute("INSERT INTO workspaces VALUES ('w', '/w')")
        for number, (_, *stored) in enumerate(STORED):
            insert(old, number, *stored)
    with closing(LedgerReader(tmp_path, address)) as ledger:
        assert [run.kind for run in reversed(ledger.runs("w", 99))] == [kind for kind, *_ in STORED]
        spec = ledger.spec_as(WorkflowSpec[SyncSettings], "2")
    assert spec.instructions == ""
    assert spec.settings == SyncSettings(
        options=SyncOptions(agent="coder", commit=True),
        apis=("shop",),
        checks=SYNC["checks"],
        paths=(ApiPaths("shop.yaml", "gen"),),
        apis_digest="digest",
    )
