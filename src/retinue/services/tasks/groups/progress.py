"""What earlier runs of a plan have finished, which running it again leaves alone."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from retinue.core.limits import SETTINGS_FILE_BYTES
from retinue.core.runs.run import PLAN, TASK, Run, State
from retinue.services.context.app import AppContext
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.workflow import WorkflowSpec
from retinue.services.tasks import records
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.commits import Commits
from retinue.services.tasks.report import TaskReport, TaskRow
from retinue.services.tasks.spec import PlanEntry, PlannedTask, PlanSettings, entry_digest


class Finished(Struct, frozen=True):
    run: str | None
    """Its task, unless that has been pruned."""
    status: Literal["landed", "verified", "cancelled"]


def plans_of(app: AppContext, folder: str) -> list[Run]:
    """Return the runs of the plan in a folder, oldest first."""
    plans = app.reader.runs_of_kind(PLAN, app.workspace.id)
    return [run for run in plans if plan_settings(app, run).folder == folder]


def plan_settings(app: AppContext, plan: Run) -> PlanSettings:
    return app.reader.spec_as(WorkflowSpec[PlanSettings], plan.id).settings


def finished_tasks(app: AppContext, settings: PlanSettings) -> dict[str, Finished]:
    """Return what became of the tasks whose files, flags and dependencies are as they were."""
    commits, target = commits_of(app), settings.target
    earlier = {records.settings_of(app, run).entry: run for run in _tasks(app, settings.folder)}
    landed = _landed_entries(app, commits, settings) if target else set()
    finished: dict[str, Finished] = {}
    for task in settings.tasks:
        run = earlier.get(task.entry)
        report = records.report_of(app, run) if run else TaskReport()
        is_merged = target and report.commit and commits.contains(f"refs/heads/{target}", report.commit)
        if task.entry in landed or is_merged:
            finished[task.name] = Finished(run.id if run else None, "landed")
        elif (
            run
            and run.state.ended
            and commits.tip_of(report.branch)
            and _is_as_planned(app, run, task, target, finished)
        ):
            if report.result == "verified":
                finished[task.name] = Finished(run.id, "verified")
            elif run.state is State.CANCELLED and "," not in task.options.agent and not task.options.best_of:
                finished[task.name] = Finished(run.id, "cancelled")
    return finished


def _is_as_planned(
    app: AppContext, run: Run, task: PlannedTask, target: str | None, finished: dict[str, Finished]
) -> bool:
    settings, options = records.settings_of(app, run), task.options
    before = [finished.get(name) for name in task.after]
    if not all(each and each.status != "cancelled" for each in before):
        return False
    wanted = _conversations(app, (each.run for each in before if each))
    return (
        settings.target == target
        and options.review in (None, settings.review)
        and set(options.checks) <= set(settings.checks.values())
        and _conversations(app, settings.after) <= wanted
    )


def _conversations(app: AppContext, runs: Iterable[str | None]) -> set[str]:
    known = (app.reader.run(each) for each in runs if each and app.reader.has_run(each))
    return {records.latest_of(app, run).conversation for run in known}


def _landed_entries(app: AppContext, commits: Commits, settings: PlanSettings) -> set[PlanEntry]:
    """Return the entries that the target's commits name, even if renamed, or edited by their own task."""
    entries = {task.entry.path: task.entry for task in settings.tasks}
    found: set[PlanEntry] = set()
    for line, commit in commits.lines_with(records.ENTRY_TRAILER, f"refs/heads/{settings.target}").items():
        path, _, digest = line.removeprefix(records.ENTRY_TRAILER).rpartition(" ")
        if path not in entries:
            is_here = posixpath.dirname(path) == settings.folder
            found.update(entry for entry in entries.values() if is_here and entry.digest == digest)
        elif entries[path].digest == digest or entries[path].digest in _edited_by(app, commits, commit, path):
            found.add(entries[path])
    return found


def _edited_by(app: AppContext, commits: Commits, commit: str, path: str) -> list[str]:
    """Return the digest that a commit has given a task's file, if it changed it."""
    stem = os.path.relpath(app.workspace.root / path, commits.git.folder)
    files = (each.after for each in commits.differences(f"{commit}^", commit) if each.after)
    contents = commits.contents(
        (each.blob for each in files if posixpath.splitext(each.path)[0] == stem), SETTINGS_FILE_BYTES
    )
    return [entry_digest(content.decode("utf-8-sig", "replace")) for content in contents.values()]


def preview(app: AppContext, admission: Admission) -> list[TaskRow]:
    """Return a plan's tasks in the order in which they would start."""
    assert isinstance(admission.spec, WorkflowSpec)
    settings: PlanSettings = admission.spec.settings
    statuses = {name: each.status for name, each in finished_tasks(app, settings).items()}
    return [
        TaskRow(
            name=task.name,
            author=task.options.agent,
            after=task.after,
            status=statuses.get(task.name, "pending"),
        )
        for task in settings.tasks
    ]


def _tasks(app: AppContext, folder: str) -> Iterator[Run]:
    for plan in plans_of(app, folder):
        latest = (records.latest_of(app, child) for child in app.reader.children(plan.id))
        yield from (run for run in latest if run.kind == TASK)
