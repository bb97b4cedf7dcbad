"""What the holder of a token may see and do. The HTTP API and the console both act through it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from retinue.config.workspace import Workspace
from retinue.core.errors import ForbiddenError, NotFoundError
from retinue.core.permissions.approvals import Approval
from retinue.core.runs.budget import DEFAULT_BUDGET, Budget
from retinue.core.runs.run import Run
from retinue.core.schema_registry import Generation
from retinue.core.tokens import Token, TokenScope
from retinue.ledger import registry
from retinue.models.kinds import LOCAL
from retinue.services.access.elevation import has_approved_rule, is_tree_elevated
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.history.task_reports import TASK_KINDS
from retinue.services.runs import lifecycle
from retinue.services.runs.interface import Admission, ClaimedRun
from retinue.services.team.board import Standing, member_statuses
from retinue.services.team.kind import PaneAdmission


class TokenHolder:
    """The caller of one HTTP request, who sees only the workspaces that its token is valid for.

    Finding a run, an approval or a generation moves `app` to its workspace.
    """

    def __init__(self, token: Token, home: Workspace, open_app: Callable[[], AppContext]) -> None:
        """`home` is the server's own workspace. `open_app` is called when the ledger is first needed."""
        self.token = token
        self._home = home
        self._open_app = open_app

    @property
    def app(self) -> AppContext:
        return self._open_app()

    def require(self, scope: TokenScope, purpose: str = "That") -> None:
        """Raise `ForbiddenError` unless the token has the scope. `purpose` is the subject of the message."""
        if not self.token.may(scope):
            message = f"{purpose} needs the scope `{scope}`, which the token `{self.token.name}` lacks."
            raise ForbiddenError("scope_missing", message)

    @cached_property
    def workspaces(self) -> Mapping[str, Path]:
        """The roots of the workspaces that the caller may see, by id, the current one first."""
        current = self.app.workspace
        known = {current.id: current.root, **queries.workspaces(self.app)}
        return {identifier: root for identifier, root in known.items() if self.token.reaches(identifier)}

    def enter(self, workspace: str | None) -> AppContext:
        """Move to a workspace: by default the token's only one, or else the server's own."""
        allowed, home = self.token.workspaces, self._home
        workspace = workspace or (allowed[0] if allowed and len(allowed) == 1 else home.id)
        if not self.token.reaches(workspace):
            message = f"The token `{self.token.name}` is not for that workspace."
            raise ForbiddenError("workspace_denied", message, "See `GET /workspaces`.")
        if workspace != home.id and workspace not in self.workspaces:
            raise NotFoundError(
                "workspace_not_found", "There is no such workspace.", "See `GET /workspaces`."
            )
        self.app.workspace = home if workspace == home.id else Workspace(self.workspaces[workspace])
        return self.app

    def run(self, reference: str) -> Run:
        app = self.enter(None) if reference == "last" else self.app
        run = app.find_run(reference)
        if not self.token.reaches(run.workspace):
            raise NotFoundError("run_not_found", f"No run matches `{reference}`.", "See `retinue runs`.")
        self.enter(run.workspace)
        return run

    def page_of_runs(
        self, workspace: str | None, limit: int, before: str | None, *, roots: bool = False
    ) -> tuple[list[Run], str | None]:
        """Return a page of one workspace's runs, or of all that the caller may see."""
        workspaces = [self.enter(workspace).workspace.id] if workspace else list(self.workspaces)
        return queries.page_of_runs(
            self.app, workspaces, limit, self.run(before) if before else None, roots=roots
        )

    def waiting_runs(self) -> list[Run]:
        return [run for run in queries.waiting_runs(self.app) if self.token.reaches(run.workspace)]

    def approval(self, reference: str) -> Approval:
        """Find an approval by its own id only, since its run may by now wait for an unseen call."""
        found = self.app.reader.find_approval(reference, "")
        run = self.app.reader.stored_run(found.run)
        if not (found.id.startswith(reference.lower()) and self.token.reaches(run.workspace)):
            message = f"No approval matches `{reference}`."
            raise NotFoundError("approval_not_found", message, "See `retinue approvals`.")
        self.enter(run.workspace)
        return found

    def approvals(self) -> list[Approval]:
        pending = queries.approvals(self.app, everywhere=True)
        return [one for one in pending if self.token.reaches(self.app.reader.stored_run(one.run).workspace)]

    def generation(self, identifier: str) -> Generation:
        found = registry.generation(self.app.reader, identifier)
        if not (found and self.token.reaches(found.workspace)):
            raise NotFoundError("generation_not_found", f"There is no generation `{identifier}`.")
        self.enter(found.workspace)
        return found

    def members(self) -> list[Standing]:
        return [one for one in member_statuses(self.app) if self._reaches_folder(one.folder)]

    def admit(self, request: RunRequest, workspace: str | None) -> Admission:
        """Admit a request. Whatever goes beyond the user's settings needs the scope `approve` too."""
        earlier = request.continues
        app = self.enter(workspace or (earlier.workspace if earlier else None))
        if not app.workspace.root.is_dir():
            raise NotFoundError("workspace_not_found", f"The workspace {app.workspace.root} is gone.")
        may_approve = self.token.may(TokenScope.APPROVE)
        if request.allow:
            self.require(TokenScope.APPROVE, "Allowing a capability")
        if request.kind in TASK_KINDS:
            self.require(TokenScope.APPROVE, "A task may write and run commands, so starting one")
        if earlier and not may_approve and has_approved_rule(app, earlier):
            self.require(TokenScope.APPROVE, "Continuing a conversation for which a rule was approved")
        if any((name or "").strip().startswith(f"{LOCAL}:") for name in (request.model, request.fallback)):
            self.require(TokenScope.APPROVE, "Naming a model to download or load")
        admission = lifecycle.admit(app, request)
        if isinstance(admission, PaneAdmission):
            self.require(TokenScope.APPROVE, "Asking a member, to whom no policy applies,")
            if not self._reaches_folder(admission.member.folder):
                message = f"The token `{self.token.name}` is not for the workspace of `{request.agent}`."
                raise ForbiddenError("workspace_denied", message, "See `GET /team`.")
        if request.budget.stated and not may_approve:
            default = lifecycle.admit(app, replace(request, budget=Budget())).spec.budget
            if request.budget.capped_by(DEFAULT_BUDGET.overridden_by(default)) != request.budget:
                self.require(TokenScope.APPROVE, "Raising the budget")
        return admission

    def answer(self, run: Run, text: str) -> ClaimedRun | Run:
        """Answer a run's question. An answer steers the run, and so uses whatever it was allowed."""
        if not self.token.may(TokenScope.APPROVE) and is_tree_elevated(self.app, run):
            self.require(TokenScope.APPROVE, "Answering a run that was allowed more than the settings allow")
        return lifecycle.answer(self.app, run, text)

    def _reaches_folder(self, folder: str) -> bool:
        """Return whether a member's folder is in one of the token's workspaces. A team spans workspaces."""
        if self.token.workspaces is None:
            return True
        return any(Path(folder).is_relative_to(root) for root in self.workspaces.values())
