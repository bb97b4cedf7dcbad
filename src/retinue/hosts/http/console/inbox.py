"""The inbox of what waits for a person, the forms that decide it, and the team's page."""

from typing import Any

from retinue.core.permissions.approvals import Scope
from retinue.core.runs.run import Run, State
from retinue.core.team.members import Activity
from retinue.core.tokens import TokenScope
from retinue.hosts.http.api import runs as api
from retinue.hosts.http.api import workspaces
from retinue.hosts.http.console.pages import PREFIX, Page
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.limits import PAGE_ITEMS
from retinue.hosts.http.routing import Routes
from retinue.services.history import queries
from retinue.services.team.board import Standing

routes = Routes("console")


@routes.get(f"{PREFIX}/inbox")
def inbox(ctx: RequestContext) -> Page:
    runs, members = waiting_for_person(ctx)
    items = [pending_item(ctx, run) for run in runs[:PAGE_ITEMS]]
    return Page("inbox", {"items": items, "more": len(runs) - len(items), "members": members})


@routes.get(f"{PREFIX}/team")
def team(ctx: RequestContext) -> Page:
    return Page("team", {"members": workspaces.list_members(ctx)})


@routes.post(f"{PREFIX}/approvals/{{approval}}/approve", TokenScope.APPROVE)
def approve(ctx: RequestContext, approval: str, scope: Scope = "once") -> None:
    api.approve(ctx, approval, api.Consent(scope))


@routes.post(f"{PREFIX}/approvals/{{approval}}/deny", TokenScope.APPROVE)
def deny(ctx: RequestContext, approval: str, message: str = "") -> None:
    api.deny(ctx, approval, api.Denial(message))


@routes.post(f"{PREFIX}/runs/{{run}}/answer", TokenScope.RUN)
def answer(ctx: RequestContext, run: str, text: str) -> None:
    api.answer_run(ctx, run, api.Answer(text))


@routes.post(f"{PREFIX}/runs/{{run}}/reconcile", TokenScope.APPROVE)
def reconcile(ctx: RequestContext, run: str, happened: bool, message: str = "") -> None:
    api.reconcile_run(ctx, run, api.Reconciliation(happened, message))


@routes.post(f"{PREFIX}/runs/{{run}}/resume", TokenScope.APPROVE)
def resume(ctx: RequestContext, run: str) -> None:
    api.resume_run(ctx, run)


@routes.post(f"{PREFIX}/runs/{{run}}/cancel", TokenScope.RUN)
def cancel(ctx: RequestContext, run: str) -> None:
    api.cancel_run(ctx, run)


def waiting_for_person(ctx: RequestContext) -> tuple[list[Run], list[Standing]]:
    """Return the runs and the members that need a person.

    Of a tree of runs, only the one that the others wait for counts. A member whose need is already shown by a
    waiting run is left out.
    """
    runs = ctx.holder.waiting_runs()
    parents, asked = {run.parent for run in runs}, {run.member for run in runs}
    members = [
        one
        for one in workspaces.list_members(ctx)
        if one.stale or one.activity is Activity.DIALOG or (one.needs_person and one.id not in asked)
    ]
    return [run for run in runs if run.id not in parents], members


def pending_item(ctx: RequestContext, run: Run) -> dict[str, Any] | None:
    """Return what a person needs to see to decide on a run, or None if it is not waiting."""
    if run.state is not State.WAITING:
        return None
    approval = queries.find_approval(ctx.app, run.approval) if run.approval else None
    return {"run": run, "approval": approval, "root": ctx.holder.workspaces[run.workspace]}
