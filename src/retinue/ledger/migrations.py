"""The ledger's format. Migration N takes a ledger from format N-1 to N, and is never edited once released.

A new type of event or kind of run needs a migration too, if only an empty one, since that is what keeps older
workers away.
"""

import os
from datetime import datetime
from operator import add

import msgspec

from retinue.ledger import texts
from retinue.ledger.database import Database, Migrations

_FORMAT_1 = (
    "CREATE TABLE changes (position BIGINT NOT NULL)",
    "INSERT INTO changes VALUES (0)",
    "CREATE TABLE workspaces (id TEXT PRIMARY KEY, root TEXT NOT NULL)",
    "CREATE TABLE mandates (digest TEXT PRIMARY KEY, body TEXT NOT NULL)",
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        position BIGINT NOT NULL UNIQUE,
        workspace TEXT NOT NULL REFERENCES workspaces,
        mandate TEXT NOT NULL REFERENCES mandates,
        definition TEXT NOT NULL,
        agent TEXT NOT NULL,
        provider TEXT NOT NULL,
        model TEXT NOT NULL,
        title TEXT NOT NULL,
        conversation TEXT NOT NULL,
        parent TEXT REFERENCES runs,
        root TEXT NOT NULL,
        key TEXT,
        request TEXT NOT NULL,
        queued INTEGER NOT NULL,
        due DOUBLE PRECISION NOT NULL,
        reminder DOUBLE PRECISION NOT NULL DEFAULT 0,
        worktree TEXT NOT NULL,
        host TEXT,
        holder TEXT,
        member TEXT,
        sender TEXT,
        stage TEXT NOT NULL DEFAULT 'unsent',
        told INTEGER NOT NULL DEFAULT 0,
        state TEXT NOT NULL,
        reason TEXT,
        detail TEXT,
        usage TEXT NOT NULL,
        epoch BIGINT NOT NULL,
        last_seq BIGINT NOT NULL,
        created TEXT NOT NULL,
        updated TEXT NOT NULL,
        output TEXT
    )""",
    "CREATE INDEX runs_by_workspace ON runs (workspace, position)",
    "CREATE INDEX runs_by_conversation ON runs (conversation, position)",
    "CREATE INDEX runs_by_parent ON runs (parent, position) WHERE parent IS NOT NULL",
    "CREATE INDEX runs_by_root ON runs (root)",
    "CREATE INDEX runs_in_queue ON runs (state, position) WHERE queued = 1",
    "CREATE INDEX runs_to_place ON runs (reminder) WHERE queued = 1 AND state IN ('queued', 'running')",
    "CREATE INDEX runs_by_worktree ON runs (worktree) WHERE worktree != 'null'",
    "CREATE INDEX runs_to_member ON runs (state, member) WHERE member IS NOT NULL",
    "CREATE INDEX runs_from_member ON runs (sender, told) WHERE sender IS NOT NULL",
    """CREATE TABLE members (
        id TEXT PRIMARY KEY,
        host TEXT NOT NULL,
        folded TEXT NOT NULL,
        body TEXT NOT NULL,
        UNIQUE (host, folded)
    )""",
    """CREATE TABLE artifacts (
        digest TEXT NOT NULL,
        run TEXT NOT NULL REFERENCES runs,
        size BIGINT NOT NULL,
        PRIMARY KEY (digest, run)
    )""",
    "CREATE INDEX artifacts_by_run ON artifacts (run)",
    "CREATE TABLE artifact_bodies (digest TEXT PRIMARY KEY, body BLOB NOT NULL)",
    """CREATE TABLE schedules (
        id TEXT PRIMARY KEY,
        workspace TEXT NOT NULL REFERENCES workspaces,
        name TEXT NOT NULL,
        host TEXT,
        body TEXT NOT NULL
    )""",
    "CREATE TABLE bindings (conversation TEXT PRIMARY KEY, provider TEXT NOT NULL, session TEXT NOT NULL)",
    "CREATE UNIQUE INDEX runs_by_key ON runs (key, workspace) WHERE key IS NOT NULL",
    """CREATE TABLE events (
        run TEXT NOT NULL REFERENCES runs,
        seq BIGINT NOT NULL,
        at TEXT NOT NULL,
        fact TEXT NOT NULL,
        PRIMARY KEY (run, seq)
    )""",
    """CREATE TABLE approvals (
        id TEXT PRIMARY KEY,
        run TEXT NOT NULL REFERENCES runs,
        seq BIGINT NOT NULL,
        pending INTEGER NOT NULL
    )""",
    "CREATE INDEX approvals_by_run ON approvals (run)",
    "CREATE INDEX approvals_pending ON approvals (run) WHERE pending = 1",
    "CREATE INDEX runs_unended ON runs (position) WHERE state IN ('queued', 'running', 'waiting')",
    "CREATE TABLE tokens (id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, parent TEXT, body TEXT NOT NULL)",
    "CREATE TABLE contents (digest TEXT PRIMARY KEY, body BLOB NOT NULL)",
    """CREATE TABLE versions (
        workspace TEXT NOT NULL REFERENCES workspaces,
        name TEXT NOT NULL,
        number BIGINT NOT NULL,
        document TEXT NOT NULL REFERENCES contents,
        body TEXT NOT NULL,
        PRIMARY KEY (workspace, name, number)
    )""",
    """CREATE TABLE generations (
        id TEXT PRIMARY KEY,
        position BIGINT NOT NULL UNIQUE,
        workspace TEXT NOT NULL REFERENCES workspaces,
        name TEXT,
        document TEXT NOT NULL REFERENCES contents,
        manifest TEXT NOT NULL REFERENCES contents,
        created TEXT NOT NULL,
        body TEXT NOT NULL
    )""",
    "CREATE INDEX generations_by_workspace ON generations (workspace, position)",
    "CREATE INDEX generations_by_name ON generations (workspace, name, position)",
    "CREATE INDEX generations_by_document ON generations (document)",
    "CREATE INDEX generations_by_manifest ON generations (manifest)",
)


def _name_direct_kinds(database: Database) -> None:
    """Tell syncs, setups and calls apart, and move a sync's settings out of its system prompt."""
    query = "SELECT digest, body FROM mandates WHERE digest IN (SELECT mandate FROM runs WHERE provider = ?)"
    for digest, body in database.execute(query, "direct"):
        spec = msgspec.json.decode(body)
        if spec["tools"]:
            is_setup = spec["definition"]["name"] in ("setup", "installation") and not spec["apis"]
            kind = "setup" if is_setup else "call"
        else:
            kind, old = "sync", msgspec.json.decode(spec["instructions"])
            spec["instructions"] = ""
            spec["settings"] = {
                "options": old["wishes"],
                "apis": old["apis"],
                "checks": old["checks"],
                "paths": old["places"],
                "apis_digest": old["settings"],
            }
            body = msgspec.json.encode(spec).decode()
            database.execute("UPDATE mandates SET body = ? WHERE digest = ?", body, digest)
        database.execute("UPDATE runs SET kind = ? WHERE mandate = ?", kind, digest)


def _name_ledger(database: Database) -> None:
    """Give the ledger an id, so that its backup is never replaced by that of another."""
    database.execute("INSERT INTO identity VALUES (?)", os.urandom(8).hex())


def _list_spending(database: Database) -> None:
    """Work out what each run has spent by itself, from totals that include its children."""
    runs = database.execute("SELECT id, parent, usage, updated, model, workspace, agent FROM runs")
    totals = {run["id"]: _known_spending(run["usage"]) for run in runs}
    own = dict(totals)
    for run in runs:
        if above := own.get(run["parent"]):
            below = totals[run["id"]] or [0] * len(above)
            own[run["parent"]] = [max(0, whole - part) for whole, part in zip(above, below, strict=True)]
    for run in runs:
        if any(spent := own[run["id"]] or _spending_in_events(database, run["id"])):
            quarter = int(datetime.fromisoformat(run["updated"]).timestamp()) // 900 * 900
            names = [run["id"], quarter, run["model"], "", run["workspace"], run["agent"]]
            database.execute(f"INSERT INTO spending VALUES ({'?, ' * 11} 0)", *names, *spent)


def _known_spending(usage: str) -> list[float] | None:
    fields = msgspec.json.decode(usage)
    spent = [fields.get(name, 0) for name in ("input_tokens", "output_tokens", "cached_tokens", "cost")]
    return None if None in spent else [*spent, 0]


def _spending_in_events(database: Database, run: str) -> list[float]:
    """Add up a run's own requests, for a total that one unknown part has made unknown."""
    spent: list[float] = [0] * 5
    query = "SELECT fact FROM events WHERE run = ? AND (fact LIKE ? OR fact LIKE ?)"
    for (text,) in database.execute(query, run, '{"type":"model_replied"%', '{"type":"usage_reported"%'):
        fact = msgspec.json.decode(text)
        counts = [(fact["tokens"] or {}).get(name, 0) for name in ("input", "output", "cache_read")]
        unpriced = sum(counts[:2]) if fact["cost"] is None else 0
        spent = list(map(add, spent, [*counts, fact["cost"] or 0, unpriced]))
    return spent


def _count_denials(database: Database) -> None:
    query = "SELECT run, fact FROM events WHERE fact LIKE ?"
    for run, fact in database.execute(query, '{"type":"call_finished"%"error":"denied"%'):
        while run and msgspec.json.decode(fact)["result"]["error"] == "denied":
            query = "UPDATE runs SET denied_calls = denied_calls + 1 WHERE id = ? RETURNING parent"
            run = database.execute(query, run)[0][0]


def _index_texts(database: Database) -> None:
    for statement in texts.SQLITE_INDEX if type(database).__name__ == "SQLite" else ():
        database.execute(statement)
    query = """SELECT position, fact, output, detail, ended FROM runs JOIN events ON run = id AND seq = 1
        WHERE position > ? ORDER BY position LIMIT 200"""
    position = 0
    while rows := database.execute(query, position):
        for position, fact, output, detail, ended in rows:
            outcome = (output, detail) if ended else ()
            texts.add(database.execute, position, msgspec.json.decode(fact)["prompt"], *outcome)


_FORMAT_2 = (
    "ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'agent'",
    "UPDATE runs SET kind = 'pane' WHERE member IS NOT NULL",
    _name_direct_kinds,
    "CREATE TABLE identity (id TEXT NOT NULL)",
    _name_ledger,
    "ALTER TABLE runs ADD COLUMN restored TEXT",
    "ALTER TABLE runs ADD COLUMN real_model TEXT",
    "ALTER TABLE runs ADD COLUMN payer TEXT",
    "ALTER TABLE runs ADD COLUMN hold TEXT",
    "ALTER TABLE runs ADD COLUMN held_by TEXT",
    "CREATE INDEX runs_held ON runs (held_by, due) WHERE held_by IS NOT NULL",
    """CREATE TABLE spending (
        run TEXT NOT NULL,
        quarter BIGINT NOT NULL,
        model TEXT NOT NULL,
        payer TEXT NOT NULL,
        workspace TEXT NOT NULL,
        agent TEXT NOT NULL,
        input_tokens BIGINT NOT NULL,
        output_tokens BIGINT NOT NULL,
        cached_tokens BIGINT NOT NULL,
        cost DOUBLE PRECISION NOT NULL,
        unpriced_tokens BIGINT NOT NULL,
        estimated_cost DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (run, quarter, model, payer)
    )""",
    _list_spending,
    """CREATE TABLE pools (
        id TEXT PRIMARY KEY,
        cost DOUBLE PRECISION NOT NULL,
        login_cost DOUBLE PRECISION NOT NULL,
        unpriced_tokens BIGINT NOT NULL
    )""",
    "CREATE TABLE reservations (id TEXT PRIMARY KEY, run TEXT NOT NULL, body TEXT NOT NULL)",
    "ALTER TABLE runs ADD COLUMN ended TEXT",
    "UPDATE runs SET ended = updated WHERE state IN ('completed', 'failed', 'cancelled')",
    "CREATE INDEX runs_by_end ON runs (ended, position)",
    "ALTER TABLE runs ADD COLUMN denied_calls INTEGER NOT NULL DEFAULT 0",
    _count_denials,
    "ALTER TABLE runs ADD COLUMN report TEXT",
    "ALTER TABLE runs ADD COLUMN task TEXT",
    "ALTER TABLE runs ADD COLUMN result TEXT",
    "CREATE INDEX runs_by_task ON runs (task) WHERE result IS NOT NULL",
    "CREATE INDEX runs_to_land ON runs (position) WHERE result IN ('verified', 'flagged', 'rejected')",
    "CREATE TABLE texts (position BIGINT PRIMARY KEY, body TEXT NOT NULL)",
    _index_texts,
    """CREATE INDEX spending_by_day ON spending ((quarter / 86400), workspace, agent, model, payer, quarter,
        input_tokens, output_tokens, cached_tokens, cost, estimated_cost, unpriced_tokens)""",
)

MIGRATIONS: Migrations = (_FORMAT_1, _FORMAT_2)
