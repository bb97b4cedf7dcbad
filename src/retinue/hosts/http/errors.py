"""Errors as HTTP responses, in the same shape as the command line's JSON."""

from typing import Any

import msgspec
from msgspec import Struct
from starlette.responses import Response

from retinue.core.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    RetinueError,
    StorageError,
    UsageError,
)
from retinue.services.codegen.registry.worker_pool import BusyError

_STATUSES = {
    UsageError: 400,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    BusyError: 429,
    StorageError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 408: {"Connection": "close"}}


class HttpError(RetinueError):
    def __init__(self, status: int, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.status = status


class Problem(Struct, frozen=True):
    code: str
    message: str
    hint: str | None


class Failure(Struct, frozen=True):
    error: Problem


def status_of(error: RetinueError) -> int:
    if isinstance(error, HttpError):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)


def problem_of(error: RetinueError) -> Problem:
    """Return the error's fields, made safe to encode: a path in a message need not be valid Unicode."""
    message, hint = (text and text.encode(errors="replace").decode() for text in (error.message, error.hint))
    return Problem(error.code, message or "", hint)


def failure_response(error: RetinueError) -> Response:
    return json_response(Failure(problem_of(error)), status_of(error))


def json_response(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS.get(status), "application/json")
