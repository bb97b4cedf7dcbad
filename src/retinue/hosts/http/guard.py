"""The checks on every request: its host and origin, and its body's size and speed."""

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
_CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _CONTENT_POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """Middleware that refuses unknown hosts and origins, and adds security headers."""

    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        """`origins` are the server's addresses, besides loopback."""
        self._app = app
        self._origins = origins
        self._hosts = {urlsplit(origin).netloc for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        respond = failure_response(refusal) if refusal else self._app
        try:
            await respond(scope, receive, send_guarded)
        except* (ClientDisconnect, CancelledError):
            pass  # The client has gone, or the server is stopping.

    def _refusal(self, headers: Headers) -> HttpError | None:
        """Check the host and origin: any web page can send requests here, or point its name here."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name, _, port = host.rpartition(":")
        is_local = host in _LOOPBACK or (name in _LOOPBACK and port.isdecimal())
        hint = "Name the address that you use with `retinue serve --origin URL`."
        if not (is_local or host in self._hosts):
            return HttpError(403, "wrong_host", f"This server is not `{host[:100]}`.", hint)
        is_same_origin = is_local and origin == f"http://{host}"
        if origin is not None and origin not in self._origins and not is_same_origin:
            return HttpError(403, "wrong_origin", f"A page of `{origin[:100]}` cannot use this server.", hint)
        return None


async def read_body(request: Request, max_bytes: int) -> bytes:
    too_large = HttpError(413, "body_too_large", f"The body is larger than {max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.STALL_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    raise too_large
    except TimeoutError:
        message = f"The body did not arrive within {limits.STALL_SECONDS:g} seconds."
        raise HttpError(408, "body_too_slow", message) from None
    return bytes(body)
