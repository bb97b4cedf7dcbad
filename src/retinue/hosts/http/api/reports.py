"""A run as the API gives it, with its report."""

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import asdict

from retinue.core.runs.run import PLAN, Run
from retinue.services.context.app import AppContext
from retinue.services.history.task_reports import report_field
from retinue.services.tasks.report import ContestReport, PlanReport


class TaggedTaskReport(ContestReport, frozen=True, kw_only=True, tag_field="kind", tag="task"):
    """What a task did and found. With several candidates it is the best one's, and lists them all."""


class TaggedPlanReport(PlanReport, frozen=True, kw_only=True, tag_field="kind", tag="plan"):
    """How each task of a plan stands."""


class ReportedRun(Run, frozen=True, kw_only=True):
    """One request, to an agent or for a job such as a sync, with its events and one outcome."""

    report: TaggedTaskReport | TaggedPlanReport | UnsetType = UNSET


# These are the names of their OpenAPI components.
ReportedRun.__name__ = "Run"
TaggedTaskReport.__name__ = "TaskReport"
TaggedPlanReport.__name__ = "PlanReport"


def with_report(app: AppContext, run: Run) -> ReportedRun:
    shape: type[TaggedTaskReport | TaggedPlanReport] = (
        TaggedPlanReport if run.kind == PLAN else TaggedTaskReport
    )
    fields = report_field(app, run).get("report")
    return ReportedRun(**asdict(run), report=msgspec.convert(fields, shape) if fields else UNSET)
