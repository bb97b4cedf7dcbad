"""What holds for every request, whoever makes it: its host and origin, its size and its pace."""

import asyncio
from asyncio import CancelledError
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retinue.hosts.http import limits
from retinue.hosts.http.errors import HttpError, failure_response

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_ALWAYS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        """`origins` are those by which it is reached, besides loopback."""
        self._app = app
        self._origins = origins
        self._hosts = {urlsplit(origin).netloc for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_ALWAYS]
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        try:
            await (failure_response(refusal) if refusal else self._app)(scope, receive, send_guarded)
        except* (ClientDisconnect, CancelledError):
            pass  # The client has gone, or the server is stopping.

    def _refusal(self, headers: Headers) -> HttpError | None:
        """A web page can send requests here, and can point its own name at this address."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name, _, port = host.rpartition(":")
        is_local = host in _LOOPBACK or (name in _LOOPBACK and port.isdecimal())
        hint = "Name the address that you use with `retinue serve --origin URL`."
        if not (is_local or host in self._hosts):
            return HttpError(403, "wrong_host", f"This server is not `{host[:100]}`.", hint)
        if (
            origin is not None
            and origin not in self._origins
            and not (is_local and origin == f"http://{host}")
        ):
            return HttpError(403, "wrong_origin", f"A page of `{origin[:100]}` cannot use this server.", hint)
        return None


async def read_body(request: Request, most: int) -> bytes:
    too_large = HttpError(413, "body_too_large", f"The body is larger than {most:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.STALL_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
    except TimeoutError:
        message = f"The body did not arrive within {limits.STALL_SECONDS:g} seconds."
        raise HttpError(408, "body_too_slow", message) from None
    return bytes(body)
