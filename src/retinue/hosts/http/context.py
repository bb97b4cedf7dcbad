"""The state that all requests share, and that of one request."""

from dataclasses import dataclass, field
from functools import cached_property

from starlette.requests import Request

from retinue.core.tokens import Token, TokenScope
from retinue.hosts.http.changes import ChangeNotifier
from retinue.hosts.http.errors import HttpError
from retinue.hosts.http.rate_limit import RateLimiter
from retinue.services.access import tokens
from retinue.services.access.holder import TokenHolder
from retinue.services.codegen.registry.worker_pool import WorkerPool
from retinue.services.context.app import AppContext


@dataclass(frozen=True, kw_only=True)
class ServerState:
    """What all requests share. Only the event loop's thread uses its `app`."""

    app: AppContext
    workers: WorkerPool
    changes: ChangeNotifier
    requests: RateLimiter
    refusals: RateLimiter
    port: int
    spare_apps: list[AppContext] = field(default_factory=list)
    """Idle contexts for requests to reuse, since opening the ledger takes longer than most requests."""

    def admit(self, request: Request, secret: str, scope: TokenScope) -> "RequestContext":
        """Check the token, its rate and its scope, and return the request's context."""
        if not (token := tokens.verify(self.app, secret)):
            self.refusals.admit(request.client.host if request.client else "")
            hint = "Make one with `retinue tokens create NAME`, and send `Authorization: Bearer TOKEN`."
            message = "The token is invalid, expired or revoked." if secret else "There is no token."
            raise HttpError(401, "no_token", message, hint)
        self.requests.admit(token.parent or token.id)
        ctx = RequestContext(self, request, token, secret)
        ctx.holder.require(scope)
        return ctx


class RequestContext:
    def __init__(self, server: ServerState, request: Request, token: Token, secret: str) -> None:
        self.server = server
        self.request = request
        self.holder = TokenHolder(token, server.app.workspace, lambda: self.app)
        self.secret = secret
        self._borrowed: AppContext | None = None

    def close(self) -> None:
        if self._borrowed:
            self.server.spare_apps.append(self._borrowed)
            self._borrowed = None
            del self.app

    @cached_property
    def app(self) -> AppContext:
        """The request's own context at the server's workspace, which another thread may use."""
        shared = self.server.app
        try:
            borrowed = self.server.spare_apps.pop()
        except IndexError:
            borrowed = AppContext(shared.workspace, shared.environ)
        app, self._borrowed = borrowed.at(shared.workspace, afresh=True), borrowed
        return app

    def is_still_valid(self) -> bool:
        return not self.server.changes.has_stopped and bool(tokens.verify(self.server.app, self.secret))
