"""Signing in, and the checks on every page: the session's cookie, and a form's CSRF token (`proof`)."""

import hmac
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from retinue.core.digests import digest
from retinue.core.limits import SESSION_DAYS
from retinue.core.tokens import TokenScope
from retinue.hosts.http import limits
from retinue.hosts.http.api.events import event_stream
from retinue.hosts.http.changes import ANY_RUN, wait_for_signal
from retinue.hosts.http.console import apis, inbox, runs
from retinue.hosts.http.console.pages import PREFIX, Page, link, render
from retinue.hosts.http.context import RequestContext, ServerState
from retinue.hosts.http.errors import HttpError
from retinue.hosts.http.guard import read_body
from retinue.hosts.http.routing import HttpOperation, Routes
from retinue.services.access import tokens
from retinue.system.threads import run_to_completion

routes = Routes("console")
_HOME = link("runs")
# Pages also refresh on a timer, since ages grow and a process or a pane can end without a write.
_REFRESH_SECONDS = 3.0


@routes.get(f"{PREFIX}/changes")
def changes(ctx: RequestContext) -> StreamingResponse:
    """Stream an empty event whenever a page may have changed."""

    async def ticks() -> AsyncIterator[bytes]:
        with ctx.server.changes.subscribe(ANY_RUN) as changed:
            while ctx.is_still_valid():
                yield b"retry: 1000\ndata:\n\n"
                await wait_for_signal(changed, _REFRESH_SECONDS)

    return event_stream(ctx, ticks())


@routes.post(f"{PREFIX}/sign-out", TokenScope.READ)
def sign_out(ctx: RequestContext) -> Response:
    if ctx.holder.token.kind == "session":
        tokens.close(ctx.app, ctx.holder.token)
    response = RedirectResponse(link("sign-in"), 303)
    response.delete_cookie(_cookie_name(ctx.server), PREFIX)
    return response


OPERATIONS = [one for part in (routes, runs.routes, inbox.routes, apis.routes) for one in part.operations]


def public_routes(server: ServerState) -> list[BaseRoute]:
    """Return the routes that need no session."""
    return [
        *(Route(path, RedirectResponse(_HOME, 303), methods=["GET"]) for path in ("/", PREFIX, f"{PREFIX}/")),
        Route(link("sign-in"), partial(_sign_in, server), methods=["GET", "POST"]),
        Mount(link("static"), StaticFiles(directory=Path(__file__).with_name("static"))),
    ]


async def handle(server: ServerState, operation: HttpOperation, request: Request) -> Response:
    """Check a console request's session and CSRF token, call its handler, and render or redirect."""
    try:
        ctx = server.admit(request, request.cookies.get(_cookie_name(server), ""), operation.scope)
    except HttpError as error:
        if error.status == 401:
            return render(Page("sign-in", {"is_refused": False}), 401)
        raise
    try:
        proof = digest(f"form {ctx.secret}".encode())
        params = dict(request.query_params)
        if operation.method == "POST":
            params = await _form(request, operation.body_bytes)
            if not hmac.compare_digest(params.pop("proof", "").encode(), proof.encode()):
                raise HttpError(
                    403, "wrong_proof", "That form belongs to another session.", "Load the page again."
                )
        back = params.pop("back", _HOME)
        result = await operation.call(ctx, operation.arguments({**params, **request.path_params}))
        if isinstance(result, Page):
            return await run_to_completion(_render_in_layout, ctx, result, proof)
    finally:
        ctx.close()
    if isinstance(result, Response):
        return result
    return RedirectResponse(back if back.startswith(f"{PREFIX}/") else _HOME, 303)


def _render_in_layout(ctx: RequestContext, page: Page, proof: str) -> Response:
    scope = ctx.request.scope
    waiting, members = inbox.waiting_for_person(ctx)
    here = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]])).decode("latin-1")
    return render(page, ctx=ctx, proof=proof, here=here, waiting=len(waiting) + len(members))


async def _sign_in(server: ServerState, request: Request) -> Response:
    params = await _form(request, limits.SIGN_IN_BYTES) if request.method == "POST" else request.query_params
    if not (secret := params.get("token", "").strip()):
        return render(Page("sign-in", {"is_refused": False}))
    try:
        ctx = server.admit(request, secret, TokenScope.READ)
    except HttpError as error:
        return render(Page("sign-in", {"is_refused": True}), error.status)
    try:
        _, session = await run_to_completion(tokens.open_session, ctx.app, ctx.holder.token)
    finally:
        ctx.close()
    response = RedirectResponse(_HOME, 303)
    response.set_cookie(
        _cookie_name(server),
        session,
        max_age=SESSION_DAYS * 86400,
        path=PREFIX,
        secure=request.url.scheme == "https",
        httponly=True,
    )
    return response


async def _form(request: Request, max_bytes: int) -> dict[str, str]:
    body = (await read_body(request, max_bytes)).decode(errors="replace")
    return {name: value.replace("\r\n", "\n") for name, value in parse_qsl(body, keep_blank_values=True)}


def _cookie_name(server: ServerState) -> str:
    """Return the cookie's name, which has the port in it because browsers keep cookies by host alone."""
    return f"retinue_{server.port}"
