"""The ways out: sockets that listen inside the sandbox, and that Retinue joins to their namesakes outside."""

import asyncio
import select
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from retinue.system import limits

_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


def listen(ports: Iterable[int], callback: str | None) -> list[socket.socket]:
    """Called inside."""
    listeners = [socket.create_server(callback, family=socket.AF_UNIX)] if callback else []
    for port in ports:
        listeners.append(socket.create_server((_LOOPBACK[socket.AF_INET], port)))
        with suppress(OSError):  # not every machine has IPv6
            listeners.append(socket.create_server((_LOOPBACK[socket.AF_INET6], port), family=socket.AF_INET6))
    return listeners


class ForwardedPort:
    """A listener's other end, outside."""

    def __init__(self, listener: socket.socket, callback: str) -> None:
        self._listener = listener
        self._addresses: list[tuple[int, str | tuple[str, int]]] = [(socket.AF_UNIX, callback)]
        if listener.family != socket.AF_UNIX:
            families = dict.fromkeys([listener.family, *_LOOPBACK])
            self._addresses = [
                (family, (_LOOPBACK[family], listener.getsockname()[1])) for family in families
            ]
        self._room = asyncio.Semaphore(limits.RELAYED_CONNECTIONS)
        self._connections = 0
        self.serving = asyncio.create_task(self._serve())

    def is_busy(self) -> bool:
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        return bool(self._connections or waiting.poll(0))

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        self._listener.setblocking(False)
        async with asyncio.TaskGroup() as connections:
            while await self._room.acquire():
                inner, _ = await loop.sock_accept(self._listener)
                self._connections += 1
                connections.create_task(self._join(inner))

    async def _join(self, inner: socket.socket) -> None:
        with inner:
            for family, address in self._addresses:
                with suppress(OSError), socket.socket(family) as outer:
                    outer.setblocking(False)
                    await asyncio.get_running_loop().sock_connect(outer, address)
                    async with asyncio.TaskGroup() as both:
                        both.create_task(_copy(inner, outer))
                        both.create_task(_copy(outer, inner))
                    break
        self._connections -= 1
        self._room.release()


async def drain(doors: Sequence[ForwardedPort]) -> None:
    """What a command sent just before it ended is still on its way."""
    deadline = time.monotonic() + limits.GRACE_SECONDS
    while any(door.is_busy() for door in doors) and time.monotonic() < deadline:
        await asyncio.sleep(limits.EXIT_POLL_SECONDS)


async def _copy(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        if sink.family != socket.AF_UNIX:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while chunk := await loop.sock_recv(source, limits.READ_BYTES):
            await loop.sock_sendall(sink, chunk)
            await asyncio.sleep(0)  # neither call yields while data keeps coming
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
