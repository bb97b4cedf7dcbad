"""Working through a plan: each task starts once those before it are done, a few at a time."""

import asyncio
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from retinue.core.errors import RetinueError, UsageError
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Reason, Run, State, Stop, short
from retinue.core.runs.usage import cost_text
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.interface import Admission
from retinue.services.runs.registry import kind_for
from retinue.services.tasks import prompts, records
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.groups.children import ChildTasks, GroupKind, filled
from retinue.services.tasks.groups.progress import Finished, finished_tasks
from retinue.services.tasks.kind import base_and_target, require_settled, uncommitted_note, with_grants
from retinue.services.tasks.rendering import plan_text
from retinue.services.tasks.report import PlanReport, TaskRow
from retinue.services.tasks.spec import (
    LandingOptions,
    PlannedTask,
    PlanRequest,
    PlanSettings,
    TaskOptions,
    TaskRequest,
    task_request,
)


class PlanKind(GroupKind[PlanSettings]):
    settings_type = PlanSettings

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        assert isinstance(request, PlanRequest)
        agents = [agent for task in request.tasks for agent in task.options.agents]
        admission = super().admit(app, with_grants(app, request, agents))
        return replace(admission, notes=(*admission.notes, *uncommitted_note(app)))

    def plan(self, app: AppContext, request: RunRequest) -> PlanSettings:
        assert isinstance(request, PlanRequest)
        options, commits = request.options, commits_of(app)
        if request.continues or options.after:
            raise UsageError(
                "bad_usage", "A plan takes neither --continue nor --after.", "Run it again instead."
            )
        require_settled(app, commits)
        base, target = base_and_target(commits, options.base)
        # Tasks that land each start from the target's latest commit.
        start = target if target and options.land and commits.tip_of(target) == base else base
        tasks = tuple(replace(task, options=replace(task.options, base=start)) for task in request.tasks)
        tried = set()
        for task in tasks:
            if (kind := (replace(task.options, checks=task.options.checks[:1]), task.budget)) not in tried:
                tried.add(kind)
                _try(app, request, task, target)
        return PlanSettings(
            folder=request.folder,
            tasks=tasks,
            jobs=request.jobs,
            land=options.land,
            target=target,
            apis=tuple(request.apis),
        )

    def other_agents(self, settings: PlanSettings) -> Sequence[str]:
        return list(dict.fromkeys(agent for task in settings.tasks for agent in task.options.agents))

    async def perform(self, app: AppContext, settings: PlanSettings, ctx: LiveRunContext) -> str:
        return await _Plan(app, ctx, settings).run()


def _try(app: AppContext, plan: PlanRequest, task: PlannedTask, target: str | None) -> None:
    """Admit a task as a trial, so that a problem shows before any agent starts."""
    budget = Budget(cost=plan.budget.cost).overridden_by(task.budget)
    flags = {name: getattr(plan, name) for name in ("fallback", "allow", "apis", "unattended")}
    request = task_request(task.options, model=task.model, budget=budget, target=target, **flags)
    try:
        kind_for(app, request).admit(app, request)
    except RetinueError as error:
        error.message = f"{plan.folder}/{task.name}: {error.message}"
        raise


class _Plan:
    def __init__(self, app: AppContext, ctx: LiveRunContext, settings: PlanSettings) -> None:
        self._app = app
        self._ctx = ctx
        self._settings = settings
        self._steps = Steps(app.ledger, ctx)
        self._tasks = ChildTasks(ctx, self._steps)
        self._rows = {
            task.name: TaskRow(name=task.name, author=task.options.agent, after=task.after)
            for task in settings.tasks
        }
        self._done: dict[str, str | None] = {}
        """The run of each task that is done, or None if it has landed."""
        self._earlier: dict[str, Finished] = {}

    async def run(self) -> str:
        async def look_back() -> dict[str, Finished]:
            return finished_tasks(self._app, self._settings)

        self._earlier = await self._steps.awaited_once("earlier", dict[str, Finished], look_back)
        for name, finished in self._earlier.items():
            if finished.status == "landed" or (finished.status == "verified" and not self._settings.land):
                self._carry_over(name, finished)
        try:
            async with self._tasks.stopped_on_exit():
                while self._advance():
                    self._publish()
                    await self._tasks.wait_for_one()
        except asyncio.CancelledError:
            for name, row in self._rows.items():
                if row.status == "working" and (run := self._tasks.run_of(name)):
                    self._rows[name] = filled(self._app, row, run)
            self._publish()
            raise
        text = self._publish(is_final=True)
        self._tasks.park_if_any_waits()
        if len(self._done) < len(self._rows):
            raise Stop(Reason.TASKS_FAILED, f"{len(self._done):,} of {len(self._rows):,} tasks done", text)
        return text

    def _carry_over(self, name: str, finished: Finished) -> None:
        row = self._rows[name]
        if finished.run and self._app.ledger.has_run(finished.run):
            row = filled(self._app, row, self._app.ledger.run(finished.run))
        is_landed = finished.status == "landed"
        self._rows[name] = replace(row, status=finished.status, landed=is_landed, detail=None)
        self._done[name] = None if is_landed else finished.run

    def _advance(self) -> bool:
        """Take in what has ended, start what can start, and return whether any task is at work."""
        for task in self._settings.tasks:
            row = self._rows[task.name]
            if row.status in ("working", "waiting"):
                self._take_in(row)
            elif row.status == "pending":
                self._start_or_skip(task)
        return bool(self._tasks.working)

    def _take_in(self, row: TaskRow) -> None:
        tasks, name = self._tasks, row.name
        if run := tasks.runs.get(name):
            self._rows[name] = filled(self._app, row, run)
            if run.state is State.COMPLETED:
                self._done[name] = run.id
        elif name in tasks.refusals:
            self._rows[name] = replace(row, status="skipped", detail=tasks.refusals[name])
        elif name in tasks.parked:
            run = tasks.run_of(name)
            row = filled(self._app, row, run) if run else row
            self._rows[name] = replace(row, status="waiting", detail=tasks.parked[name].detail)
        else:
            self._rows[name] = replace(row, status="working", detail=None)

    def _start_or_skip(self, task: PlannedTask) -> None:
        row = self._rows[task.name]
        undone = [name for name in task.after if name not in self._done]
        if failed := [
            name for name in undone if self._rows[name].status not in ("pending", "working", "waiting")
        ]:
            self._rows[task.name] = replace(
                row, status="skipped", detail=f"It comes after {', '.join(failed)}."
            )
        elif not undone and len(self._tasks.working) < self._settings.jobs:
            try:
                if not self._tasks.run_of(task.name):
                    self._ctx.enforce("cost")
            except Stop as stop:
                if stop.reason is Reason.CANCELLED:
                    raise
                self._rows[task.name] = replace(row, status="skipped", detail=stop.detail)
                return
            self._rows[task.name] = replace(row, status="working")
            self._tasks.start(task.name, *self._request(task))

    def _request(self, task: PlannedTask) -> tuple[TaskRequest, str]:
        settings = self._settings
        request = partial(task_request, model=task.model, apis=settings.apis, budget=task.budget)
        if (finished := self._earlier.get(task.name)) and finished.run:
            earlier = records.latest_of(self._app, self._app.ledger.run(finished.run))
            if finished.status == "cancelled":
                return request(replace(task.options, base=None), continues=earlier), prompts.GO_ON
            options = TaskOptions(agent=records.settings_of(self._app, earlier).agent, land=True)
            return request(options, continues=earlier, landing=LandingOptions()), "Land it."
        after = tuple(filter(None, map(self._done.get, task.after)))
        return request(
            replace(task.options, after=after), target=settings.target, entry=task.entry
        ), task.prompt

    def _publish(self, *, is_final: bool = False) -> str:
        rows = tuple(self._rows.values())
        command = _next_command(self._ctx.journal.run, rows) if is_final and not self._tasks.parked else None
        report = PlanReport(
            tasks=rows,
            done=len(self._done),
            cost=self._ctx.usage.cost,
            cost_text=cost_text(self._ctx.usage),
            next=command,
        )
        text = self._ctx.hide_secrets(plan_text(report))
        self._steps.report(text, msgspec.json.encode(report).decode())
        return text


def _next_command(plan: Run, rows: Sequence[TaskRow]) -> str | None:
    if any(row.status == "verified" for row in rows):
        return f"retinue land {short(plan.id)}"
    return next((f"retinue show {short(row.run)}" for row in rows if row.run and not row.landed), None)
