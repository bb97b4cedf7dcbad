"""A sandboxed process, as the pair of streams that the SDK takes."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from retinue.core.ports.sandbox import Sandbox, SandboxError, SandboxProcess
from retinue.system.limits import READ_BYTES
from retinue.tools.mcp import limits
from retinue.tools.mcp.link import ServerFailure, TrafficMonitor

_Incoming = SessionMessage | Exception


@asynccontextmanager
async def over_stdio(
    monitor: TrafficMonitor, sandbox: Sandbox, argv: Sequence[str], variables: Mapping[str, str]
) -> AsyncIterator[tuple[MemoryObjectReceiveStream[_Incoming], MemoryObjectSendStream[SessionMessage]]]:
    async with AsyncExitStack() as stack:
        try:
            process = await stack.enter_async_context(sandbox.spawn(argv, variables))
        except SandboxError as error:
            raise ServerFailure(f"was not started: {str(error).removesuffix('.')}") from error
        except OSError as error:
            raise ServerFailure(f"cannot start, as `{argv[0]}`: {error.strerror}") from error
        to_sdk, incoming = anyio.create_memory_object_stream[_Incoming]()
        outgoing, from_sdk = anyio.create_memory_object_stream[SessionMessage]()
        for stream in (to_sdk, incoming, outgoing, from_sdk):
            stack.enter_context(stream)
        for pump in (
            _read_messages(monitor, process, to_sdk),
            _write_messages(monitor, process, from_sdk),
            _read_stderr(monitor, process),
        ):
            stack.callback(asyncio.create_task(pump).cancel)
        yield incoming, outgoing
        process.stdin.close()
        await _wait_for_exit(process)


async def _read_messages(
    monitor: TrafficMonitor, process: SandboxProcess, to_sdk: MemoryObjectSendStream[_Incoming]
) -> None:
    """Pass the server's messages to the SDK, and then close the stream to show that no more will come."""
    with to_sdk, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
        strays = 0
        async for line in _lines(monitor, process):
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                monitor.record_stderr(line + b"\n")
                strays += 1
                if strays > limits.STRAY_LINES:
                    monitor.fail("prints text that is not MCP")
            else:
                strays = 0
                await to_sdk.send(SessionMessage(message))


async def _lines(monitor: TrafficMonitor, process: SandboxProcess) -> AsyncIterator[bytes]:
    unfinished = bytearray()
    while not monitor.problem:
        if not (chunk := await _read(process)):
            monitor.fail(await _wait_for_exit(process))
        monitor.count(len(chunk), 0)
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            monitor.count(0, 1)
            if monitor.problem:
                return
            yield bytes(unfinished + end)
            unfinished.clear()
        unfinished += rest


async def _read(process: SandboxProcess) -> bytes:
    await asyncio.sleep(0)  # a flood must leave time for other runs
    while True:
        # Its children may keep the pipe open after it has exited.
        had_exited = process.returncode is not None
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.EXIT_SECONDS):
                return await process.stdout.read(READ_BYTES)
        if had_exited:
            return b""


async def _write_messages(
    monitor: TrafficMonitor, process: SandboxProcess, from_sdk: MemoryObjectReceiveStream[SessionMessage]
) -> None:
    """Write the SDK's messages without waiting, so a server that does not read cannot block cancelling."""
    with suppress(anyio.ClosedResourceError):
        async for each in from_sdk:
            if process.stdin.get_write_buffer_size() > limits.UNREAD_BYTES:
                monitor.fail("does not read its input")
            elif not process.stdin.is_closing():
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                process.stdin.write(text.encode() + b"\n")


async def _read_stderr(monitor: TrafficMonitor, process: SandboxProcess) -> None:
    while chunk := await process.stderr.read(READ_BYTES):
        monitor.record_stderr(chunk)
        await asyncio.sleep(0)


async def _wait_for_exit(process: SandboxProcess) -> str:
    """Wait briefly for the process to exit, and describe how it ended."""
    with suppress(TimeoutError):
        async with asyncio.timeout(limits.EXIT_SECONDS):
            status = await process.wait()
            return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return "closed its output"
