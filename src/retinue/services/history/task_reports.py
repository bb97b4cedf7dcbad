"""A task's report as the JSON that the APIs give with its run."""

from typing import Any

from retinue.core.runs.run import CONTEST, PLAN, TASK, Run
from retinue.services.context.app import AppContext
from retinue.services.history.queries import latest_report

TASK_KINDS = (TASK, CONTEST, PLAN)
"""The kinds of run that are a task, or start tasks."""


def report_field(app: AppContext, run: Run) -> dict[str, Any]:
    """Return the `report` to add to a run's JSON, or nothing if it is no task or has made none yet."""
    report = latest_report(app, run) if run.kind in TASK_KINDS else None
    return {"report": report.fields} if report else {}
