"""Fetching a document's files over HTTP, under one deadline."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx2

from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import TOO_LARGE, UnavailableError
from retinue.codegen.runner.inputs import Signature
from retinue.core.permissions.origins import origin_of
from retinue.system.network import transport_for

_ACCEPT = "application/json, application/yaml, */*;q=0.5"
_WITHHELD = "Your credential is sent only for the source, an overlay, and what files from its origin refer to"


class Fetched(NamedTuple):
    address: str
    """The address after redirects."""
    status: int
    reason: str
    content: bytes
    advice: str
    """The sentence to append to an error, if access was refused."""
    signed_for: str | None = None
    """The origin that the request was signed for, unless a redirect left it."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def require_success(self) -> None:
        if not self.is_success:
            raise UnavailableError(f"the server answered {self.status} {self.reason}".strip() + self.advice)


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

    def __init__(
        self,
        seconds: float = limits.FETCH_SECONDS,
        vet_redirect: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        """`vet_redirect` gets the method and the URL of each redirect, and raises to refuse it."""
        self._vet_redirect = vet_redirect
        self.signatures: dict[str | None, Signature] = {}
        """The secrets for each origin that may have any."""
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._loop = asyncio.Runner()
        self._client = httpx2.AsyncClient(
            transport=_PerOriginTransport(), timeout=limits.FETCH_IDLE_SECONDS, headers={"accept": _ACCEPT}
        )

    def fetch(self, url: str, room: int, sign_for: str | None = None) -> Fetched:
        """Return the successful reply to a GET, whose content may hold up to `room` bytes."""
        reply = self.request(url, room, sign_for)
        reply.require_success()
        return reply

    def request(self, url: str, room: int, sign_for: str | None, json: bytes | None = None) -> Fetched:
        """Return the reply to a GET, or to a POST of `json`, whatever its status.

        It carries the secrets of the origin `sign_for`, for as long as it stays at that origin.
        """
        try:
            return self._loop.run(self._request(url, room, sign_for, json))
        except TimeoutError as error:
            raise UnavailableError(f"the downloads took more than {self._seconds:g} seconds") from error
        except httpx2.TimeoutException as error:
            raise UnavailableError("the server did not answer in time") from error
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, OverflowError, ExceptionGroup) as error:
            raise UnavailableError(self._hide_in(str(error)).rstrip(".") or "the connection broke") from error

    def close(self) -> None:
        self._loop.run(self._client.aclose())
        self._loop.close()

    async def _request(self, url: str, room: int, sign_for: str | None, json: bytes | None) -> Fetched:
        urlsplit(url)  # refuses a malformed host, which the client would look up
        request = self._client.build_request("GET", url)
        if json:
            headers = {"content-type": "application/json", "accept": "application/json"}
            request = self._client.build_request("POST", url, content=json, headers=headers)
        async with asyncio.timeout(self._deadline - time.monotonic()):
            for _ in range(limits.REDIRECTS + 1):
                origin = origin_of(str(request.url))
                signature = self.signatures.get(origin, Signature())
                if origin != sign_for:
                    sign_for = None
                    if signature.headers or signature.query:
                        request.headers.pop("cookie", None)  # A signed request may have begun a session.
                        signature = Signature(advice=_WITHHELD)
                response = await self._client.send(_signed(request, signature), stream=True)
                try:
                    if response.next_request is None:
                        is_refused = response.status_code in (401, 403) and signature.advice
                        return Fetched(
                            self._hide_in(str(request.url)),
                            response.status_code,
                            self._hide_in(response.reason_phrase),
                            self._hide(await _content(response, room)),
                            f". {signature.advice}" if is_refused else "",
                            sign_for,
                        )
                    request = self._unsigned(response.next_request, signature)
                    self._vet_redirect(request.method, self._hide_in(str(request.url)))
                finally:
                    await response.aclose()
        raise UnavailableError(f"it redirects more than {limits.REDIRECTS} times")

    def _unsigned(self, redirected: httpx2.Request, signature: Signature) -> httpx2.Request:
        """Take the secrets out of a redirected request, which inherits headers and may echo the query."""
        for name in signature.headers:
            redirected.headers.pop(name, None)
        for name, secret in signature.query.items():
            if secret in redirected.url.params.get_list(name):
                redirected.url = redirected.url.copy_remove_param(name)
        address = str(redirected.url)
        if origin_of(address) not in self.signatures and self._hide_in(address) != address:
            raise UnavailableError("it redirects to another origin, with your credential in the address")
        return redirected

    def _hide(self, content: bytes) -> bytes:
        for signature in self.signatures.values():
            content = signature.hide(content)
        return content

    def _hide_in(self, text: str) -> str:
        return self._hide(text.encode(errors="replace")).decode()


def _signed(request: httpx2.Request, signature: Signature) -> httpx2.Request:
    url = request.url.copy_merge_params(signature.query) if signature.query else request.url
    signed = httpx2.Request(
        request.method, url, headers=request.headers, stream=request.stream, extensions=request.extensions
    )
    signed.headers.update(signature.headers)
    return signed


async def _content(response: httpx2.Response, room: int) -> bytes:
    if not response.is_success:
        start = b""
        async for chunk in response.aiter_bytes():
            start += chunk
            if len(start) > limits.ERROR_REPLY_BYTES:
                break
        return start
    if int(response.headers.get("content-length", 0)) > room:
        raise UnavailableError(TOO_LARGE)
    chunks = []
    async for chunk in response.aiter_bytes():
        room -= len(chunk)
        if room < 0:
            raise UnavailableError(TOO_LARGE)
        chunks.append(chunk)
    return b"".join(chunks)
