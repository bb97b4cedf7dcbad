"""Authenticates the caller of a route."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import isawaitable, iscoroutinefunction
from typing import Any, Generic, TypeAlias, TypeVar
from urllib.parse import unquote

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from ..python_http.runtime.encoding import Scheme
from ._requests import pairs_at
from ._routes import Route

Caller = TypeVar("Caller")
Caller_contra = TypeVar("Caller_contra", contravariant=True)
Secrets = TypeVar("Secrets")


@dataclass(frozen=True)
class Attempt(Generic[Secrets]):
    """One alternative of an operation's `security`, for which the request has every credential."""

    credentials: Secrets = field(repr=False)
    scopes: Mapping[str, Sequence[str]]
    """The scopes required of each scheme, including those with no credential, such as mutual TLS."""
    operation: str
    """The name of the service's method."""
    request: Request


Authorize: TypeAlias = Callable[[Attempt[Secrets]], Awaitable[Caller | None] | Caller | None]
"""A function that returns the caller, or None or False to refuse.

It may also raise an `HTTPException`, such as 403.
"""


async def invoke(function: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
    """Call a function and await its result. A synchronous function runs in a thread, as in FastAPI."""
    if iscoroutinefunction(function):
        return await function(*values, **named)
    result = await run_in_threadpool(lambda: function(*values, **named))
    return await result if isawaitable(result) else result


async def identify(request: Request, route: Route, schemes: Mapping[str, Scheme], authorize: Any) -> Any:
    for scopes in filter(None, route.security):
        found = {name: _presented(request, schemes[name]) for name in scopes if schemes[name].kind != "other"}
        if all(found.values()):
            caller = await invoke(authorize, Attempt(found, scopes, route.name, request))
            if caller is not None and caller is not False:
                return caller
    if not all(route.security):
        return None
    kinds = {schemes[name].kind for scopes in route.security for name in scopes}
    challenges = {"basic": 'Basic realm="api", charset="UTF-8"', "bearer": "Bearer", "key": "APIKey"}
    challenge = ", ".join(text for kind, text in challenges.items() if kind in kinds)
    raise HTTPException(401, "Not authenticated", {"WWW-Authenticate": challenge} if challenge else None)


def _presented(request: Request, scheme: Scheme) -> str | tuple[str, str] | None:
    if scheme.place != "header":
        text = dict(pairs_at(request, scheme.place)).get(scheme.parameter, "")
        return unquote(text.replace("+", " ") if scheme.place == "query" else text)
    text = request.headers.get(scheme.parameter, "")
    if scheme.kind == "key":
        return text
    kind, _, secret = text.partition(" ")
    if kind.lower() != scheme.kind:
        return None
    if scheme.kind == "bearer":
        return secret.strip()
    try:
        user, password = b64decode(secret.strip(), validate=True).decode().split(":", 1)
    except ValueError:
        return None
    return user, password
