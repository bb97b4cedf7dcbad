"""A run as the API gives it, with its report. The classes' names are those of OpenAPI's components."""

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import asdict

from retinue.core.runs import run as stored
from retinue.services.context.app import AppContext
from retinue.services.history.task_reports import report_field
from retinue.services.tasks import report


class TaskReport(report.ContestReport, frozen=True, kw_only=True, tag_field="kind", tag="task"):
    """What a task did and found. With several candidates it is the best one's, and lists them all."""


class PlanReport(report.PlanReport, frozen=True, kw_only=True, tag_field="kind", tag="plan"):
    """How each task of a plan stands."""


class Run(stored.Run, frozen=True, kw_only=True):
    """One request, to an agent or for a job such as a sync, with its events and one outcome."""

    report: TaskReport | PlanReport | UnsetType = UNSET


def with_report(app: AppContext, run: stored.Run) -> Run:
    shape: type[TaskReport | PlanReport] = PlanReport if run.kind == stored.PLAN else TaskReport
    fields = report_field(app, run).get("report")
    return Run(**asdict(run), report=msgspec.convert(fields, shape) if fields else UNSET)
