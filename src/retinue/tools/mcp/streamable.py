"""The SDK's streamable HTTP, on a client that bounds what it is sent.

The SDK follows a redirect only within the origin, and never posts a request twice.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2
import msgspec
from mcp.client.streamable_http import streamable_http_client

from retinue.core.settings.mcp import HEADER_VALUE, ServerSettings
from retinue.system.network import NetworkSettingsError, transport_for
from retinue.tools.mcp.link import ServerFailure, TrafficMonitor


@asynccontextmanager
async def over_http(
    monitor: TrafficMonitor, settings: ServerSettings, environ: Mapping[str, str]
) -> AsyncIterator[Any]:
    headers = _headers(settings, environ)
    try:
        network = await asyncio.to_thread(transport_for, settings.url, environ, may_upgrade=True)
    except NetworkSettingsError as error:
        raise ServerFailure(f"cannot be reached. {str(error).removesuffix('.')}") from error
    # Every request is under the connection's own deadline.
    client = httpx2.AsyncClient(transport=_BoundedTransport(monitor, network), headers=headers, timeout=None)
    transport = streamable_http_client(
        settings.url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams


class _BoundedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, monitor: TrafficMonitor, network: httpx2.AsyncBaseTransport) -> None:
        self._monitor = monitor
        self._network = network

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        monitor = self._monitor
        if monitor.problem and request.method != "DELETE":
            raise httpx2.ReadError(monitor.problem)
        response = await self._network.handle_async_request(request)
        if request.method == "POST" and await _expects_answer(request):
            monitor.status = response.status_code
        if response.headers.get("content-encoding", "identity") != "identity":
            monitor.fail("compressed its answer, though it was asked not to")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _CountedStream(monitor, response.stream)
        return response

    async def aclose(self) -> None:
        await self._network.aclose()


class _CountedStream(httpx2.AsyncByteStream):
    def __init__(self, monitor: TrafficMonitor, stream: httpx2.AsyncByteStream) -> None:
        self._monitor = monitor
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._monitor.count(len(chunk), chunk.startswith(b"data:") + chunk.count(b"\ndata:"))
            if self._monitor.problem:
                raise httpx2.ReadError(self._monitor.problem)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _expects_answer(request: httpx2.Request) -> bool:
    """Return whether a POST is a request, and not a notification or a reply to the server's own request."""
    return {"id", "method"} <= msgspec.json.decode(await request.aread(), type=dict[str, msgspec.Raw]).keys()


def _headers(settings: ServerSettings, environ: Mapping[str, str]) -> httpx2.Headers:
    for variable in settings.secret_variables:
        if not HEADER_VALUE.fullmatch(environ[variable].strip()):
            raise ServerFailure(f"cannot be sent {variable}, which is not one line of printable ASCII")
    headers = httpx2.Headers({"user-agent": "retinue"})
    headers.update(settings.headers)
    headers.update({name: environ[variable].strip() for name, variable in settings.headers_env.items()})
    if settings.token_env:
        headers["authorization"] = f"Bearer {environ[settings.token_env].strip()}"
    headers["accept-encoding"] = "identity"
    return headers
