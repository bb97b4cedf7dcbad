"""Where each piece of work stands now. A task counts once, however many runs have worked on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from retinue.core.errors import RetinueError
from retinue.core.runs.holds import Hold
from retinue.core.runs.run import PLAN, Reason, State
from retinue.ledger import history
from retinue.ledger.history import Brief
from retinue.services.context.app import AppContext
from retinue.services.context.git import Git
from retinue.services.history.branches import Fate, TaskWork, existing, fates
from retinue.services.history.waits import RunProgress, in_queue, progress_of

Heading: TypeAlias = Literal["needs_you", "ready", "failed", "under_way", "landed", "finished"]
_HEADING_OF_RESULT: dict[str, Heading] = {
    "landed": "landed",
    "merged": "landed",
    "verified": "ready",
    "flagged": "needs_you",
    "rejected": "needs_you",
    "opened": "finished",
    "discarded": "finished",
    "deleted": "finished",
}
_DELIVERED = ("landed", "opened")
_ROUTINE_KINDS = ("call", "setup")


class WorkStanding(Struct, gc=False):
    heading: Heading
    status: str
    brief: Brief
    """The work's latest run."""
    progress: RunProgress | None = None
    names: Sequence[str] = ()
    """For a plan, the tasks that are meant, which have no run."""
    detail: str | None = None


class _PlanRow(Struct):
    name: str
    status: str
    detail: str | None = None


class _Plan(Struct):
    tasks: list[_PlanRow] = []


def standings(app: AppContext, since: datetime, *, everywhere: bool) -> list[WorkStanding]:
    """Return what is unended, has ended since then, or has work that a person could land, oldest first."""
    briefs = history.briefs(app.reader, None if everywhere else app.workspace.id, since)
    # A plan's title names its folder, and only the last run through it counts.
    latest = {
        (each.workspace, each.title) if each.kind == PLAN else each.task or each.conversation: each
        for each in briefs
    }
    ended = [each for each in latest.values() if each.ended]
    found = [
        *_of_unended(app, [each for each in briefs if not each.ended]),
        *_of_tasks(app, [each for each in ended if each.result], since),
        *(standing for each in ended if not each.task for standing in _of_other(app, each)),
    ]
    return sorted(found, key=lambda each: each.brief.position)


def needing_person(app: AppContext, *, everywhere: bool) -> set[int]:
    """Return the positions of the runs that a report lists under "needs you"."""
    found = standings(app, datetime.now().astimezone(), everywhere=everywhere)
    return {each.brief.position for each in found if each.heading == "needs_you"}


def _of_unended(app: AppContext, briefs: Sequence[Brief]) -> Iterator[WorkStanding]:
    tasks: dict[str | None, list[Brief]] = defaultdict(list)
    for brief in briefs:
        tasks[brief.parent].append(brief)
    for brief in tasks[None]:
        if brief.kind == PLAN:
            yield from _of_unended_plan(app, brief, tasks[brief.id])
        elif brief.queued and brief.state == "queued":  # There may be thousands, and none has an executor.
            yield _unended(brief, _in_queue(brief.hold, brief.detail))
        else:
            run = app.reader.run(brief.id)
            yield _unended(brief, progress_of(app, run, run))


def _of_unended_plan(app: AppContext, brief: Brief, tasks: Sequence[Brief]) -> Iterator[WorkStanding]:
    """A plan has a line only for what its tasks' lines do not say."""
    plan = app.reader.run(brief.id)
    shown = []
    is_stopped = plan.state is State.QUEUED or plan.reason is Reason.INTERRUPTED
    for task in tasks:
        run = app.reader.run(task.id)
        if run.hold or not (is_stopped and run.reason in (None, Reason.INTERRUPTED)):
            shown.append(_unended(task, progress_of(app, run, plan)))
    yield from shown
    if not shown or (is_stopped and not plan.hold):
        yield _unended(brief, progress_of(app, plan, plan))
    yield from _unstarted(brief, _rows_of(app, brief))


def _unstarted(plan: Brief, rows: Sequence[_PlanRow]) -> Iterator[WorkStanding]:
    """Yield a plan's tasks that have no run, together where the cause is the same."""
    causes = defaultdict(list)
    for row in rows:
        if row.status == "skipped" or (row.status == "pending" and plan.ended):
            causes[row.detail or "The plan was stopped first."].append(row.name)
    for detail, names in causes.items():
        yield WorkStanding("failed", "skipped", plan, names=names, detail=detail)
    if not plan.ended and (pending := [row.name for row in rows if row.status == "pending"]):
        yield WorkStanding("under_way", "pending", plan, names=pending)


def _unended(brief: Brief, progress: RunProgress) -> WorkStanding:
    heading: Heading = "needs_you" if progress.needs_person else "under_way"
    return WorkStanding(heading, progress.status, brief, progress)


@lru_cache
def _in_queue(hold: str | None, detail: str | None) -> RunProgress:
    return in_queue(msgspec.json.decode(hold, type=Hold) if hold else None, detail)


def _of_tasks(app: AppContext, briefs: Sequence[Brief], since: datetime) -> Iterator[WorkStanding]:
    found = _fates(app, [each for each in briefs if each.report and each.result not in _DELIVERED], since)
    for brief in briefs:
        assert brief.result
        fate, result = found.get(brief.id), brief.result
        if fate != "open" and _is_old(brief, since):
            continue
        if fate in ("merged", "discarded"):
            result = fate
        elif fate == "gone" and result in _HEADING_OF_RESULT:
            result = "deleted"
        if heading := _HEADING_OF_RESULT.get(result):
            yield WorkStanding(heading, result, brief)
        elif brief.state == State.CANCELLED:
            yield WorkStanding("finished", brief.state, brief)
        else:
            yield WorkStanding("failed", result, brief)


def _is_old(brief: Brief, since: datetime) -> bool:
    return bool(brief.ended and datetime.fromisoformat(brief.ended) < since)


def _fates(app: AppContext, briefs: Sequence[Brief], since: datetime) -> dict[str, Fate]:
    """Ask git about the tasks whose branches are on this host, in the repositories that can be read."""
    by_workspace = defaultdict(list)
    for brief in briefs:
        if brief.host in (None, "", app.reader.host) and not (brief.checkout and brief.checkout.url):
            by_workspace[brief.workspace].append(brief)
    found: dict[str, Fate] = {}
    for workspace, tasks in by_workspace.items():
        try:
            found |= _fates_in(app, Git(app.reader.workspace_root(workspace), app.environ), tasks, since)
        except RetinueError as error:
            if error.code != "git_failed":
                raise
    return found


def _fates_in(app: AppContext, git: Git, tasks: Sequence[Brief], since: datetime) -> dict[str, Fate]:
    # Most old tasks were discarded, and their reports need not be read.
    old = {each.id: each.checkout.branch for each in tasks if each.checkout and _is_old(each, since)}
    kept = existing(git, list(old.values()))
    if not (tasks := [each for each in tasks if each.id not in old or old[each.id] in kept]):
        return {}
    read = msgspec.json.Decoder(TaskWork).decode
    works = {each.id: read(app.reader.artifact(each.report or "")) for each in tasks}
    # A later run may report a commit that the first has made.
    return fates(git, works, history.start_of(app.reader, [each.conversation for each in tasks]))


def _of_other(app: AppContext, brief: Brief) -> Iterator[WorkStanding]:
    rows = _rows_of(app, brief) if brief.kind == PLAN else []
    yield from _unstarted(brief, rows)
    if brief.state == "failed":
        if not rows or app.reader.stored_run(brief.id).reason is not Reason.TASKS_FAILED:
            yield WorkStanding("failed", brief.state, brief)
    elif not rows and brief.kind not in _ROUTINE_KINDS:
        yield WorkStanding("finished", brief.state, brief)


def _rows_of(app: AppContext, plan: Brief) -> list[_PlanRow]:
    return msgspec.json.decode(app.reader.artifact(plan.report), type=_Plan).tasks if plan.report else []
