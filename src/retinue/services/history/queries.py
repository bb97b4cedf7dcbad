"""The queries that hosts make about runs. Nothing here writes, or imports the code that executes a run."""

from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from retinue.core.runs.run import Run, State
from retinue.ledger import history
from retinue.services.context.app import AppContext

if TYPE_CHECKING:
    from retinue.core.permissions.approvals import Approval
    from retinue.core.runs.events import Event
    from retinue.core.team.members import TeamMember


class RunTree(NamedTuple):
    run: Run
    children: list["RunTree"]


class RunReport(NamedTuple):
    """What a multi-step run has found so far."""

    text: str
    fields: dict[str, Any]
    """The same report as a JSON object."""


def get_run(app: AppContext, run: str) -> Run:
    """Return a run as it is now, by its whole id."""
    return app.reader.run(run)


def exists(app: AppContext, run: str) -> bool:
    """Return whether the ledger has the run, which may have been pruned."""
    return app.reader.has_run(run)


def has_ended(app: AppContext, run: str) -> bool:
    return app.reader.stored_run(run).state.ended


def list_runs(app: AppContext, limit: int, *, everywhere: bool = False) -> list[Run]:
    """Return the newest runs of this workspace, or of all."""
    return app.reader.runs(None if everywhere else app.workspace.id, limit)


def find_runs(
    app: AppContext,
    limit: int,
    *,
    everywhere: bool = False,
    needs_me: bool = False,
    states: Collection[State] = (),
    agents: Collection[str] = (),
    since: datetime | None = None,
    grep: str | None = None,
) -> tuple[list[Run], bool]:
    """Return the newest runs that pass every filter, and whether there are more."""
    among = None
    if needs_me:
        from retinue.services.history.standings import needing_person

        among = needing_person(app, everywhere=everywhere)
    workspace = None if everywhere else app.workspace.id
    runs = history.newest_runs(
        app.reader, workspace, limit + 1, states=states, agents=agents, since=since, text=grep, among=among
    )
    found = list(islice(runs, limit + 1))
    return found[:limit], len(found) > limit


def page_of_runs(
    app: AppContext, workspaces: Collection[str], limit: int, before: Run | None, *, roots: bool = False
) -> tuple[list[Run], str | None]:
    """Return the newest runs that are older than `before`, and the next page's `before` if there is one."""
    found = app.reader.page_of_runs(workspaces, limit + 1, before.id if before else None, roots=roots)
    return found[:limit], found[limit - 1].id if len(found) > limit else None


def waiting_runs(app: AppContext) -> list[Run]:
    """Return the runs of every workspace that wait for a person, oldest first."""
    return app.reader.waiting_runs()


def children(app: AppContext, run: str) -> list[Run]:
    """Return the runs that a run delegated, oldest first."""
    return app.reader.children(run)


def tree(app: AppContext, run: Run) -> RunTree:
    """Return a run with all of its descendants."""
    return RunTree(run, [tree(app, child) for child in app.reader.children(run.id)])


def conversation_with_key(app: AppContext, key: str) -> list[Run]:
    """Return the runs of the conversation that began with this key, oldest first."""
    first = app.reader.run_with_key(app.workspace.id, key)
    return app.reader.runs_of_conversation(first.conversation) if first else []


def unended_with_request(app: AppContext, digest: str) -> Run | None:
    """Return an unfinished run of this workspace whose request has this digest."""
    return app.reader.unended_with_request(app.workspace.id, digest)


def events(app: AppContext, run: str, after: int = 0) -> Iterator["Event"]:
    """Yield a run's events after number `after`."""
    return app.reader.events(run, after)


def denials(app: AppContext, run: Run) -> Iterator[tuple[str, str]]:
    """Yield each denied call of a run and its descendants: the id of its run, and what was said of it."""
    from retinue.core.runs.events import ApprovalRequested, CallFinished

    asked = {}
    for event in app.reader.events(run.id) if run.denied_calls else ():
        match event.fact:
            case ApprovalRequested(approval):
                asked[approval.call] = f"{approval.effect.summary}: "
            case CallFinished(result) if result.error == "denied":
                yield run.id, asked.get(result.call, "") + result.text
    for child in app.reader.children(run.id) if run.denied_calls else ():
        yield from denials(app, child)


def last_seqs(app: AppContext, runs: Collection[str]) -> dict[str, int]:
    """Return the number of each run's latest event."""
    return app.reader.last_seqs(runs)


def artifact(app: AppContext, name: str) -> bytes:
    """Return the content that an event refers to by its digest."""
    return app.reader.artifact(name)


def latest_report(app: AppContext, run: Run) -> RunReport | None:
    from retinue.core.runs.events import Reported

    reports = [event.fact for event in app.reader.events(run.id) if isinstance(event.fact, Reported)]
    if not reports:
        return None
    text, fields = app.reader.artifact(reports[-1].text), app.reader.artifact(reports[-1].fields)
    return RunReport(text.decode().removesuffix("\n"), msgspec.json.decode(fields))


def approvals(app: AppContext, *, everywhere: bool = False) -> list["Approval"]:
    """Return the calls that wait for a verdict, newest first."""
    return app.reader.approvals(None if everywhere else app.workspace.id)


def find_approval(app: AppContext, reference: str) -> "Approval":
    """Return an approval by a prefix of its id or of its run's, or this workspace's `last`."""
    return app.reader.find_approval(reference, app.workspace.id)


def members(app: AppContext) -> list["TeamMember"]:
    """Return the team's members as they are stored, without checking who is present."""
    from retinue.ledger import team

    return team.members(app.reader)


def workspaces(app: AppContext) -> dict[str, Path]:
    """Return the root of each workspace that the ledger knows, by id."""
    return app.reader.workspaces()


def cursor(app: AppContext) -> int:
    """Return a number that grows with every write to the ledger."""
    return app.reader.cursor()


async def wait_for_change(app: AppContext, after: int, seconds: float) -> int:
    """Return the cursor, once it has passed `after` or the time is up."""
    return await app.reader.wait_for_change(after, seconds)
