"""Tasks in Python: their options, and runs that come with their report."""

from collections.abc import Sequence
from typing import Any, TypedDict

from msgspec.structs import asdict

from retinue.core.ports.drivers import Attendant
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import CONTEST, PLAN, Run
from retinue.hosts.python.arguments import as_list, find
from retinue.services.context.app import AppContext
from retinue.services.tasks import records
from retinue.services.tasks.report import ContestReport, PlanReport, TaskReport
from retinue.services.tasks.spec import TaskOptions


class TaskRun(Run, frozen=True, kw_only=True):
    """A task, or a contest between candidates for one."""

    report: TaskReport
    """What it has found so far. A contest has a `ContestReport`."""


class PlanRun(Run, frozen=True, kw_only=True):
    """A run through a folder of tasks."""

    report: PlanReport


class LandFlags(TypedDict, total=False):
    """What `land` accepts: the flags that shape any run."""

    model: str | None
    fallback: str | None
    allow: Sequence[str]
    apis: Sequence[str]
    budget: Budget | None
    unattended: bool
    attendant: Attendant


class PlanFlags(LandFlags, total=False):
    """What `plan` accepts: the flags of `retinue task --plan`."""

    checks: Sequence[str]
    attempts: int | None
    review: str | None
    base: str | None
    best_of: int | None
    land: bool
    key: str | None
    queue: bool


class TaskFlags(PlanFlags, total=False):
    """What `task` accepts: the flags of `retinue task`."""

    after: Sequence[Run | str] | Run
    continues: Run | str | None


def task_options(agent: str, flags: TaskFlags) -> TaskOptions:
    after = flags.get("after", ())
    earlier = [after] if isinstance(after, Run | str) else after
    return TaskOptions(
        agent=agent,
        checks=tuple(as_list(flags.get("checks", ()))),
        attempts=flags.get("attempts"),
        review=flags.get("review"),
        base=flags.get("base"),
        after=tuple(each.id if isinstance(each, Run) else each for each in earlier),
        best_of=flags.get("best_of"),
        land=flags.get("land", False),
    )


def request_fields(app: AppContext, flags: TaskFlags) -> dict[str, Any]:
    """Return the fields of a `RunRequest` that the flags give."""
    continues = flags.get("continues")
    fields = {
        "model": flags.get("model"),
        "fallback": flags.get("fallback"),
        "allow": as_list(flags.get("allow", ())),
        "apis": as_list(flags.get("apis", ())),
        "budget": flags.get("budget") or Budget(),
        "unattended": flags.get("unattended", False),
        "queue": flags.get("queue", False),
    }
    if continues is None:
        return fields
    return fields | {"continues": records.latest_of(app, find(app, continues))}


def with_typed_report(app: AppContext, run: Run) -> TaskRun | PlanRun:
    if run.kind == PLAN:
        return PlanRun(**asdict(run), report=records.report_as(app, run, PlanReport) or PlanReport(tasks=()))
    shape = ContestReport if run.kind == CONTEST else TaskReport
    return TaskRun(**asdict(run), report=records.report_as(app, run, shape) or shape())
