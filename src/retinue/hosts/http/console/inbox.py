"""What waits for a person, deciding it, and the team."""

from typing import Any

from retinue.core.permissions.approvals import Scope
from retinue.core.runs.run import Run, State
from retinue.core.team.members import Activity
from retinue.core.tokens import Right
from retinue.hosts.http.api import places
from retinue.hosts.http.api import runs as api
from retinue.hosts.http.console.pages import PREFIX, Page
from retinue.hosts.http.context import Visit
from retinue.hosts.http.limits import PAGE_ITEMS
from retinue.hosts.http.routing import Routes
from retinue.services.team.board import Standing

routes = Routes("console")


@routes.get(f"{PREFIX}/inbox")
def inbox(visit: Visit) -> Page:
    runs, members = what_waits(visit)
    matters = [matter(visit, run) for run in runs[:PAGE_ITEMS]]
    return Page("inbox", {"matters": matters, "more": len(runs) - len(matters), "members": members})


@routes.get(f"{PREFIX}/team")
def team(visit: Visit) -> Page:
    return Page("team", {"members": places.list_members(visit)})


@routes.post(f"{PREFIX}/approvals/{{approval}}/approve", Right.APPROVE)
def approve(visit: Visit, approval: str, scope: Scope = "once") -> None:
    api.approve(visit, approval, api.Consent(scope))


@routes.post(f"{PREFIX}/approvals/{{approval}}/deny", Right.APPROVE)
def deny(visit: Visit, approval: str, message: str = "") -> None:
    api.deny(visit, approval, api.Denial(message))


@routes.post(f"{PREFIX}/runs/{{run}}/answer", Right.RUN)
def answer(visit: Visit, run: str, text: str) -> None:
    api.answer_run(visit, run, api.Answer(text))


@routes.post(f"{PREFIX}/runs/{{run}}/reconcile", Right.APPROVE)
def reconcile(visit: Visit, run: str, happened: bool, message: str = "") -> None:
    api.reconcile_run(visit, run, api.Reconciliation(happened, message))


@routes.post(f"{PREFIX}/runs/{{run}}/resume", Right.APPROVE)
def resume(visit: Visit, run: str) -> None:
    api.resume_run(visit, run)


@routes.post(f"{PREFIX}/runs/{{run}}/cancel", Right.RUN)
def cancel(visit: Visit, run: str) -> None:
    api.cancel_run(visit, run)


def what_waits(visit: Visit) -> tuple[list[Run], list[Standing]]:
    """Of a tree, only the run that the others wait for. Of the team, those whom no such run stands for."""
    runs = [run for run in visit.site.reader.waiting_runs() if visit.token.reaches(run.workspace)]
    parents, asked = {run.parent for run in runs}, {run.member for run in runs}
    members = [
        one
        for one in places.list_members(visit)
        if one.stale or one.activity is Activity.DIALOG or (one.needs_person and one.id not in asked)
    ]
    return [run for run in runs if run.id not in parents], members


def matter(visit: Visit, run: Run) -> dict[str, Any] | None:
    """What a person is shown to decide on."""
    if run.state is not State.WAITING:
        return None
    approval = visit.site.reader.find_approval(run.approval, run.workspace) if run.approval else None
    return {"run": run, "approval": approval, "root": visit.workspaces[run.workspace]}
