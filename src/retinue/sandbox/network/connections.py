"""Accepting connections, and joining two of them."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NamedTuple, Self

from retinue.sandbox import limits

_CHUNK_BYTES = 256 * 1024
_RETRY_SECONDS = 0.1


class Stream(NamedTuple):
    """Both directions of a TCP connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def to(cls, host: str, port: int) -> Self:
        return cls(*await asyncio.open_connection(host, port, limit=_CHUNK_BYTES))

    def close(self) -> None:
        self.writer.close()


def loopback_listener() -> socket.socket:
    """Return a socket that listens on a free port of the machine's loopback."""
    return socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)


async def serve(listener: socket.socket, handle: Callable[[Stream], Awaitable[None]]) -> None:
    """Handle a listener's connections until this is cancelled. Only an error that is no `OSError` ends it."""
    loop, room = asyncio.get_running_loop(), asyncio.Semaphore(limits.CONNECTIONS)

    async def handle_one(connection: socket.socket) -> None:
        try:
            with suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                with closing(
                    Stream(*await asyncio.open_connection(sock=connection, limit=_CHUNK_BYTES))
                ) as client:
                    await handle(client)
        finally:
            room.release()

    listener.setblocking(False)
    async with asyncio.TaskGroup() as connections:
        while await room.acquire():
            try:
                connections.create_task(handle_one((await loop.sock_accept(listener))[0]))
            except OSError:  # This process has no descriptor to spare.
                room.release()
                await asyncio.sleep(_RETRY_SECONDS)


async def dial(addresses: list[str], port: int) -> Stream:
    """Connect to the first of the addresses that answers. They are not looked up again."""
    for address in addresses[:-1]:
        try:
            return await asyncio.wait_for(Stream.to(address, port), limits.ADDRESS_SECONDS)
        except OSError:
            continue
    return await Stream.to(addresses[-1], port)


async def join(one: Stream, other: Stream) -> None:
    """Copy in both directions until both have ended, or one fails."""
    with suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as both:
            both.create_task(_copy(one, other))
            both.create_task(_copy(other, one))


async def _copy(source: Stream, sink: Stream) -> None:
    while chunk := await source.reader.read(_CHUNK_BYTES):
        sink.writer.write(chunk)
        await sink.writer.drain()
    if sink.writer.can_write_eof():
        sink.writer.write_eof()
    else:
        sink.close()
