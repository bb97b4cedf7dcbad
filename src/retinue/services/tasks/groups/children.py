"""Starting tasks as children, and describing each in a row."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

from msgspec.structs import replace

from retinue.core.errors import RetinueError, StorageError
from retinue.core.runs.budget import Budget
from retinue.core.runs.holds import soonest_first
from retinue.core.runs.run import AGENT, CONTEST, TASK, Reason, Run, Stop
from retinue.core.runs.usage import cost_text
from retinue.services.admission.request import RunRequest
from retinue.services.context import children
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.workflow import WorkflowKind
from retinue.services.tasks import records
from retinue.services.tasks.report import ContestReport, PlanReport, TaskReport, TaskRow

Settings = TypeVar("Settings")
_APPROVAL_POLL_SECONDS = 0.5


class GroupKind(WorkflowKind[Settings], Generic[Settings]):
    """A kind whose run only starts tasks. `--max-cost` bounds them together, and other limits each one."""

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        admission = super().admit(app, request)
        spec = replace(admission.spec, budget=Budget(cost=request.budget.cost), has_default_limits=False)
        return replace(admission, spec=spec)


class ChildTasks:
    """The tasks that a run has started. One that parks holds up no other."""

    def __init__(self, ctx: LiveRunContext, steps: Steps) -> None:
        self.runs: dict[str, Run] = {}
        """The tasks that have ended, by name."""
        self.refusals: dict[str, str] = {}
        """Why each task that could not start did not."""
        self.parked: dict[str, Stop] = {}
        self._ctx = ctx
        self._steps = steps
        self._requests: dict[str, tuple[RunRequest, str]] = {}
        self._working: dict[asyncio.Task[None], str] = {}

    @property
    def working(self) -> Collection[str]:
        return self._working.values()

    def start(self, name: str, request: RunRequest, prompt: str) -> None:
        self._requests[name] = request, prompt
        self._working[asyncio.create_task(self._perform(name, request, prompt))] = name

    async def wait_for_one(self) -> None:
        """Wait until a task ends or parks. Meanwhile, go on with any that no longer has to wait."""
        while True:
            timeout = _APPROVAL_POLL_SECONDS if self.parked else None
            done, _ = await asyncio.wait(self._working, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            for name, stop in list(self.parked.items()):
                run = self.run_of(name)
                is_decided = run and (
                    run.state.ended
                    or (stop.reason is Reason.APPROVAL and not run.approval)
                    or _has_passed(stop)
                )
                if is_decided and name not in self.working:
                    del self.parked[name]
                    self.start(name, *self._requests[name])
            for task in done:
                del self._working[task]
                task.result()
            if done:
                return

    def run_of(self, name: str) -> Run | None:
        app, run = self._ctx.journal.app, self._ctx.run
        return next((each for each in reversed(app.ledger.children(run)) if name_of(each) == name), None)

    def park_if_any_waits(self) -> None:
        """Raise the stop of the oldest task that waits, which is the one that a reply to this run reaches.

        In the queue a hold comes first, or its task would sleep until the others had their replies.
        """
        journal = self._ctx.journal
        names = [*map(name_of, children.unended(journal.app, self._ctx.run)), *self.parked]
        stops = [self.parked[name] for name in names if name in self.parked]
        if journal.ancestry[-1].run.queued:
            stops.sort(key=lambda stop: soonest_first(stop.hold))
        if stops:
            raise stops[0]

    @asynccontextmanager
    async def stopped_on_exit(self) -> AsyncIterator[None]:
        journal = self._ctx.journal
        try:
            yield
        except Exception as error:  # The others park, and are not cancelled.
            journal.stopping = error if isinstance(error, Stop) else Stop(Reason.INTERRUPTED)
            raise
        finally:
            for task in self._working:
                task.cancel()
            await asyncio.gather(*self._working, return_exceptions=True)

    async def _perform(self, name: str, request: RunRequest, prompt: str) -> None:
        ctx = self._ctx
        request = replace(request, fallback=ctx.spec.fallback) if request.kind != AGENT else request
        try:
            result = await self._steps.gated(
                f"task:{name}", lambda call: ctx.start_child(call, request, prompt)
            )
        except Stop as stop:
            if stop.reason.state.ended:
                raise
            self.parked[name] = stop
        except RetinueError as error:
            if isinstance(error, StorageError):
                raise
            self.parked[name] = Stop(Reason.INTERRUPTED, f"{name}: {error}")
        else:
            if run := children.child_of(ctx.journal, result.call):
                self.runs[name] = run
            else:
                self.refusals[name] = result.text


def _has_passed(stop: Stop) -> bool:
    return bool(stop.hold and stop.hold.until and stop.hold.until.timestamp() <= time.time())


def name_of(child: Run) -> str:
    """Return the name that a child was started under, which its key holds."""
    is_task = child.kind in (TASK, CONTEST)
    return children.step_of(child).removeprefix("task:") if is_task else ""


def rows_of(app: AppContext, run: Run) -> tuple[TaskRow, ...]:
    """Return the rows in the latest report of a plan or a contest."""
    if run.kind == CONTEST:
        return (records.report_as(app, run, ContestReport) or ContestReport()).candidates
    return (records.report_as(app, run, PlanReport) or PlanReport(tasks=())).tasks


def filled(app: AppContext, row: TaskRow, run: Run) -> TaskRow:
    """Return a row with what its task's record says."""
    report = records.report_as(app, run, TaskReport) or TaskReport()
    return replace(
        row,
        run=run.id,
        status=report.status if run.state.ended else "working" if run.state.active else "waiting",
        result=report.result if run.state.ended else None,
        landed=report.landed,
        fallback=report.fallback,
        commit=report.commit,
        attempts=report.attempts,
        diff_size=report.diff_size,
        cost=run.usage.cost,
        cost_text=cost_text(run.usage),
        seconds=round(run.usage.seconds, 1),
        detail=(run.detail or run.reason)
        if run.reason is not Reason.ANSWERED and not run.state.active
        else None,
    )
