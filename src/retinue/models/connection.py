"""One kept-alive HTTP connection to a model's server.

It uses httpx2's transport without its client, so there are no redirects and no cookies.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from typing import Any

import httpx2

from retinue.core.ports.models import ModelFailure
from retinue.models import limits
from retinue.models.endpoint import Endpoint
from retinue.models.failures import Refusal, quoted
from retinue.system.network import NetworkSettingsError, describe_error, root_cause, transport_for

_HEADERS = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "retinue"}
_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class ModelConnection:
    def __init__(self, endpoint: Endpoint, environ: Mapping[str, str], stall_seconds: float) -> None:
        self.endpoint = endpoint
        self._stall_seconds = stall_seconds
        try:
            idle_seconds = limits.IDLE_CONNECTION_SECONDS
            self._transport = transport_for(endpoint.url.geturl(), environ, idle_seconds=idle_seconds)
        except NetworkSettingsError as error:
            raise ModelFailure("rejected", str(error)) from None

    def url_of(self, path: str) -> str:
        """Return the address of a path in the API, exactly as it is sent."""
        endpoint = self.endpoint
        try:
            return str(httpx2.URL(endpoint.url._replace(path=endpoint.url.path + path).geturl()))
        except (httpx2.InvalidURL, ValueError):
            message = f"{endpoint.server} is not a valid address. Check {endpoint.url_setting}."
            raise ModelFailure("rejected", message) from None

    async def fetch(self, path: str, body: bytes | None = None) -> bytes:
        """Return a short response to a request that carries the key."""
        content = bytearray()

        def keep(chunk: bytes) -> bool:
            content.extend(chunk)
            return len(content) > limits.EVENT_BYTES

        await self.send(self.url_of(path), self.endpoint.headers, body, keep)
        return bytes(content)

    async def send(
        self, url: str, headers: Mapping[str, str], body: bytes | None, consume: Callable[[bytes], bool]
    ) -> None:
        """Post `body`, or else get, and pass each chunk of the response to `consume` until it returns true.

        Raises `Refusal` for an error status, and `ModelFailure` if the connection fails.
        """
        timeout = httpx2.Timeout(self._stall_seconds, connect=limits.CONNECT_SECONDS).as_dict()
        method = "GET" if body is None else "POST"
        request = httpx2.Request(
            method, url, headers={**_HEADERS, **headers}, content=body, extensions={"timeout": timeout}
        )
        try:
            response = await self._transport.handle_async_request(request)
            chunks: Any = response.aiter_bytes()
            async with aclosing(response), aclosing(chunks):
                if not response.is_success:
                    raise Refusal(await _drain(chunks), response.status_code, response.headers)
                async for chunk in chunks:
                    if consume(chunk):
                        await _drain(chunks)  # Only a response read to its end frees the connection.
                        break
        except httpx2.RequestError as error:
            raise self._failure(error) from None

    async def close(self) -> None:
        await self._transport.aclose()

    def _failure(self, error: Exception) -> ModelFailure:
        endpoint, cause = self.endpoint, root_cause(error)
        server = endpoint.server
        reason = quoted(describe_error(cause), endpoint).rstrip(".") or "no answer"
        if isinstance(cause, ssl.SSLCertVerificationError):
            hint = "If a private authority signed it, name that authority's file in SSL_CERT_FILE."
            return ModelFailure("rejected", f"The certificate of {server} is not trusted: {reason}. {hint}")
        if isinstance(error, _NO_CONNECTION):
            start = (
                "Start it with `ollama serve`"
                if endpoint.model.startswith("ollama:")
                else "Check the network"
            )
            hint = f"{start}, or correct {endpoint.url_setting}."
            return ModelFailure("unreachable", f"Cannot connect to {server}: {reason}. {hint}")
        if isinstance(error, httpx2.TimeoutException):
            silence = f"{self._stall_seconds:g} seconds"
            return ModelFailure("transient", f"{server} was silent for {silence}. Try again later.")
        return ModelFailure("transient", f"The connection to {server} broke: {reason}. Try again later.")


async def _drain(chunks: AsyncIterator[bytes]) -> bytes:
    """Read the rest of a response, within `DRAIN_SECONDS` and `ERROR_BODY_BYTES`."""
    content = b""
    with suppress(TimeoutError, httpx2.RequestError):
        async with asyncio.timeout(limits.DRAIN_SECONDS):
            async for chunk in chunks:
                content += chunk
                if len(content) > limits.ERROR_BODY_BYTES:
                    break
    return content[: limits.ERROR_BODY_BYTES]
