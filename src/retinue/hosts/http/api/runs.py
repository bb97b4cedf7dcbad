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
from retinue.core.tokens import Right
from retinue.hosts.http.api.parameters import Id, Limit
from retinue.hosts.http.context import Visit
from retinue.hosts.http.errors import HttpError
from retinue.hosts.http.limits import PAGE_ITEMS
from retinue.hosts.http.routing import Routes, WithStatus
from retinue.models.kinds import LOCAL
from retinue.services.access.elevation import has_approved_rule, tree_has_latitude
from retinue.services.admission.review import Request, admit
from retinue.services.runs import cancellation, resumption
from retinue.services.runs.creation import enqueue
from retinue.services.runs.execution import Work
from retinue.services.runs.executor import detach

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


@routes.post("/runs", Right.RUN, {202: "It is stored, or was already under this key."})
def submit_run(visit: Visit, body: Submission) -> WithStatus[Run]:
    """Queue a run.

    The same `key`, or `Idempotency-Key` header, gives the same run again. To `allow` a capability, exceed the
    user's budget, name a `local:` model, ask a member of the team or continue a conversation for which a rule
    was approved takes the scope `approve` too.
    """
    earlier = visit.run(body.continues) if body.continues else None
    site = visit.enter(body.workspace or (earlier.workspace if earlier else None))
    if not site.workspace.root.is_dir():
        raise NotFoundError("workspace_not_found", f"The workspace {site.workspace.root} is gone.")
    if body.allow:
        visit.require(Right.APPROVE, "Allowing a capability")
    if earlier and not visit.token.may(Right.APPROVE) and has_approved_rule(site, earlier):
        visit.require(Right.APPROVE, "Continuing a conversation for which a rule was approved")
    if (body.model or "").startswith(f"{LOCAL}:"):
        visit.require(Right.APPROVE, "Naming a model to download or load")
    flags = {
        name: getattr(body, name) for name in ("agent", "model", "allow", "apis", "unattended", "worktree")
    }
    admission = admit(site, Request(queue=True, continues=earlier, budget=body.budget, **flags))
    if admission.member:
        visit.require(Right.APPROVE, "Asking a member, whom no policy holds,")
        if not visit.reaches_folder(admission.member.folder):
            message = f"The token `{visit.token.name}` is not for the workspace of `{body.agent}`."
            raise HttpError(403, "workspace_denied", message, "See `GET /team`.")
    if body.budget.stated and not visit.token.may(Right.APPROVE):
        usual = admit(site, Request(queue=True, continues=earlier, **flags)).mandate.budget
        if body.budget.capped_by(DEFAULT_BUDGET.overridden_by(usual)) != body.budget:
            visit.require(Right.APPROVE, "Raising the budget")
    key = body.key or visit.request.headers.get("idempotency-key")
    return WithStatus(202, enqueue(site, admission, body.prompt, continues=earlier, key=key))


@routes.get("/runs")
def list_runs(
    visit: Visit, workspace: Id | None = None, limit: Limit = PAGE_ITEMS, before: Id | None = None
) -> RunPage:
    """List runs, newest first: of one workspace, or of all that the token has."""
    return page_of_runs(visit, workspace, limit, before)


@routes.get("/runs/{run}")
def get_run(visit: Visit, run: Id) -> Run:
    """Read a run."""
    return visit.run(run)


@routes.get("/runs/{run}/children")
def list_children(visit: Visit, run: Id) -> list[Run]:
    """List the runs that it delegated, oldest first."""
    return visit.site.reader.children(visit.run(run).id)


@routes.post("/runs/{run}/cancel", Right.RUN)
def cancel_run(visit: Visit, run: Id) -> Run:
    """Stop a run, its children and their commands."""
    return asyncio.run(cancellation.cancel(visit.site, visit.run(run)))


@routes.post("/runs/{run}/resume", Right.APPROVE)
def resume_run(visit: Visit, run: Id) -> Run:
    """Carry on an interrupted run, under the policy that it was accepted with."""
    return _set_going(visit, resumption.resume(visit.site, visit.run(run)))


@routes.post("/runs/{run}/answer", Right.RUN)
def answer_run(visit: Visit, run: Id, body: Answer) -> Run:
    """Answer a run that asked a question or is blocked.

    Where it was allowed more than the settings allow, that takes the scope `approve` too.
    """
    found = visit.run(run)
    if not visit.token.may(Right.APPROVE) and tree_has_latitude(visit.site, found):
        visit.require(Right.APPROVE, "Answering a run that was allowed more than the settings allow")
    return _set_going(visit, resumption.answer(visit.site, found, body.text))


@routes.post("/runs/{run}/reconcile", Right.APPROVE)
def reconcile_run(visit: Visit, run: Id, body: Reconciliation) -> Run:
    """Say whether an interrupted call happened."""
    work = resumption.reconcile(visit.site, visit.run(run), happened=body.happened, message=body.message)
    return _set_going(visit, work)


@routes.get("/approvals")
def list_approvals(visit: Visit) -> list[Approval]:
    """List the calls that wait for a verdict, newest first."""
    ledger = visit.site.reader
    return [
        one for one in ledger.approvals(None) if visit.token.reaches(ledger.stored_run(one.run).workspace)
    ]


@routes.post("/approvals/{approval}/approve", Right.APPROVE)
def approve(visit: Visit, approval: Id, body: Consent) -> Run:
    """Approve a waiting call. The result is the root of its run's tree."""
    return _set_going(
        visit, resumption.decide(visit.site, visit.approval(approval), Verdict(True, body.scope))
    )


@routes.post("/approvals/{approval}/deny", Right.APPROVE)
def deny(visit: Visit, approval: Id, body: Denial) -> Run:
    """Deny a waiting call, with a message for the model."""
    verdict = Verdict(False, message=body.message)
    return _set_going(visit, resumption.decide(visit.site, visit.approval(approval), verdict))


def page_of_runs(
    visit: Visit, workspace: str | None, limit: int, before: str | None, *, roots: bool = False
) -> RunPage:
    places = [visit.enter(workspace).workspace.id] if workspace else list(visit.workspaces)
    found = visit.site.reader.page_of_runs(places, limit + 1, before and visit.run(before).id, roots=roots)
    return RunPage(found[:limit], found[limit - 1].id if len(found) > limit else None)


def _set_going(visit: Visit, work: Work | Run) -> Run:
    """One that did not come by the queue gets a process of its own, as after `--detach`."""
    return work if isinstance(work, Run) else detach(visit.site, work.claim)
