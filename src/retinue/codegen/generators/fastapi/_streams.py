"""Sends a body piece by piece, as fast as the client reads it."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

import anyio
import anyio.lowlevel
from fastapi import Response
from fastapi.responses import FileResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

from ..python_http.runtime.bodies import Body
from ._security import invoke

Item = TypeVar("Item")
Items: TypeAlias = Iterator[Item] | AsyncIterable[Item]
"""The items of a sequence, such as from a generator. One that is not async runs in a thread."""
Chunks: TypeAlias = Path | IO[bytes] | Items[bytes]
"""A file, or the pieces of a body."""

_CHUNK_BYTES = 64 * 1024
# A proxy must neither collect the items nor compress them.
_UNBUFFERED = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
_END = object()


def stream(
    body: Body, source: Any, status: int, content_type: str, write: Callable[[Any], bytes]
) -> Response:
    """Return the response for `Items` or `Chunks`. `write` checks and encodes one item."""
    if isinstance(source, Path):
        return FileResponse(source, status, media_type=content_type)
    if not body.framing:
        return _Stream(source, lambda chunk: chunk, b"", status, {}, content_type)
    return _Stream(source, write, _failure(content_type.lower()), status, _UNBUFFERED, content_type)


def _failure(content_type: str) -> bytes:
    """Return what is sent last when a sequence fails, since middleware may end the body as if whole."""
    if "event-stream" in content_type:
        return b'event: error\ndata: {"error":{"message":"The server failed."}}\n\n'
    return b'\x1e{"error":' if "json-seq" in content_type else b'{"error":'


class _Stream(StreamingResponse):
    """Closes its source when the body has ended, has failed, or the client has left."""

    def __init__(
        self,
        source: Any,
        write: Callable[[Any], bytes],
        failure: bytes,
        status: int,
        headers: dict[str, str],
        content_type: str,
    ) -> None:
        is_async = isinstance(source, AsyncIterable) and not hasattr(source, "read")
        self._source: Any = aiter(source) if is_async else source
        self._write, self._failure = write, failure
        super().__init__(self._chunks(), status, headers, content_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # From ASGI 2.4 on, Starlette would notice that the client has left only when it next writes.
        scope = {**scope, "asgi": {**scope.get("asgi", {}), "spec_version": "2.3"}}
        try:
            await super().__call__(scope, receive, partial(_send_if_connected, send))
        finally:
            close = getattr(self._source, "aclose", None) or getattr(self._source, "close", None)
            if close:
                with anyio.CancelScope(shield=True):
                    await invoke(close)

    async def _chunks(self) -> AsyncIterator[bytes]:
        try:
            async for item in self._items():
                yield self._write(item)
                await anyio.lowlevel.checkpoint()  # a source that never waits must not hold up the server
        except Exception:
            yield self._failure
            raise

    async def _items(self) -> AsyncIterator[Any]:
        source = self._source
        if hasattr(source, "read"):  # iterating over a file would read whole lines
            while chunk := await invoke(source.read, _CHUNK_BYTES):
                yield chunk
        elif isinstance(source, AsyncIterable):
            async for item in source:
                yield item
        else:
            while (item := await invoke(next, source, _END)) is not _END:
                yield item


async def _send_if_connected(send: Send, message: Any) -> None:
    with suppress(OSError):  # the client has left, which `receive` tells too
        await send(message)
