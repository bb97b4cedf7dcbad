"""All that differs between the synchronous and the asynchronous client.

The rest is written once, as coroutines. With a `SyncTransport` they never suspend, so `run` needs no loop.
"""

import threading
import time
from collections.abc import AsyncIterator, Awaitable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import httpx2

from ..python_http.runtime.limits import TIMEOUT_SECONDS
from ._errors import InvalidResponseError

T = TypeVar("T")


class SyncTransport:
    is_async = False

    def __init__(self, borrowed: httpx2.Client | None) -> None:
        self.borrowed = borrowed

    @cached_property
    def http(self) -> httpx2.Client:
        return self.borrowed or httpx2.Client(timeout=TIMEOUT_SECONDS)

    async def send(self, request: httpx2.Request, auth: Any) -> httpx2.Response:
        return self.http.send(request, stream=True, auth=auth, follow_redirects=False)

    async def read(self, response: httpx2.Response, most_bytes: int) -> None:
        response.stream = _BoundedStream(response, most_bytes)
        response.read()

    async def close(self, response: httpx2.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251, RUF100

    async def wait_for(self, token: Awaitable[T]) -> T:
        if isinstance(token, Coroutine):
            token.close()
        raise ValueError("A credential that is an async function needs `AsyncClient`.")

    def lock(self) -> AbstractAsyncContextManager[object]:
        return _ThreadLock()


class AsyncTransport:
    is_async = True

    def __init__(self, borrowed: httpx2.AsyncClient | None) -> None:
        self.borrowed = borrowed

    @cached_property
    def http(self) -> httpx2.AsyncClient:
        return self.borrowed or httpx2.AsyncClient(timeout=TIMEOUT_SECONDS)

    async def send(self, request: httpx2.Request, auth: Any) -> httpx2.Response:
        return await self.http.send(request, stream=True, auth=auth, follow_redirects=False)

    async def read(self, response: httpx2.Response, most_bytes: int) -> None:
        response.stream = _BoundedStream(response, most_bytes)
        await response.aread()

    async def close(self, response: httpx2.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        import anyio

        await anyio.sleep(seconds)

    async def wait_for(self, token: Awaitable[T]) -> T:
        return await token

    def lock(self) -> AbstractAsyncContextManager[object]:
        import anyio

        return anyio.Lock()


Transport: TypeAlias = SyncTransport | AsyncTransport


def run(steps: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        steps.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    steps.close()
    raise RuntimeError("A synchronous call tried to suspend.")


class _ThreadLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *error: object) -> None:
        self._lock.release()


class _BoundedStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Wraps a response's stream to limit its size. It counts bytes as they arrive, before decompression."""

    def __init__(self, response: httpx2.Response, most_bytes: int) -> None:
        self._inner: Any = response.stream
        self._response, self._most_bytes, self._seen = response, most_bytes, 0

    @property
    def elapsed(self) -> object:
        return getattr(self._inner, "elapsed", None)  # `Response.elapsed` looks for it here

    def __iter__(self) -> Iterator[bytes]:
        return map(self._counted, self._inner)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._inner:
            yield self._counted(chunk)

    def close(self) -> None:
        self._inner.close()

    async def aclose(self) -> None:
        await self._inner.aclose()

    def _counted(self, chunk: bytes) -> bytes:
        self._seen += len(chunk)
        if self._seen > self._most_bytes:
            message = f"The response has more than {self._most_bytes} bytes. Raise `max_response_bytes`."
            raise InvalidResponseError(message, self._response)
        return chunk
