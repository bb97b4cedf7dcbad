"""Finding tasks in the ledger, and what became of them."""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from retinue.core.runs.events import RunCreated
from retinue.core.runs.run import AGENT, CONTEST, TASK, Run
from retinue.services.context.app import AppContext
from retinue.services.history.queries import latest_report
from retinue.services.runs.local.workflow import WorkflowSpec
from retinue.services.tasks.commits import Commits
from retinue.services.tasks.report import ContestReport, TaskReport
from retinue.services.tasks.spec import PlanEntry, TaskSettings

ENTRY_TRAILER = "Retinue-Task: "
_Report = TypeVar("_Report")


def latest_of(app: AppContext, run: Run) -> Run:
    """Return the latest run of the task that a run is, works for or has chosen, or else the run."""
    if run.kind == AGENT and run.parent and (parent := app.reader.run(run.parent)).kind == TASK:
        run = parent
    contest = report_as(app, run, ContestReport) if run.kind == CONTEST else None
    if contest and contest.winner:
        run = app.reader.run(contest.winner)
    return app.reader.run(app.reader.runs_of_conversation(run.conversation)[-1].id) if run.worktree else run


def report_as(app: AppContext, run: Run, shape: type[_Report]) -> _Report | None:
    report = latest_report(app, run)
    return msgspec.convert(report.fields, shape) if report else None


def report_of(app: AppContext, run: Run) -> TaskReport:
    """Return a task's report as of one of its runs, which may have ended before it made one."""
    runs = app.reader.runs_of_conversation(run.conversation)
    until = [each.id for each in runs].index(run.id)
    return next(filter(None, (report_as(app, each, TaskReport) for each in runs[until::-1])), TaskReport())


def settings_of(app: AppContext, run: Run) -> TaskSettings:
    return app.reader.spec_as(WorkflowSpec[TaskSettings], run.id).settings


def prompt_of(app: AppContext, run: Run) -> str:
    created = next(app.reader.events(run.id)).fact
    assert isinstance(created, RunCreated)
    return created.prompt


def requests_of(app: AppContext, run: Run) -> Iterator[str]:
    """Yield all that a task's author was asked to do, the oldest first."""
    for each in app.reader.runs_of_conversation(run.conversation):
        if each.kind != TASK or not (landing := settings_of(app, each).landing):
            yield prompt_of(app, each)
        elif landing.adopts and app.reader.has_run(landing.adopts):
            yield from requests_of(app, app.reader.run(landing.adopts))


def author_of(app: AppContext, run: Run, agent: str) -> Run | None:
    """Return an agent's latest run as the author in the runs of a task before this one."""
    earlier = (each for each in app.reader.runs_of_conversation(run.conversation) if each.id != run.id)
    children = [child for each in earlier for child in app.reader.children(each.id)]
    written = [child for child in children if ":fix:" in (child.key or "") and child.agent == agent]
    return written[-1] if written else None


def run_trailer(task: str) -> str:
    """Return the line by which a commit names its task."""
    return f"Retinue-Run: {task}"


def entry_trailer(entry: PlanEntry) -> str:
    """Return the line by which a commit names its task's file, which outlasts the ledger's record."""
    return f"{ENTRY_TRAILER}{entry.path} {entry.digest}"


def has_landed(commits: Commits, run: Run, target: str, commit: str | None) -> bool:
    """Return whether a branch has a commit's work, through Retinue or because someone merged it.

    With no commit, any work of the run's conversation counts.
    """
    assert run.worktree
    ref, trailer = f"refs/heads/{target}", run_trailer(run.conversation)
    if commit and commits.resolve(commit):
        if commits.contains(ref, commit):
            return True
        # The last such line names the very run that made the commit.
        lines = [line for line in commits.message_of(commit).split("\n") if line.startswith(run_trailer(""))]
        trailer = lines[-1] if trailer in lines else trailer
    return bool(commits.with_line(trailer, f"{run.worktree.base}..{ref}"))
