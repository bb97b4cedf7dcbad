"""Retinue's end of the helper, and of the processes that it starts."""

import asyncio
import marshal
import os
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from subprocess import DEVNULL
from typing import Self

from retinue.sandbox import limits
from retinue.sandbox.helper.protocol import DONE, NAMESPACES, REPLY, SETUP_FAILED, Mounts
from retinue.system.interpreter import python_command
from retinue.system.limits import LINE_BYTES
from retinue.system.process_tree import MARKS_VARIABLE, ProcessTree
from retinue.system.processes import Supervised, end_tree, supervised

_MOST_DESCRIPTORS = 253


class HelperError(Exception):
    """The helper could not do what the sandbox needs. The message is the system's cause."""


class HelperClient:
    def __init__(self, control: socket.socket, process: Supervised, mode: str) -> None:
        self._control = control
        self.process = process
        self.mode = mode

    async def ready(self) -> None:
        """Wait until the helper has entered its mode, or raise `HelperError` if the system refuses that."""
        await _expect_done(self._control)

    async def set_up(
        self, mounts: Mounts, ports: Sequence[int], *, memory: int, temporary: int, processes: int
    ) -> list[socket.socket]:
        """Have the sandbox built, and return the sockets of its own network, if it has one."""
        caps = {"memory": memory, "temporary": temporary, "processes": processes}
        with await self._request({"mounts": mounts, "ports": list(ports), **caps}) as channel:
            return [socket.socket(fileno=descriptor) for descriptor in await _expect_done(channel)]

    async def guard(self, guards: Mounts) -> None:
        with await self._request({"guards": guards, "command": None}) as channel:
            await _expect_done(channel)

    async def start(
        self,
        guards: Mounts,
        argv: Sequence[str],
        cwd: Path,
        environment: Mapping[str, str],
        streams: Sequence[int],
    ) -> "StartedProcess":
        """Apply the guards and start a program. With only two streams, it has no input."""
        mark = os.urandom(8).hex()
        marks = self.process.marks | {MARKS_VARIABLE: f"{self.process.marks[MARKS_VARIABLE]} {mark}"}
        command = list(argv), str(cwd), {**environment, **marks}
        channel = await self._request({"guards": guards, "command": command}, streams)
        started = StartedProcess(channel, mark)
        try:
            await _expect_done(channel)
        except BaseException:
            started.signal(signal.SIGKILL)  # The request may still be carried out.
            channel.close()
            raise
        return started

    async def end(self) -> None:
        """End every process of the sandbox."""
        if self.mode != NAMESPACES:
            return await self.process.end_tree()
        self._control.close()  # The kernel ends them sooner than a search would find them.
        with suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), limits.CLOSE_SECONDS)
            self.process.forget_tree()
        return None

    def killed_for_memory(self) -> list[str]:
        """Return the names of the processes that were killed since the last time, to keep the cap."""
        names = []
        with suppress(OSError):
            while len(message := self._control.recv(REPLY.size)) == REPLY.size:
                names.append(_text(REPLY.unpack(message)[1]))
        return names

    async def _request(self, request: dict[str, object], descriptors: Sequence[int] = ()) -> socket.socket:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        content = marshal.dumps(request)
        try:
            with theirs:
                socket.send_fds(self._control, [b"."], [theirs.fileno(), *descriptors])
            await asyncio.get_running_loop().sock_sendall(ours, len(content).to_bytes(4) + content)
        except BaseException as error:
            ours.close()
            if isinstance(error, ConnectionError):
                raise HelperError("its first process has ended") from None
            raise
        return ours


class StartedProcess:
    """A process that the helper has started."""

    def __init__(self, channel: socket.socket, mark: str) -> None:
        self._channel = channel
        self._mark = mark
        self._ending: asyncio.Task[int] | None = None

    @property
    def returncode(self) -> int | None:
        ending = self._watch()
        return ending.result() if ending.done() and not ending.cancelled() else None

    async def wait(self) -> int:
        return await asyncio.shield(self._watch())

    def signal(self, number: int) -> None:
        with suppress(OSError):
            self._channel.send(bytes([number]))

    async def kill(self) -> None:
        """End the process and all that it has started."""
        try:
            await end_tree(ProcessTree(self._mark))
        finally:
            self.signal(signal.SIGKILL)  # Its group may hold processes that have wiped their marks.

    def close(self) -> None:
        if self._ending:
            self._ending.cancel()
        asyncio.get_running_loop().remove_reader(self._channel)
        self._channel.close()

    def _watch(self) -> "asyncio.Task[int]":
        self._ending = self._ending or asyncio.create_task(self._status())
        return self._ending

    async def _status(self) -> int:
        try:
            return (await _receive(self._channel))[0]
        except HelperError:  # The sandbox has ended, and the process with it.
            return -signal.SIGKILL


class PipedProcess:
    """The implementation of `SandboxProcess`."""

    def __init__(
        self, process: StartedProcess, stdin: asyncio.WriteTransport, *outputs: asyncio.StreamReader
    ) -> None:
        self._process = process
        self.stdin = stdin
        self.stdout, self.stderr = outputs

    @classmethod
    @asynccontextmanager
    async def started(cls, start: Callable[[list[int]], Awaitable[StartedProcess]]) -> AsyncIterator[Self]:
        """Make three pipes, and give their other ends to `start`."""
        loop = asyncio.get_running_loop()
        with ExitStack() as stack:
            with ExitStack() as theirs:
                source, sink = os.pipe()
                ends, outputs = [source], []
                theirs.callback(os.close, source)
                stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, FileIO(sink, "w"))
                stack.callback(_abandon, stdin)
                for source, sink in (os.pipe(), os.pipe()):
                    ends.append(sink)
                    theirs.callback(os.close, sink)
                    outputs.append(asyncio.StreamReader(LINE_BYTES))
                    protocol = partial(asyncio.StreamReaderProtocol, outputs[-1])
                    stack.callback((await loop.connect_read_pipe(protocol, FileIO(source)))[0].close)
                process = stack.enter_context(closing(await start(ends)))
            yield cls(process, stdin, *outputs)

    @property
    def returncode(self) -> int | None:
        return self._process.returncode

    async def wait(self) -> int:
        return await self._process.wait()

    def signal(self, number: int) -> None:
        self._process.signal(number)


@asynccontextmanager
async def started_helper(mode: str, run: str, *, shares_network: bool) -> AsyncIterator[HelperClient]:
    """Start a helper. Every process of its sandbox ends with the block, or with Retinue."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    argv = [*python_command("retinue.sandbox.helper.server"), mode, "shared" if shares_network else "own"]
    with ours, theirs:
        async with supervised(
            argv, cwd=Path("/"), environment={}, mark=run, stdin=theirs.fileno(), stdout=DEVNULL
        ) as process:
            theirs.close()
            yield HelperClient(ours, process, mode)


def _abandon(pipe: asyncio.WriteTransport) -> None:
    """Close a pipe without waiting for what its reader has not taken."""
    if not pipe.is_closing() or pipe.get_write_buffer_size():
        pipe.abort()


async def _expect_done(channel: socket.socket) -> list[int]:
    number, text, descriptors = await _receive(channel)
    if number == SETUP_FAILED:
        raise HelperError(text)
    if number != DONE:
        raise OSError(number, os.strerror(number))
    return descriptors


async def _receive(channel: socket.socket) -> tuple[int, str, list[int]]:
    loop, readable, descriptor = asyncio.get_running_loop(), asyncio.Event(), channel.fileno()
    loop.add_reader(descriptor, readable.set)
    try:
        await readable.wait()
    finally:
        if channel.fileno() == descriptor:
            loop.remove_reader(descriptor)
    message, descriptors = b"", list[int]()
    with suppress(ConnectionError):
        message, descriptors, _, _ = socket.recv_fds(channel, REPLY.size, _MOST_DESCRIPTORS)
    if len(message) < REPLY.size:
        raise HelperError("its first process has ended")
    for each in descriptors:
        os.set_inheritable(each, False)
    number, text = REPLY.unpack(message)
    return number, _text(text), descriptors


def _text(padded: bytes) -> str:
    return padded.rstrip(b"\0").decode(errors="replace")
