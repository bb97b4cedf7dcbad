"""Sends each request on a new connection, so that a stale connection never leaves a write in doubt."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

import httpx2

from retinue.system.network import describe_error, root_cause, transport_for
from retinue.tools.api import limits
from retinue.tools.api.requests import ApiRequest
from retinue.tools.api.responses import ApiResponse, NoResponseError

_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


async def send(
    request: ApiRequest, environ: Mapping[str, str], seconds: float, deadline: float
) -> ApiResponse:
    """Send a request, with no retry and no redirect. Raises `NoResponseError` if no status arrives.

    The call has `seconds` in all, which end at `deadline`.
    """
    line = request.line
    # Connecting and the TLS handshake each get this, and must give up before the whole call does.
    timeout = httpx2.Timeout(None, connect=min(limits.API_CONNECT_SECONDS, seconds / 3)).as_dict()
    headers = httpx2.Headers({"User-Agent": "retinue", "Accept-Encoding": "gzip"})
    try:
        headers.update(request.headers)
        outgoing = httpx2.Request(
            line.method, line.url, headers=headers, content=request.content, extensions={"timeout": timeout}
        )
        transport = transport_for(line.origin, environ)
    except (httpx2.InvalidURL, ValueError, ImportError) as error:
        raise NoResponseError(str(error).removesuffix("."), was_sent=False) from None
    async with transport:
        try:
            async with asyncio.timeout_at(deadline):
                response = await transport.handle_async_request(outgoing)
        except TimeoutError:
            raise NoResponseError(f"no answer within {seconds:g} seconds", was_sent=True) from None
        except httpx2.RequestError as error:
            raise NoResponseError(_reason(error), was_sent=not isinstance(error, _NO_CONNECTION)) from None
        content, cut = await _content(response, deadline, seconds)
    return ApiResponse(response.status_code, response.reason_phrase, dict(response.headers), content, cut)


async def _content(response: httpx2.Response, deadline: float, seconds: float) -> tuple[bytes, str]:
    """Return as much of the body as arrives, and the reason if that is not all of it."""
    content, cut = bytearray(), ""
    chunks: Any = response.aiter_bytes()
    try:
        async with aclosing(response), aclosing(chunks), asyncio.timeout_at(deadline):
            async for chunk in chunks:
                content += chunk
                if len(content) > limits.API_RESPONSE_BYTES:
                    cut = f"it is larger than {limits.API_RESPONSE_BYTES:,} bytes"
                    break
    except TimeoutError:
        cut = f"it had not ended after {seconds:g} seconds"
    except httpx2.RequestError as error:
        cut = _reason(error)
    return bytes(content[: limits.API_RESPONSE_BYTES]), cut


def _reason(error: Exception) -> str:
    return describe_error(root_cause(error)).rstrip(".") or "no answer"
