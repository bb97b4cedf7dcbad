"""Runs: submitting, reading and deciding."""

import asyncio
from typing import Annotated, Any

from msgspec import Meta, Struct

from retinue.core.limits import KEY_CHARACTERS
from retinue.core.permissions.approvals import Approval, Scope, Verdict
from retinue.core.permissions.effects import Capability
from retinue.core.runs import run as stored
from retinue.core.runs.budget import Budget
from retinue.core.tokens import TokenScope
from retinue.hosts.http.api.parameters import Id, Limit
from retinue.hosts.http.api.reports import ReportedRun, with_report
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.limits import PAGE_ITEMS
from retinue.hosts.http.routing import Routes, WithStatus
from retinue.services.admission.request import RunRequest
from retinue.services.history import queries
from retinue.services.runs import lifecycle
from retinue.services.runs.execution.process import detach
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import submit
from retinue.services.tasks import limits, records
from retinue.services.tasks.spec import TaskOptions, task_request

routes = Routes("runs")
_Name = Annotated[str, Meta(min_length=1, max_length=255)]


class _Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    agent: _Name
    prompt: str
    workspace: Id | None = None
    key: Annotated[str, Meta(min_length=1, max_length=KEY_CHARACTERS)] | None = None
    continues: Id | None = None
    model: str | None = None
    fallback: _Name | None = None
    allow: list[Capability] = []
    apis: list[str] = []
    budget: Budget = Budget()
    unattended: bool = False


class Submission(_Request, frozen=True, kw_only=True):
    """A request for a run. The fields are the flags of `retinue ask`."""

    worktree: bool = False
    schema: dict[str, Any] | None = None


class TaskSubmission(_Request, frozen=True, kw_only=True):
    """A request for a task. The fields are the flags of `retinue task`."""

    checks: list[str] = []
    attempts: Annotated[int, Meta(ge=1, le=limits.MOST_ATTEMPTS)] | None = None
    review: _Name | None = None
    base: _Name | None = None
    after: list[Id] = []
    best_of: Annotated[int, Meta(ge=1, le=limits.CANDIDATES)] | None = None
    land: bool = False


class RunPage(Struct, frozen=True):
    runs: list[ReportedRun]
    next: str | None
    """The `before` of the next page."""


class Answer(Struct, frozen=True, forbid_unknown_fields=True):
    text: str


class Consent(Struct, frozen=True, forbid_unknown_fields=True):
    scope: Scope = "once"


class Denial(Struct, frozen=True, forbid_unknown_fields=True):
    message: str | None = None


class Reconciliation(Struct, frozen=True, forbid_unknown_fields=True):
    happened: bool
    message: str | None = None


@routes.post("/runs", TokenScope.RUN, {202: "It is stored, or was already under this key."})
def submit_run(ctx: RequestContext, body: Submission) -> WithStatus[ReportedRun]:
    """Queue a run.

    The same `key`, or `Idempotency-Key` header, gives the same run again. To `allow` a capability, exceed the
    user's budget, name a `local:` model, ask a member of the team or continue a conversation for which a rule
    was approved takes the scope `approve` too.
    """
    earlier = ctx.holder.run(body.continues) if body.continues else None
    request = RunRequest(
        agent=body.agent, worktree=body.worktree, schema=body.schema, continues=earlier, **_flags(body)
    )
    return _queue(ctx, request, body)


@routes.post("/tasks", TokenScope.RUN, {202: "It is stored, or was already under this key."})
def submit_task(ctx: RequestContext, body: TaskSubmission) -> WithStatus[ReportedRun]:
    """Queue a task, which works in a worktree of its own until the checks pass.

    It may write and run commands, so it takes the scope `approve` too. It is a run like any other, with a
    `report` once it has begun.
    """
    options = TaskOptions(
        agent=body.agent,
        checks=tuple(body.checks),
        attempts=body.attempts,
        review=body.review,
        base=body.base,
        after=tuple(ctx.holder.run(each).id for each in body.after),
        best_of=body.best_of,
        land=body.land,
    )
    earlier = records.latest_of(ctx.app, ctx.holder.run(body.continues)) if body.continues else None
    return _queue(ctx, task_request(options, continues=earlier, **_flags(body)), body)


@routes.get("/runs")
def list_runs(
    ctx: RequestContext, workspace: Id | None = None, limit: Limit = PAGE_ITEMS, before: Id | None = None
) -> RunPage:
    """List runs, newest first: of one workspace, or of all that the token is valid in."""
    runs, following = ctx.holder.page_of_runs(workspace, limit, before)
    return RunPage([with_report(ctx.app, each) for each in runs], following)


@routes.get("/runs/{run}")
def get_run(ctx: RequestContext, run: Id) -> ReportedRun:
    """Read a run."""
    return with_report(ctx.app, ctx.holder.run(run))


@routes.get("/runs/{run}/children")
def list_children(ctx: RequestContext, run: Id) -> list[ReportedRun]:
    """List the runs that a run delegated, oldest first."""
    return [with_report(ctx.app, each) for each in queries.children(ctx.app, ctx.holder.run(run).id)]


@routes.post("/runs/{run}/cancel", TokenScope.RUN)
def cancel_run(ctx: RequestContext, run: Id) -> ReportedRun:
    """Stop a run, its children and their commands."""
    return with_report(ctx.app, asyncio.run(lifecycle.cancel(ctx.app, ctx.holder.run(run))))


@routes.post("/runs/{run}/resume", TokenScope.APPROVE)
def resume_run(ctx: RequestContext, run: Id) -> ReportedRun:
    """Resume an interrupted run, under the policy that it was accepted with."""
    return _detached(ctx, lifecycle.resume(ctx.app, ctx.holder.run(run)))


@routes.post("/runs/{run}/answer", TokenScope.RUN)
def answer_run(ctx: RequestContext, run: Id, body: Answer) -> ReportedRun:
    """Answer a run that asked a question or is blocked.

    Where it was allowed more than the settings allow, that takes the scope `approve` too.
    """
    return _detached(ctx, ctx.holder.answer(ctx.holder.run(run), body.text))


@routes.post("/runs/{run}/reconcile", TokenScope.APPROVE)
def reconcile_run(ctx: RequestContext, run: Id, body: Reconciliation) -> ReportedRun:
    """Say whether an interrupted call happened."""
    submitted = lifecycle.reconcile(
        ctx.app, ctx.holder.run(run), happened=body.happened, message=body.message
    )
    return _detached(ctx, submitted)


@routes.get("/approvals")
def list_approvals(ctx: RequestContext) -> list[Approval]:
    """List the calls that wait for a verdict, newest first."""
    return ctx.holder.approvals()


@routes.post("/approvals/{approval}/approve", TokenScope.APPROVE)
def approve(ctx: RequestContext, approval: Id, body: Consent) -> ReportedRun:
    """Approve a waiting call. The result is the root of its run's tree."""
    return _detached(ctx, lifecycle.decide(ctx.app, ctx.holder.approval(approval), Verdict(True, body.scope)))


@routes.post("/approvals/{approval}/deny", TokenScope.APPROVE)
def deny(ctx: RequestContext, approval: Id, body: Denial) -> ReportedRun:
    """Deny a waiting call, with a message for the model."""
    verdict = Verdict(False, message=body.message)
    return _detached(ctx, lifecycle.decide(ctx.app, ctx.holder.approval(approval), verdict))


def _flags(body: _Request) -> dict[str, Any]:
    names = ("model", "fallback", "allow", "apis", "budget", "unattended")
    # An `Idempotency-Key` comes again when a response was lost, which asks for no second attempt.
    return {name: getattr(body, name) for name in names} | {"queue": True, "retries": bool(body.key)}


def _queue(ctx: RequestContext, request: RunRequest, body: _Request) -> WithStatus[ReportedRun]:
    admission = ctx.holder.admit(request, body.workspace)
    key = body.key or ctx.request.headers.get("idempotency-key")
    return WithStatus(202, _detached(ctx, submit(ctx.app, admission, body.prompt, key=key)))


def _detached(ctx: RequestContext, submitted: ClaimedRun | stored.Run) -> ReportedRun:
    return with_report(ctx.app, detach(ctx.app, submitted))
