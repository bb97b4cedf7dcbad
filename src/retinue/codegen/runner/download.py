"""Fetching a document's files over HTTP, under one deadline."""

import asyncio
import os
import time
from urllib.parse import urlsplit

import httpx2

from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import TOO_LARGE, UnavailableError
from retinue.system.network import transport_for

_ACCEPT = "application/json, application/yaml, */*;q=0.5"


class _PerOriginTransport(httpx2.AsyncBaseTransport):
    """A transport for each origin, since a reference or a redirect may lead to one with another proxy."""

    def __init__(self) -> None:
        self._transports: dict[str, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        if origin not in self._transports:
            self._transports[origin] = transport_for(origin, os.environ)
        return await self._transports[origin].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


class Downloader:
    """Downloads files. It uses asyncio inside, so that the deadline can stop a server that answers slowly."""

    def __init__(self, seconds: float = limits.FETCH_SECONDS) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._loop = asyncio.Runner()
        self._client = httpx2.AsyncClient(
            transport=_PerOriginTransport(), timeout=limits.FETCH_IDLE_SECONDS, headers={"accept": _ACCEPT}
        )

    def fetch(self, url: str, room: int) -> tuple[str, bytes]:
        """Return the final address after redirects, and its content, which may hold up to `room` bytes."""
        try:
            return self._loop.run(self._fetch(url, room))
        except TimeoutError as error:
            raise UnavailableError(f"the downloads took more than {self._seconds:g} seconds") from error
        except httpx2.TimeoutException as error:
            raise UnavailableError("the server did not answer in time") from error
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, OverflowError, ExceptionGroup) as error:
            raise UnavailableError(str(error).rstrip(".") or "the connection broke") from error

    def close(self) -> None:
        self._loop.run(self._client.aclose())
        self._loop.close()

    async def _fetch(self, url: str, room: int) -> tuple[str, bytes]:
        urlsplit(url)  # refuses a malformed host, which the client would look up
        request = self._client.build_request("GET", url)
        async with asyncio.timeout(self._deadline - time.monotonic()):
            for _ in range(limits.REDIRECTS + 1):
                response = await self._client.send(request, stream=True)
                try:
                    if response.next_request is None:
                        return str(request.url), await _content(response, room)
                    request = response.next_request
                finally:
                    await response.aclose()
        raise UnavailableError(f"it redirects more than {limits.REDIRECTS} times")


async def _content(response: httpx2.Response, room: int) -> bytes:
    if not response.is_success:
        raise UnavailableError(f"the server answered {response.status_code} {response.reason_phrase}".strip())
    if int(response.headers.get("content-length", 0)) > room:
        raise UnavailableError(TOO_LARGE)
    chunks = []
    async for chunk in response.aiter_bytes():
        room -= len(chunk)
        if room < 0:
            raise UnavailableError(TOO_LARGE)
        chunks.append(chunk)
    return b"".join(chunks)
