"""All routes, as one application."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from retinue.core.errors import RetinueError
from retinue.hosts.http.api import events, generation, runs, schemas, workspaces
from retinue.hosts.http.console import login, pages
from retinue.hosts.http.context import ServerState
from retinue.hosts.http.errors import HttpError, failure_response, json_response
from retinue.hosts.http.guard import Guard
from retinue.hosts.http.mcp import McpEndpoint
from retinue.hosts.http.openapi import openapi
from retinue.hosts.http.routing import HttpOperation, handle_request
from retinue.services.history import queries

OPERATIONS = [
    one for part in (runs, events, generation, schemas, workspaces) for one in part.routes.operations
]


def application(server: ServerState, origins: Collection[str]) -> ASGIApp:
    mcp, document = McpEndpoint(server), openapi(OPERATIONS)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        notifying = asyncio.create_task(server.changes.run())
        async with mcp.running():
            yield
        notifying.cancel()

    async def health(_: Request) -> Response:
        queries.cursor(server.app)
        return json_response({"status": "ok"})

    async def description(_: Request) -> Response:
        return json_response(document)

    routes = [
        *_by_path(OPERATIONS, partial(handle_request, server)),
        *_by_path(login.OPERATIONS, partial(login.handle, server)),
        *login.public_routes(server),
        Route("/mcp", mcp, methods=["POST"]),
        Route("/healthz", health),
        Route("/openapi.json", description),
    ]
    handlers = dict.fromkeys((RetinueError, HTTPException, OSError, Exception), _error_response)
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers=handlers)
    app.router.redirect_slashes = False
    return Guard(app, origins)


def _by_path(
    operations: Sequence[HttpOperation], handle: Callable[[HttpOperation, Request], Awaitable[Response]]
) -> list[Route]:
    """Return one route for all the methods of each path, so that a 405 names them all."""
    paths: dict[str, dict[str, HttpOperation]] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method] = operation

    async def endpoint(methods: dict[str, HttpOperation], request: Request) -> Response:
        return await handle(methods["GET" if request.method == "HEAD" else request.method], request)

    return [Route(path, partial(endpoint, methods), methods=list(methods)) for path, methods in paths.items()]


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case RetinueError():
            failure = error
        case HTTPException(status_code=status):
            failure = HttpError(status, "no_route", f"{error.detail}.", "See /openapi.json.")
        case OSError():
            failure = HttpError(503, "os_error", f"The system refused: {error.strerror}.")
        case _:
            failure = HttpError(
                500, "internal_error", "This is a bug in Retinue.", "The server's log has it."
            )
    is_page = request.scope["path"].startswith(pages.PREFIX)
    response = pages.failure_page(failure) if is_page else failure_response(failure)
    response.headers.update(getattr(error, "headers", None) or {})
    return response
