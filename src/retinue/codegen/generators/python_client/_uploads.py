"""Bodies that are read while they are sent: files, and sequences that are not lists."""

import os
import stat
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import nullcontext
from typing import IO, Any, NamedTuple

from pydantic import BaseModel

from ..python_http.runtime.bodies import Body, body_for
from ..python_http.runtime.encoding import File
from ._calls import Call
from ._sending import Upload

_CHUNK_BYTES = 2**18


class Uploads(NamedTuple):
    """The bodies of an operation that may hold files, or be sequences."""

    texts: Sequence[str] = ()
    """The fields of a form that take no file, so that a path in one is only its text."""
    file: Callable[[Any], File] | None = None
    """`FilePart`, if a body may hold files."""

    def prepare(self, call: Call) -> None:
        """Choose how the body is sent, and turn it into plain data with files."""
        value = call.body
        if _is_file(value):
            value = self._wrapped(value)
            call.content_type = call.content_type or _own_type(value, call.operation.bodies)
        call.kind = kind = self._kind(call, value)
        if kind.framing and not isinstance(value, list | tuple):
            call.body = _lazy_items(call, value)
        elif kind.framing:
            call.body = self._items(kind, value)
        elif kind.medium == "multipart" and isinstance(value, Mapping):
            fields = {key: one if key in self.texts else self._wrapped(one) for key, one in value.items()}
            call.body = kind.to_data(fields)
        else:
            call.body = kind.to_data(value)

    def encode(self, kind: Body, data: Any, content_type: str | None) -> tuple[bytes | Upload, str]:
        if kind.framing and not isinstance(data, list):
            encoder = kind.framing.encoder(kind.type_to_send(content_type))
            items = _Items(data, lambda item: encoder.item(self._items(kind, [item])[0]), encoder.end)
            return items, encoder.content_type
        pieces, content_type = kind.pieces(data, content_type)
        if len(in_memory := [piece for piece in pieces if isinstance(piece, bytes)]) == len(pieces):
            return b"".join(in_memory), content_type
        return _Pieces(
            [piece if isinstance(piece, bytes) else _File(piece) for piece in pieces]
        ), content_type

    def _kind(self, call: Call, value: Any) -> Body:
        bodies: list[Body] = []
        if isinstance(value, Mapping):
            members = (one for key, one in value.items() if key not in self.texts)
            if any(map(_holds_file, members)):
                bodies = [body for body in call.operation.bodies if body.medium == "multipart"]
        elif isinstance(value, Iterator | AsyncIterable):
            bodies = [body for body in call.operation.bodies if body.framing]
        if bodies and not call.content_type:
            return bodies[0]
        return call.operation.body_to_send(value, call.content_type)

    def _items(self, kind: Body, items: Sequence[Any]) -> Any:
        has_parts = kind.media_type.lower().startswith("multipart/")
        return kind.to_data(self._wrapped(items) if has_parts else list(items))

    def _wrapped(self, value: Any) -> Any:
        """Return a value with each path or open file in it, or in its list, as a `FilePart`."""
        if isinstance(value, list | tuple):
            return list(map(self._wrapped, value))
        return self.file(value) if self.file and _is_file(value) and not isinstance(value, File) else value


class _File:
    """A path, or an open file from where it stands."""

    def __init__(self, source: os.PathLike[str] | IO[bytes]) -> None:
        self._source, self._start = source, 0
        self.size: int | None = None
        """The number of bytes, or None for a file that can be read only once, such as a pipe."""
        if isinstance(source, os.PathLike):
            status = os.stat(source)
            if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                open(source, "rb").close()  # to fail before anything is sent
                self.size = status.st_size or None  # what the system makes up on reading has no size
        elif source.read(0) != b"":
            raise ValueError('A file to upload must be open in binary mode, as by `open(path, "rb")`.')
        elif getattr(source, "seekable", bool)():
            self._start = source.tell()
            source.seek(0, os.SEEK_END)
            self.size = max(0, source.tell() - self._start)
            source.seek(self._start)

    def chunks(self) -> Iterator[bytes]:
        source, left = self._source, self.size
        with open(source, "rb") if isinstance(source, os.PathLike) else nullcontext(source) as file:
            if left is None:
                yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
                return
            file.seek(self._start)
            while left:
                if not (chunk := file.read(min(left, _CHUNK_BYTES))):
                    raise ValueError("A file became shorter while it was uploaded.")
                left -= len(chunk)
                yield chunk


class _Pieces:
    """A body of bytes and files."""

    def __init__(self, pieces: Sequence[bytes | _File]) -> None:
        self._pieces, self.can_restart = pieces, True
        sizes = [len(piece) if isinstance(piece, bytes) else piece.size for piece in pieces]
        self.size = None if None in sizes else sum(filter(None, sizes))

    def chunks(self) -> Iterator[bytes]:
        self.can_restart = self.size is not None
        for piece in self._pieces:
            yield from [piece] if isinstance(piece, bytes) else piece.chunks()

    async def async_chunks(self) -> AsyncIterator[bytes]:
        from anyio.to_thread import run_sync

        chunks = self.chunks()
        while (chunk := await run_sync(lambda: next(chunks, None))) is not None:
            yield chunk


class _Items:
    """A sequence whose items are taken one at a time, and only once."""

    size = None

    def __init__(self, items: Any, encode: Callable[[Any], bytes], end: bytes) -> None:
        self._items, self._encode, self._end = items, encode, end
        self.can_restart = True

    def chunks(self) -> Iterator[bytes]:
        self.can_restart = False
        yield from map(self._encode, self._items)
        yield self._end

    async def async_chunks(self) -> AsyncIterator[bytes]:
        if not isinstance(self._items, AsyncIterable):
            for chunk in self.chunks():
                yield chunk
            return
        self.can_restart = False
        async for item in self._items:
            yield self._encode(item)
        yield self._end


def _lazy_items(call: Call, value: Any) -> Any:
    kinds = (Iterable, AsyncIterable) if call.settings.sender.transport.is_async else (Iterable,)
    is_single = isinstance(value, str | bytes | Mapping | BaseModel) or _is_file(value)
    if is_single or not isinstance(value, kinds):
        raise ValueError(f"The body must be an iterable of items, not {type(value).__name__}.")
    return value


def _own_type(file: Any, bodies: Sequence[Body]) -> str | None:
    """Return the media type of a file that is the whole body, if the operation takes it."""
    media_type: str = getattr(file, "media_type", None) or ""
    fitting = body_for(bodies, media_type) if media_type else None
    if not fitting or fitting.medium not in ("binary", "text"):
        return None
    return media_type if "*" in fitting.media_type else fitting.media_type


def _is_file(value: object) -> bool:
    return isinstance(value, os.PathLike | File) or callable(getattr(value, "read", None))


def _holds_file(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, bytes) or _is_file(item) for item in items)
