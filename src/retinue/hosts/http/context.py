"""One request's caller, and what it may see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from starlette.requests import Request

from retinue.config.workspace import Workspace
from retinue.core.errors import NotFoundError
from retinue.core.permissions.approvals import Approval
from retinue.core.runs.run import Run
from retinue.core.schema_registry import Generation
from retinue.core.tokens import Token, TokenScope
from retinue.hosts.http.changes import ChangeNotifier
from retinue.hosts.http.errors import HttpError
from retinue.hosts.http.rate_limit import RateLimiter
from retinue.ledger import registry
from retinue.services.access import tokens
from retinue.services.codegen.registry.worker_pool import WorkerPool
from retinue.services.context.app import AppContext


@dataclass(frozen=True, kw_only=True)
class ServerState:
    """What all requests share. Only the event loop's thread uses its site."""

    app: AppContext
    workers: WorkerPool
    changes: ChangeNotifier
    requests: RateLimiter
    refusals: RateLimiter
    port: int
    spare_apps: list[AppContext] = field(default_factory=list)
    """Opening the ledger takes longer than most requests."""

    def admit(self, request: Request, secret: str, right: TokenScope) -> "RequestContext":
        if not (token := tokens.verify(self.app.reader, secret)):
            self.refusals.admit(request.client.host if request.client else "")
            hint = "Make one with `retinue tokens create NAME`, and send `Authorization: Bearer TOKEN`."
            message = "The token is not valid, or no longer." if secret else "There is no token."
            raise HttpError(401, "no_token", message, hint)
        self.requests.admit(token.parent or token.id)
        (ctx := RequestContext(self, request, token, secret)).require(right)
        return ctx


class RequestContext:
    def __init__(self, server: ServerState, request: Request, token: Token, secret: str) -> None:
        self.server = server
        self.request = request
        self.token = token
        self.secret = secret
        self._lent: AppContext | None = None

    def close(self) -> None:
        if self._lent:
            self.server.spare_apps.append(self._lent)
            self._lent = None
            del self.app

    @cached_property
    def app(self) -> AppContext:
        """Its own, so that it can be used in another thread. It is at the server's workspace."""
        home = self.server.app
        try:
            lent = self.server.spare_apps.pop()
        except IndexError:
            lent = AppContext(home.workspace, home.environ)
        app, self._lent = lent.at(home.workspace, afresh=True), lent
        return app

    def is_still_valid(self) -> bool:
        return not self.server.changes.has_stopped and bool(
            tokens.verify(self.server.app.reader, self.secret)
        )

    def require(self, right: TokenScope, purpose: str = "That") -> None:
        if not self.token.may(right):
            message = f"{purpose} needs the scope `{right}`, which the token `{self.token.name}` lacks."
            raise HttpError(403, "scope_missing", message)

    @cached_property
    def workspaces(self) -> Mapping[str, Path]:
        """Those that it may see, the server's own first."""
        own = self.app.workspace
        known = {own.id: own.root, **self.app.reader.workspaces()}
        return {identifier: root for identifier, root in known.items() if self.token.reaches(identifier)}

    def reaches_folder(self, folder: str) -> bool:
        """A team spans workspaces, so a member counts by where it works."""
        return self.token.workspaces is None or any(
            map(Path(folder).is_relative_to, self.workspaces.values())
        )

    def enter(self, workspace: str | None) -> AppContext:
        """By default the server's own, or else the only one that the token has."""
        reach, own = self.token.workspaces, self.server.app.workspace
        workspace = workspace or (reach[0] if reach and len(reach) == 1 else own.id)
        if not self.token.reaches(workspace):
            message = f"The token `{self.token.name}` is not for that workspace."
            raise HttpError(403, "workspace_denied", message, "See `GET /workspaces`.")
        if workspace != own.id and workspace not in self.workspaces:
            raise NotFoundError(
                "workspace_not_found", "There is no such workspace.", "See `GET /workspaces`."
            )
        self.app.workspace = own if workspace == own.id else Workspace(self.workspaces[workspace])
        return self.app

    def run(self, reference: str) -> Run:
        """One that it may not see does not exist."""
        run = (self.enter(None) if reference == "last" else self.app).find_run(reference)
        if not self.token.reaches(run.workspace):
            raise NotFoundError("run_not_found", f"No run matches `{reference}`.", "See `retinue runs`.")
        self.enter(run.workspace)
        return run

    def approval(self, reference: str) -> Approval:
        """Only by its own id, since a run may by now wait for a call that the caller has not seen."""
        found = self.app.reader.find_approval(reference, "")
        run = self.app.reader.stored_run(found.run)
        if not (found.id.startswith(reference.lower()) and self.token.reaches(run.workspace)):
            message = f"No approval matches `{reference}`."
            raise NotFoundError("approval_not_found", message, "See `retinue approvals`.")
        self.enter(run.workspace)
        return found

    def generation(self, identifier: str) -> Generation:
        found = registry.generation(self.app.reader, identifier)
        if not (found and self.token.reaches(found.workspace)):
            raise NotFoundError("generation_not_found", f"There is no generation `{identifier}`.")
        self.enter(found.workspace)
        return found
