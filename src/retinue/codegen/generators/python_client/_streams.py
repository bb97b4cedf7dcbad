"""Bounds the size of a response."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from httpx2 import AsyncByteStream, Response, SyncByteStream

from ._errors import InvalidResponseError


class BoundedStream(SyncByteStream, AsyncByteStream):
    """Wraps a response's stream to limit its size. It counts bytes as they arrive, before decompression."""

    def __init__(self, response: Response, most_bytes: int) -> None:
        self._inner: Any = response.stream
        self._response, self._most_bytes, self._seen = response, most_bytes, 0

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
