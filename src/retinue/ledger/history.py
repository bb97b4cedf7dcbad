"""The queries behind `retinue runs` and `retinue report`, which look through many runs."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from retinue.core.runs.run import PLAN, Run, State, Worktree
from retinue.core.runs.usage import Usage
from retinue.ledger import texts
from retinue.ledger.reader import LedgerReader

_UNENDED = "state IN ('queued', 'running', 'waiting')"
_BATCH = 500
_read_worktree = msgspec.json.Decoder(Worktree | None).decode


class Brief(Struct, frozen=True, gc=False):
    """The little of a run that is needed to sort thousands into a report."""

    id: str
    position: int
    kind: str
    agent: str
    state: str
    detail: str | None
    queued: int
    hold: str | None
    """Its `Hold`, as JSON."""
    title: str
    parent: str | None
    conversation: str
    workspace: str
    host: str | None
    worktree: str
    """Its `Worktree`, as JSON."""
    ended: str | None
    denied_calls: int
    task: str | None
    result: str | None
    """For the latest run of a task: `landed`, `opened` for a pull request, or else its report's result."""
    report: str | None
    """The artifact that holds the fields of its latest report."""

    @property
    def name_in_plan(self) -> str | None:
        """For a plan's task, the name of its file."""
        return self.task.rpartition("/")[2] if self.task and "/" in self.task else None

    @property
    def checkout(self) -> Worktree | None:
        return _read_worktree(self.worktree)


def newest_runs(
    ledger: LedgerReader,
    workspace: str | None,
    batch: int,
    *,
    states: Collection[State] = (),
    agents: Collection[str] = (),
    since: datetime | None = None,
    text: str | None = None,
    among: Collection[int] | None = None,
) -> Iterator[Run]:
    """Yield the runs that meet every condition, newest first and in their true states.

    `among` holds the positions of the only runs to consider.
    """
    conditions: list[tuple[str, Sequence[object]]] = []
    if workspace:
        conditions.append(("workspace = ?", [workspace]))
    is_past = all(state.ended for state in states)
    if states and any(state.ended for state in states):
        # Which of the unended states a run is in is only known once it is observed.
        stored = [each.value for each in State if each in states or not (each.ended or is_past)]
        conditions.append((f"state IN ({_marks(stored)})", stored))
    elif states:
        conditions.append((f"position IN (SELECT position FROM runs WHERE {_UNENDED})", []))
    if agents:
        conditions.append((f"agent IN ({_marks(agents)})", [*map(_encodable, agents)]))
    if since:
        recent = "SELECT position FROM runs WHERE ended >= ? OR ended IS NULL"
        conditions.append((f"position IN ({recent})", [_stored(since)]))
    if among is not None:
        conditions.append((f"position IN ({', '.join(f'{each:d}' for each in among) or 'NULL'})", []))
    if text:
        conditions.append(texts.containing(ledger.execute, text, is_shared=bool(ledger.address)))
    where = "".join(f"{condition} AND " for condition, _ in conditions)
    query = f"SELECT id, position FROM runs WHERE {where}position < ? ORDER BY position DESC LIMIT ?"
    values, before = [value for _, its_values in conditions for value in its_values], 2**62
    while True:
        rows = ledger.execute(query, *values, before, batch)
        runs = (ledger.run(identifier) for identifier, _ in rows)
        yield from (run for run in runs if not states or run.state in states)
        if len(rows) < batch:
            return
        before, batch = rows[-1][1], batch * 8


def briefs(ledger: LedgerReader, workspace: str | None, since: datetime) -> list[Brief]:
    """Return the top-level runs and plans' tasks that a report may show, oldest first.

    Those are the unended ones, those that have ended since then, and tasks whose work a person could land.
    """
    select = f"SELECT {', '.join(Brief.__struct_fields__)} FROM runs WHERE"
    is_of_plan = f"(SELECT kind FROM runs AS plan WHERE plan.id = runs.parent) = '{PLAN}'"
    rows = [
        *ledger.execute(f"{select} {_UNENDED} AND (parent IS NULL OR {is_of_plan})"),
        *ledger.execute(f"{select} ended >= ? AND (parent IS NULL OR result IS NOT NULL)", _stored(since)),
        *ledger.execute(f"{select} result IN ('verified', 'flagged', 'rejected')"),
    ]
    # A run may end between two of the queries, and then the later one is right.
    found = {row[0]: Brief(*row) for row in rows}.values()
    return sorted((each for each in found if workspace in (None, each.workspace)), key=lambda b: b.position)


def denied_calls(ledger: LedgerReader, workspace: str | None, since: datetime) -> int:
    """Return how many calls were denied in the top-level runs that had not ended by then."""
    recent = "(ended >= ? OR ended IS NULL) AND denied_calls > 0"
    rows = ledger.execute(f"SELECT workspace, parent, denied_calls FROM runs WHERE {recent}", _stored(since))
    return sum(
        count for its_workspace, parent, count in rows if not parent and workspace in (None, its_workspace)
    )


def totals_of(ledger: LedgerReader, conversations: Sequence[str]) -> dict[str, tuple[Usage, int]]:
    """Return the usage and the number of denied calls of all the runs in each conversation."""
    decode = msgspec.json.Decoder(Usage).decode
    totals: dict[str, tuple[Usage, int]] = {}
    query = "SELECT conversation, usage, denied_calls FROM runs WHERE conversation"
    for conversation, usage, denied in _rows_in(ledger, query, conversations):
        spent, earlier = decode(usage), totals.get(conversation)
        totals[conversation] = (earlier[0] + spent, earlier[1] + denied) if earlier else (spent, denied)
    return totals


def start_of(ledger: LedgerReader, runs: Sequence[str]) -> datetime:
    """Return when the first of some runs was created."""
    firsts = (row[0] for row in _rows_in(ledger, "SELECT MIN(created) FROM runs WHERE id", runs))
    return min(map(datetime.fromisoformat, firsts))


def _rows_in(ledger: LedgerReader, query: str, values: Sequence[str]) -> Iterator[Any]:
    """Complete a query with `IN` and the values, a batch at a time."""
    for start in range(0, len(values), _BATCH):
        batch = values[start : start + _BATCH]
        yield from ledger.execute(f"{query} IN ({_marks(batch)})", *batch)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


def _stored(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")
