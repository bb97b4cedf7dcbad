"""Runs: submitting, reading and deciding."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from retinue.core.errors import NotFoundError
from retinue.core.limits import KEY_CHARACTERS
from retinue.core.permissions.approvals import Approval, Scope, Verdict
from retinue.core.permissions.effects import Capability
from retinue.core.runs.budget import DEFAULT_BUDGET, Budget
from retinue.core.runs.run import Run
from retinue.core.tokens import TokenScope
from retinue.hosts.http.api.parameters import Id, Limit
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.errors import HttpError
from retinue.hosts.http.limits import PAGE_ITEMS
from retinue.hosts.http.routing import Routes, WithStatus
from retinue.models.kinds import LOCAL
from retinue.services.access.elevation import has_approved_rule, is_tree_elevated
from retinue.services.admission.review import RunRequest, admit
from retinue.services.runs import resumption
from retinue.services.runs.creation import enqueue
from retinue.services.runs.execution.execute import ClaimedRun
from retinue.services.runs.execution.process import detach
from retinue.services.runs.local import cancellation

routes = Routes("runs")


class Submission(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The flags of `retinue ask`."""

    agent: Annotated[str, Meta(min_length=1, max_length=255)]
    prompt: str
    workspace: Id | None = None
    key: Annotated[str, Meta(min_length=1, max_length=KEY_CHARACTERS)] | None = None
    continues: Id | None = None
    model: str | None = None
    allow: list[Capability] = []
    apis: list[str] = []
    budget: Budget = Budget()
    unattended: bool = False
    worktree: bool = False


class RunPage(Struct, frozen=True):
    runs: list[Run]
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
def submit_run(ctx: RequestContext, body: Submission) -> WithStatus[Run]:
    """Queue a run.

    The same `key`, or `Idempotency-Key` header, gives the same run again. To `allow` a capability, exceed the
    user's budget, name a `local:` model, ask a member of the team or continue a conversation for which a rule
    was approved takes the scope `approve` too.
    """
    earlier = ctx.run(body.continues) if body.continues else None
    app = ctx.enter(body.workspace or (earlier.workspace if earlier else None))
    if not app.workspace.root.is_dir():
        raise NotFoundError("workspace_not_found", f"The workspace {app.workspace.root} is gone.")
    if body.allow:
        ctx.require(TokenScope.APPROVE, "Allowing a capability")
    if earlier and not ctx.token.may(TokenScope.APPROVE) and has_approved_rule(app, earlier):
        ctx.require(TokenScope.APPROVE, "Continuing a conversation for which a rule was approved")
    if (body.model or "").startswith(f"{LOCAL}:"):
        ctx.require(TokenScope.APPROVE, "Naming a model to download or load")
    flags = {
        name: getattr(body, name) for name in ("agent", "model", "allow", "apis", "unattended", "worktree")
    }
    admission = admit(app, RunRequest(queue=True, continues=earlier, budget=body.budget, **flags))
    if admission.member:
        ctx.require(TokenScope.APPROVE, "Asking a member, whom no policy holds,")
        if not ctx.reaches_folder(admission.member.folder):
            message = f"The token `{ctx.token.name}` is not for the workspace of `{body.agent}`."
            raise HttpError(403, "workspace_denied", message, "See `GET /team`.")
    if body.budget.stated and not ctx.token.may(TokenScope.APPROVE):
        usual = admit(app, RunRequest(queue=True, continues=earlier, **flags)).spec.budget
        if body.budget.capped_by(DEFAULT_BUDGET.overridden_by(usual)) != body.budget:
            ctx.require(TokenScope.APPROVE, "Raising the budget")
    key = body.key or ctx.request.headers.get("idempotency-key")
    return WithStatus(202, enqueue(app, admission, body.prompt, continues=earlier, key=key))


@routes.get("/runs")
def list_runs(
    ctx: RequestContext, workspace: Id | None = None, limit: Limit = PAGE_ITEMS, before: Id | None = None
) -> RunPage:
    """List runs, newest first: of one workspace, or of all that the token has."""
    return page_of_runs(ctx, workspace, limit, before)


@routes.get("/runs/{run}")
def get_run(ctx: RequestContext, run: Id) -> Run:
    """Read a run."""
    return ctx.run(run)


@routes.get("/runs/{run}/children")
def list_children(ctx: RequestContext, run: Id) -> list[Run]:
    """List the runs that it delegated, oldest first."""
    return ctx.app.reader.children(ctx.run(run).id)


@routes.post("/runs/{run}/cancel", TokenScope.RUN)
def cancel_run(ctx: RequestContext, run: Id) -> Run:
    """Stop a run, its children and their commands."""
    return asyncio.run(cancellation.cancel(ctx.app, ctx.run(run)))


@routes.post("/runs/{run}/resume", TokenScope.APPROVE)
def resume_run(ctx: RequestContext, run: Id) -> Run:
    """Carry on an interrupted run, under the policy that it was accepted with."""
    return _set_going(ctx, resumption.resume(ctx.app, ctx.run(run)))


@routes.post("/runs/{run}/answer", TokenScope.RUN)
def answer_run(ctx: RequestContext, run: Id, body: Answer) -> Run:
    """Answer a run that asked a question or is blocked.

    Where it was allowed more than the settings allow, that takes the scope `approve` too.
    """
    found = ctx.run(run)
    if not ctx.token.may(TokenScope.APPROVE) and is_tree_elevated(ctx.app, found):
        ctx.require(TokenScope.APPROVE, "Answering a run that was allowed more than the settings allow")
    return _set_going(ctx, resumption.answer(ctx.app, found, body.text))


@routes.post("/runs/{run}/reconcile", TokenScope.APPROVE)
def reconcile_run(ctx: RequestContext, run: Id, body: Reconciliation) -> Run:
    """Say whether an interrupted call happened."""
    work = resumption.reconcile(ctx.app, ctx.run(run), happened=body.happened, message=body.message)
    return _set_going(ctx, work)


@routes.get("/approvals")
def list_approvals(ctx: RequestContext) -> list[Approval]:
    """List the calls that wait for a verdict, newest first."""
    ledger = ctx.app.reader
    return [one for one in ledger.approvals(None) if ctx.token.reaches(ledger.stored_run(one.run).workspace)]


@routes.post("/approvals/{approval}/approve", TokenScope.APPROVE)
def approve(ctx: RequestContext, approval: Id, body: Consent) -> Run:
    """Approve a waiting call. The result is the root of its run's tree."""
    return _set_going(ctx, resumption.decide(ctx.app, ctx.approval(approval), Verdict(True, body.scope)))


@routes.post("/approvals/{approval}/deny", TokenScope.APPROVE)
def deny(ctx: RequestContext, approval: Id, body: Denial) -> Run:
    """Deny a waiting call, with a message for the model."""
    verdict = Verdict(False, message=body.message)
    return _set_going(ctx, resumption.decide(ctx.app, ctx.approval(approval), verdict))


def page_of_runs(
    ctx: RequestContext, workspace: str | None, limit: int, before: str | None, *, roots: bool = False
) -> RunPage:
    places = [ctx.enter(workspace).workspace.id] if workspace else list(ctx.workspaces)
    found = ctx.app.reader.page_of_runs(places, limit + 1, before and ctx.run(before).id, roots=roots)
    return RunPage(found[:limit], found[limit - 1].id if len(found) > limit else None)


def _set_going(ctx: RequestContext, work: ClaimedRun | Run) -> Run:
    """One that did not come by the queue gets a process of its own, as after `--detach`."""
    return work if isinstance(work, Run) else detach(ctx.app, work.claim)
