"""What earlier runs of a plan have finished, which running it again leaves alone."""

from collections.abc import Iterator

from msgspec import Struct

from retinue.core.runs.run import PLAN, TASK, Run
from retinue.services.context.app import AppContext
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.workflow import WorkflowSpec
from retinue.services.tasks import records
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.report import TaskRow
from retinue.services.tasks.spec import PlanSettings


class Finished(Struct, frozen=True):
    run: str | None
    """Its task, unless that has been pruned."""
    is_landed: bool

    @property
    def status(self) -> str:
        return "landed" if self.is_landed else "verified"


def plans_of(app: AppContext, folder: str) -> list[Run]:
    """Return the runs of the plan in a folder, oldest first."""
    plans = app.reader.runs_of_kind(PLAN, app.workspace.id)
    return [run for run in plans if plan_settings(app, run).folder == folder]


def plan_settings(app: AppContext, plan: Run) -> PlanSettings:
    return app.reader.spec_as(WorkflowSpec[PlanSettings], plan.id).settings


def finished_tasks(app: AppContext, settings: PlanSettings) -> dict[str, Finished]:
    """Return the tasks that are landed or verified as their files now stand."""
    commits, target = commits_of(app), settings.target
    earlier = {records.settings_of(app, run).entry: run for run in _tasks(app, settings.folder)}
    trailers = commits.lines_with(records.ENTRY_TRAILER, f"refs/heads/{target}") if target else set()
    finished: dict[str, Finished] = {}
    for task in settings.tasks:
        run = earlier.get(task.entry)
        if records.entry_trailer(task.entry) in trailers:
            finished[task.name] = Finished(run.id if run else None, is_landed=True)
        elif run and run.worktree and run.state.ended and finished.keys() >= set(task.after):
            report = records.report_of(app, run)
            if report.result == "verified" and not report.landed and commits.tip_of(run.worktree.branch):
                finished[task.name] = Finished(run.id, is_landed=False)
    return finished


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
