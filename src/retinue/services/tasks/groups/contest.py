"""The best of several: candidates work at once, and the checks and then the reviewer or the size choose."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from retinue.core.errors import UsageError
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Reason, Run, State, Stop, short
from retinue.core.runs.usage import cost_text
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.workflow import WorkflowSpec
from retinue.services.tasks import prompts, records
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.groups.children import ChildTasks, GroupKind, filled
from retinue.services.tasks.kind import TaskKind, with_grants
from retinue.services.tasks.rendering import task_text
from retinue.services.tasks.report import ContestReport, Result, TaskRow
from retinue.services.tasks.review import Choice, choice_schema, reviewer_request
from retinue.services.tasks.spec import ContestRequest, LandingOptions, PlanEntry, TaskOptions, TaskRequest

_RANKS: Sequence[Result] = ("verified", "flagged", "unchecked", "rejected", "failing", "unchanged")


class ContestSettings(Struct, frozen=True, kw_only=True):
    options: TaskOptions
    """Its `base` is a commit and its `after` has whole ids, so that all candidates start alike."""
    target: str | None
    model: str | None
    apis: tuple[str, ...]
    budget: Budget
    entry: PlanEntry | None


class ContestKind(GroupKind[ContestSettings]):
    settings_type = ContestSettings

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        assert isinstance(request, ContestRequest)
        return super().admit(app, with_grants(app, request, request.options.agents))

    def plan(self, app: AppContext, request: RunRequest) -> ContestSettings:
        assert isinstance(request, ContestRequest)
        if request.continues:
            raise UsageError("bad_usage", "--continue works with only one agent.", "Name only one.")
        trial = TaskRequest(**asdict(replace(request, agent=TaskRequest.kind)))
        for author in dict.fromkeys(request.options.authors):
            options = replace(request.options, agent=author, best_of=None)
            spec = TaskKind().admit(app, replace(trial, options=options)).spec
        assert isinstance(spec, WorkflowSpec)
        return ContestSettings(
            options=replace(request.options, base=spec.settings.base, after=spec.settings.after),
            target=spec.settings.target,
            model=request.model,
            apis=tuple(request.apis),
            budget=request.budget,
            entry=request.entry,
        )

    def other_agents(self, settings: ContestSettings) -> Sequence[str]:
        return settings.options.agents

    async def perform(self, app: AppContext, settings: ContestSettings, ctx: LiveRunContext) -> str:
        return await _Contest(app, ctx, settings).run()


class _Contest:
    def __init__(self, app: AppContext, ctx: LiveRunContext, settings: ContestSettings) -> None:
        self._app = app
        self._ctx = ctx
        self._settings = settings
        self._steps = Steps(app.ledger, ctx)
        self._tasks = ChildTasks(ctx, self._steps)
        self._prompt = records.prompt_of(app, ctx.journal.run)
        self._authors = {str(number): name for number, name in enumerate(settings.options.authors, 1)}

    async def run(self) -> str:
        tasks, options = self._tasks, self._settings.options
        async with tasks.stopped_on_exit():
            for name, author in self._authors.items():
                request = self._request(replace(options, agent=author, best_of=None, land=False))
                tasks.start(name, request, self._prompt)
            await self._finish()
            if not tasks.runs:
                raise Stop(Reason.TASKS_FAILED, next(iter(tasks.refusals.values())), self._publish())
            winner, why = await self._choose()
            report = records.report_of(self._app, winner)
            if options.land and report.result == "verified":
                request = self._request(TaskOptions(agent=report.author, land=True))
                tasks.start(
                    "landing", replace(request, continues=winner, landing=LandingOptions()), "Land it."
                )
                await self._finish()
        last = tasks.runs.get("landing", winner)
        text = self._publish(last, winner=winner.id, choice=why)
        if refusal := tasks.refusals.get("landing"):
            raise Stop(Reason.NOT_LANDED, refusal, text)
        if last.state is not State.COMPLETED:
            reason = last.reason if last.state is State.FAILED else None
            raise Stop(reason or Reason.TASKS_FAILED, last.detail, text)
        return text

    def _request(self, options: TaskOptions) -> TaskRequest:
        settings = self._settings
        return TaskRequest(
            options=options,
            target=settings.target,
            entry=settings.entry,
            model=settings.model,
            apis=settings.apis,
            budget=settings.budget,
        )

    async def _finish(self) -> None:
        while self._tasks.working:
            self._publish()
            await self._tasks.wait_for_one()
        self._publish()
        self._tasks.park_if_any_waits()

    async def _choose(self) -> tuple[Run, str]:
        runs = [run for name in self._authors if (run := self._tasks.runs.get(name))]
        reports = {run.id: records.report_of(self._app, run) for run in runs}
        best = min((report.result for report in reports.values()), key=_RANKS.index)
        finalists = [run for run in runs if reports[run.id].result == best]
        if len(finalists) == 1:
            return finalists[0], f"It alone is {best}." if best == "verified" else "None is verified."
        why = "It is the smallest change." if best == "verified" else "None is verified."
        if best == "verified" and (reviewer := self._settings.options.review):
            ctx, commits = self._ctx, commits_of(self._app)
            patches = [commits.patch(reports[run.id].base, reports[run.id].commit or "") for run in finalists]
            schema, budget = choice_schema(len(finalists)), self._settings.budget
            request = reviewer_request(self._app, reviewer, schema, budget)
            prompt = prompts.choice(self._prompt, patches)
            answer = await self._steps.gated("choice", lambda call: ctx.start_child(call, request, prompt))
            if not answer.error:
                choice = msgspec.json.decode(answer.text, type=Choice, strict=False)
                return finalists[choice.candidate - 1], f"{reviewer} chose it. {choice.reason}".strip()
            why += f" {reviewer} made no choice."
        return min(
            finalists, key=lambda run: reports[run.id].diff_size.added + reports[run.id].diff_size.removed
        ), why

    def _publish(self, best: Run | None = None, winner: str | None = None, choice: str = "") -> str:
        rows = []
        for name, author in self._authors.items():
            row = TaskRow(name=name, author=author, status="working")
            if refusal := self._tasks.refusals.get(name):
                row = replace(row, status="skipped", detail=refusal)
            run = self._tasks.run_of(name)
            rows.append(filled(self._app, row, run) if run else row)
        fields = (
            asdict(records.report_of(self._app, best)) if best else {"subject": self._ctx.journal.run.title}
        )
        if best and best.state is not State.COMPLETED and fields["result"] != "verified":
            fields["next"] = f"retinue compare {short(self._ctx.run)}"
        fields |= {
            "cost": self._ctx.usage.cost,
            "cost_text": cost_text(self._ctx.usage),
            "candidates": tuple(rows),
            "winner": winner,
            "choice": choice,
        }
        report = ContestReport(**fields)
        text = self._ctx.hide_secrets(task_text(report))
        self._steps.report(text, msgspec.json.encode(report).decode())
        return text
