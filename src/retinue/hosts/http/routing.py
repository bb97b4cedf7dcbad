"""Routes as typed functions. A signature gives both a request's checks and its OpenAPI description.

After the `RequestContext`, a parameter is the JSON `body`, a part of the path, or else of the query.
"""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from retinue.core.errors import UsageError
from retinue.core.tokens import TokenScope
from retinue.hosts.http import limits
from retinue.hosts.http.context import RequestContext, ServerState
from retinue.hosts.http.errors import HttpError, json_response
from retinue.hosts.http.guard import read_body
from retinue.system.threads import run_to_completion

_Handler = TypeVar("_Handler", bound=Callable[..., Any])
_Value = TypeVar("_Value")


class WithStatus(NamedTuple, Generic[_Value]):
    status: int
    value: _Value


@dataclass(frozen=True)
class HttpOperation:
    method: str
    path: str
    scope: TokenScope
    handler: Callable[..., Any]
    tag: str
    statuses: Mapping[int, str]
    """The descriptions of the statuses that come with the handler's own result."""
    body_bytes: int

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @cached_property
    def parameters(self) -> type[msgspec.Struct]:
        fields = [
            (name, self.hints[name], msgspec.NODEFAULT if each.default is each.empty else each.default)
            for name, each in list(inspect.signature(self.handler).parameters.items())[1:]
            if name != "body"
        ]
        return msgspec.defstruct("Parameters", fields, kw_only=True, forbid_unknown_fields=True)

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    def arguments(self, given: Mapping[str, str]) -> dict[str, Any]:
        try:
            return msgspec.structs.asdict(msgspec.convert(given, self.parameters, strict=False))
        except msgspec.ValidationError as error:
            raise UsageError("bad_request", f"A parameter is not valid: {error}.") from None

    async def call(self, ctx: RequestContext, arguments: Mapping[str, Any]) -> Any:
        """Call the handler. A plain function gets a thread, and a coroutine is cancelled on disconnect."""
        handle = partial(self.handler, ctx, **arguments)
        if inspect.iscoroutinefunction(self.handler):
            return await _while_connected(ctx.request, handle())
        return await run_to_completion(handle)


class Routes:
    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.operations: list[HttpOperation] = []

    def get(self, path: str) -> Callable[[_Handler], _Handler]:
        return self._decorator("GET", path, TokenScope.READ, None, 0)

    def post(
        self,
        path: str,
        scope: TokenScope,
        statuses: Mapping[int, str] | None = None,
        body_bytes: int = limits.BODY_BYTES,
    ) -> Callable[[_Handler], _Handler]:
        return self._decorator("POST", path, scope, statuses, body_bytes)

    def _decorator(
        self, method: str, path: str, scope: TokenScope, statuses: Mapping[int, str] | None, body_bytes: int
    ) -> Callable[[_Handler], _Handler]:
        def add(handler: _Handler) -> _Handler:
            known = statuses or {200: "Done."}
            self.operations.append(HttpOperation(method, path, scope, handler, self.tag, known, body_bytes))
            return handler

        return add


async def handle_request(server: ServerState, operation: HttpOperation, request: Request) -> Response:
    """Answer an API request. The API takes no cookie, so no web page can use a browser's session."""
    ctx = server.admit(request, bearer(request), operation.scope)
    try:
        arguments = operation.arguments({**request.query_params, **request.path_params})
        if shape := operation.hints.get("body"):
            arguments["body"] = _decoded(request, await read_body(request, operation.body_bytes), shape)
        result = await operation.call(ctx, arguments)
    finally:
        ctx.close()
    if isinstance(result, WithStatus):
        return json_response(result.value, result.status)
    return result if isinstance(result, Response) else json_response(result)


def bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _decoded(request: Request, body: bytes, shape: Any) -> Any:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if body and media_type != "application/json":
        raise HttpError(415, "not_json", "The body must be JSON.", "Send `Content-Type: application/json`.")
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf") or b"{}", type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if not body.isascii() and body.decode(errors="ignore").encode() != body:
            raise UsageError("bad_request", "The body is not UTF-8.") from None
        raise UsageError("bad_request", f"The body is not valid: {error}.") from None


async def _while_connected(request: Request, awaitable: Awaitable[_Value]) -> _Value:
    async def wait_for_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, disconnecting = asyncio.ensure_future(awaitable), asyncio.create_task(wait_for_disconnect())
    try:
        await asyncio.wait([working, disconnecting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        disconnecting.cancel()
        await asyncio.wait([working, disconnecting])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()
