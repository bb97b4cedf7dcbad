"""What hosts call to start a plan, and to land work."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from retinue.core.errors import ConflictError, UsageError
from retinue.core.runs.run import AGENT, CONTEST, PLAN, TASK, Run, short
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_person
from retinue.services.runs import lifecycle
from retinue.services.runs.creation import request_digest
from retinue.services.runs.interface import Admission, ClaimedRun
from retinue.services.tasks import limits, records
from retinue.services.tasks.adoption import adopter_of
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.groups.children import rows_of
from retinue.services.tasks.groups.plan_files import read_plan
from retinue.services.tasks.groups.progress import plans_of
from retinue.services.tasks.report import PlanReport
from retinue.services.tasks.spec import LandingOptions, PlanRequest, TaskOptions, TaskRequest


def plan_request(
    app: AppContext, folder: Path, options: TaskOptions, jobs: int | None, **flags: Any
) -> PlanRequest:
    if jobs is not None and jobs < 1:
        raise UsageError("bad_usage", "A plan needs at least one job.")
    tasks = read_plan(app, folder, options, RunRequest(agent=options.agent, **flags))
    place = os.path.relpath(os.path.realpath(folder), app.workspace.root)
    return PlanRequest(options=options, folder=place, tasks=tasks, jobs=jobs or limits.DEFAULT_JOBS, **flags)


async def submit_plan(app: AppContext, admission: Admission, key: str | None = None) -> ClaimedRun | Run:
    """Start a plan. An unfinished run of it goes on if nothing has changed, and is cancelled otherwise."""
    request = admission.request
    assert isinstance(request, PlanRequest)
    prompt = f"The plan in {request.folder}"
    for run in plans_of(app, request.folder):
        if run.state.ended or (key and run.key == key):
            continue
        is_same = app.reader.request_of(run.id) == request_digest(admission, prompt)
        if run.state.active or app.reader.is_owned(run.id):
            hint = f"Follow it with `retinue watch {short(run.id)}`, or cancel it."
            raise ConflictError("busy", f"Run {short(run.id)} is working through this plan.", hint)
        if is_same:
            return lifecycle.resume(app, run)
        await lifecycle.cancel(app, run)
    return lifecycle.submit(app, admission, prompt, key=key)


def landable(app: AppContext) -> list[Run]:
    """Return the verified tasks that have not landed, oldest first. Of a plan's, only the latest count."""
    groups = [
        *app.reader.runs_of_kind(PLAN, app.workspace.id),
        *app.reader.runs_of_kind(CONTEST, app.workspace.id),
    ]
    contests = {run.id for run in groups if run.kind == CONTEST}
    firsts = [run for run in app.reader.runs_of_kind(TASK, app.workspace.id) if run.id == run.conversation]
    chosen = [
        *(run for run in firsts if run.parent not in contests),
        *(run for run in groups if run.id in contests),
    ]
    newest = {}
    for run in sorted(chosen, key=lambda each: each.created):
        if (task := records.latest_of(app, run)).kind == TASK and not task.is_remote:
            entry = records.settings_of(app, task).entry
            newest[entry.path if entry else task.conversation] = task
    return [
        task for task in sorted(newest.values(), key=lambda each: _started(app, each)) if _is_ready(app, task)
    ]


def to_land(app: AppContext, runs: Sequence[Run]) -> list[Run]:
    """Return the latest run of each, oldest first. A plan stands for its verified tasks."""
    found = {each.conversation: each for run in runs for each in _tasks_of(app, run)}
    return sorted(found.values(), key=lambda each: _started(app, each))


def left_of(app: AppContext, plan: Run) -> list[str]:
    """Return the names of a plan's tasks that are not verified, and so cannot land."""
    rows = rows_of(app, plan)
    runs = {row.name: app.reader.run(row.run) for row in rows if row.run and app.reader.has_run(row.run)}
    results = {name: records.report_of(app, records.latest_of(app, run)).result for name, run in runs.items()}
    return [row.name for row in rows if not row.landed and results.get(row.name) != "verified"]


def landing_request(app: AppContext, run: Run, landing: LandingOptions, **flags: Any) -> TaskRequest:
    """Return the request that lands a task's work, or that of any other run with a worktree."""
    name = short(run.id)
    if not run.worktree:
        raise UsageError("bad_usage", f"Run {name} has no branch to land.", f"See `retinue show {name}`.")
    if not run.state.ended:
        raise ConflictError("run_not_ended", f"Run {name} has not ended.", f"See `retinue show {name}`.")
    if landing.accepts:
        require_person(app, "accept flagged work")
    if run.kind != TASK or run.is_remote:
        if not (adopter := adopter_of(app, run)):
            return _adopting(app, run, landing, flags)
        return landing_request(app, adopter, landing, **flags)
    settings, report = records.settings_of(app, run), records.report_of(app, run)
    if settings.target and records.has_landed(commits_of(app), run, settings.target, report.commit):
        raise ConflictError("already_landed", f"The work of {name} is on {settings.target} already.")
    if rival := _landed_rival(app, run):
        raise ConflictError("already_landed", f"Another candidate has landed: {short(rival.id)}.")
    if report.result in ("flagged", "rejected") and not landing.accepts:
        hint = f"Read it with `retinue show {name}`. If it is right, use `retinue land {name} --accept`."
        raise ConflictError("wrong_state", f"Task {name} is {report.result}, so it needs a person.", hint)
    is_acceptable = report.result in ("verified", "flagged", "rejected")
    options = TaskOptions(agent=settings.agent, land=True)
    landing = LandingOptions(
        is_pull_request=landing.is_pull_request, accepts=landing.accepts and is_acceptable
    )
    return TaskRequest(options=options, continues=run, landing=landing, **flags)


def _adopting(app: AppContext, run: Run, landing: LandingOptions, flags: dict[str, Any]) -> TaskRequest:
    options = TaskOptions(agent=run.agent, land=True)
    if run.kind == TASK:
        settings = records.settings_of(app, run)
        checks = tuple(settings.checks.values())
        options = TaskOptions(agent=settings.agent, checks=checks, review=settings.review, land=True)
    elif run.kind != AGENT:
        raise UsageError("bad_usage", f"Run {short(run.id)} is a {run.kind}, which `land` does not take.")
    adopting = LandingOptions(is_pull_request=landing.is_pull_request, adopts=run.id)
    return TaskRequest(options=options, landing=adopting, **flags)


def _tasks_of(app: AppContext, run: Run) -> Iterator[Run]:
    if run.kind != PLAN:
        yield records.latest_of(app, run)
    elif report := records.report_as(app, run, PlanReport):
        runs = (row.run for row in report.tasks if row.run and app.reader.has_run(row.run))
        tasks = (records.latest_of(app, app.reader.run(each)) for each in runs)
        yield from (task for task in tasks if task.kind == TASK and _is_ready(app, task))


def _is_ready(app: AppContext, task: Run) -> bool:
    report, commits = records.report_of(app, task), commits_of(app)
    target = report.target or commits.git.line("branch", "--show-current")
    if not (task.state.ended and report.result == "verified" and not report.landed and target):
        return False
    return bool(commits.tip_of(report.branch)) and not (
        report.pull_request
        or records.has_landed(commits, task, target, report.commit)
        or _landed_rival(app, task)
    )


def _landed_rival(app: AppContext, task: Run) -> Run | None:
    first = app.reader.run(task.conversation)
    if not (first.parent and app.reader.run(first.parent).kind == CONTEST):
        return None
    for rival in app.reader.children(first.parent):
        target = records.settings_of(app, rival).target if rival.kind == TASK else None
        if (
            target
            and rival.conversation != first.id
            and records.has_landed(commits_of(app), rival, target, None)
        ):
            return rival
    return None


def _started(app: AppContext, run: Run) -> float:
    return app.reader.stored_run(run.conversation).created.timestamp()
