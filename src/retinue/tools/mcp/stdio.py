"""A supervised process, as the pair of streams that the SDK takes."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from retinue.system.limits import READ_BYTES
from retinue.system.processes import Supervised, supervised
from retinue.tools.mcp import limits
from retinue.tools.mcp.link import ServerFailure, TrafficMonitor

_Incoming = SessionMessage | Exception


@asynccontextmanager
async def over_stdio(
    link: TrafficMonitor, argv: Sequence[str], cwd: Path, environment: Mapping[str, str], mark: str
) -> AsyncIterator[tuple[MemoryObjectReceiveStream[_Incoming], MemoryObjectSendStream[SessionMessage]]]:
    async with AsyncExitStack() as stack:
        try:
            process = await stack.enter_async_context(
                supervised(
                    argv, cwd=cwd, environment=environment, mark=mark, stdin=PIPE, stdout=PIPE, stderr=PIPE
                )
            )
        except OSError as error:
            raise ServerFailure(f"cannot start, as `{argv[0]}`: {error.strerror}") from error
        heard, incoming = anyio.create_memory_object_stream[_Incoming]()
        outgoing, said = anyio.create_memory_object_stream[SessionMessage]()
        for stream in (heard, incoming, outgoing, said):
            stack.enter_context(stream)
        for pump in (_listen(link, process, heard), _speak(link, process, said), _overhear(link, process)):
            stack.callback(asyncio.create_task(pump).cancel)
        yield incoming, outgoing
        assert process.stdin
        process.stdin.close()
        await _exit_of(process)


async def _listen(
    link: TrafficMonitor, process: Supervised, heard: MemoryObjectSendStream[_Incoming]
) -> None:
    """Closing the stream is what tells the SDK that no answer will come."""
    with heard, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
        strays = 0
        async for line in _lines(link, process):
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                link.overhear(line + b"\n")
                if (strays := strays + 1) > limits.STRAY_LINES:
                    link.fail("prints text that is not MCP")
            else:
                strays = 0
                await heard.send(SessionMessage(message))


async def _lines(link: TrafficMonitor, process: Supervised) -> AsyncIterator[bytes]:
    unfinished = bytearray()
    while not link.fault:
        if not (chunk := await _read(process)):
            link.fail(await _exit_of(process))
        link.count(len(chunk), 0)
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            link.count(0, 1)
            if link.fault:
                return
            yield bytes(unfinished + end)
            unfinished.clear()
        unfinished += rest


async def _read(process: Supervised) -> bytes:
    assert process.stdout
    await asyncio.sleep(0)  # a flood must leave time for other runs
    while True:
        # What it started may keep the pipe open after it has gone.
        had_exited = process.returncode is not None
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.EXIT_SECONDS):
                return await process.stdout.read(READ_BYTES)
        if had_exited:
            return b""


async def _speak(
    link: TrafficMonitor, process: Supervised, said: MemoryObjectReceiveStream[SessionMessage]
) -> None:
    """Never waits for the server, so that one which does not read cannot hold up a cancellation."""
    assert process.stdin
    with suppress(anyio.ClosedResourceError):
        async for each in said:
            if process.stdin.transport.get_write_buffer_size() > limits.UNREAD_BYTES:
                link.fail("does not read its input")
            elif not process.stdin.is_closing():
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                process.stdin.write(text.encode() + b"\n")


async def _overhear(link: TrafficMonitor, process: Supervised) -> None:
    assert process.stderr
    while chunk := await process.stderr.read(READ_BYTES):
        link.overhear(chunk)
        await asyncio.sleep(0)


async def _exit_of(process: Supervised) -> str:
    """Gives it a moment to leave, and says how it did."""
    with suppress(TimeoutError):
        async with asyncio.timeout(limits.EXIT_SECONDS):
            status = await process.wait()
            return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return "closed its output"
