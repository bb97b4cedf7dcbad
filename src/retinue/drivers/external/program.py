"""An agent program's process, as bounded streams."""

import asyncio
import re
import signal
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import msgspec

from retinue.core.ports.sandbox import Sandbox, SandboxError, SandboxProcess
from retinue.core.ports.turns import ProviderFailure
from retinue.drivers.external import limits
from retinue.models.json_text import decode, sanitized
from retinue.system.jsonrpc import Message
from retinue.system.limits import READ_BYTES

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HINT = "Run it by itself, to see what it prints."


def _decode_message(line: bytes) -> Message:
    try:
        return msgspec.json.decode(line, type=Message)
    except ValueError:  # JavaScript writes half a surrogate pair where it has cut a text.
        return msgspec.convert(sanitized(decode(line)), Message)


class Program:
    def __init__(self, title: str) -> None:
        self.title = title
        self.last_output_at = time.monotonic()
        self.ignores_eof = False
        """Whether the program keeps running after the end of its input, so that waiting is no use."""
        self._process: SandboxProcess | None = None
        self._stderr = b""
        self._buffer = bytearray()
        self._bytes = self._frames = 0

    @asynccontextmanager
    async def running(
        self, sandbox: Sandbox, argv: Sequence[str], variables: Mapping[str, str]
    ) -> AsyncIterator[None]:
        """Run the program. On exit, close its input, then send SIGINT, and then close its sandbox."""
        async with AsyncExitStack() as stack:
            try:
                self._process = process = await stack.enter_async_context(sandbox.spawn(argv, variables))
            except SandboxError as error:
                message = f"{self.title} was not started: {error}"
                raise ProviderFailure("permanent", "cannot_confine", message) from error
            except OSError as error:
                message = f"{self.title} cannot start: {error.strerror}."
                raise ProviderFailure("permanent", "cannot_start", message, _HINT) from error
            stack.callback(asyncio.create_task(self._keep_stderr(process)).cancel)
            try:
                yield
            finally:
                self.end_input()
                if self.ignores_eof or not await self._exits_within(limits.EXIT_SECONDS):
                    self.signal()
                    await self._exits_within(limits.EXIT_SECONDS)

    @property
    def stderr(self) -> str:
        lines = _COLOURS.sub("", self._stderr.decode(errors="replace")).splitlines()
        return "\n".join([line for line in lines if line.strip()][-limits.STDERR_LINES :])

    def write(self, content: bytes) -> None:
        if self._process and not self._process.stdin.is_closing():
            self._process.stdin.write(content)

    def send(self, message: Message) -> None:
        self.write(msgspec.json.encode(message) + b"\n")

    def end_input(self) -> None:
        if self._process:
            self._process.stdin.close()

    def signal(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.signal(signal.SIGINT)

    async def read(self) -> bytes:
        """Return the next chunk of output, or no bytes once the program has closed it or exited."""
        assert self._process
        await asyncio.sleep(0)  # A flood of output must leave time for a cancellation.
        reading = asyncio.ensure_future(self._process.stdout.read(READ_BYTES))
        try:
            # Its children may keep the pipe open after it exits, and its exit can precede its last output.
            had_exited = self._process.returncode is not None
            while not (await asyncio.wait([reading], timeout=limits.EXIT_SECONDS))[0]:
                if had_exited:
                    return b""
                had_exited = self._process.returncode is not None
        finally:
            reading.cancel()
        chunk = reading.result()
        self.last_output_at = time.monotonic()
        self._bytes += len(chunk)
        if self._bytes > limits.OUTPUT_BYTES:
            raise self.flood_error(f"more than {limits.OUTPUT_BYTES:,} bytes")
        return chunk

    async def receive(self) -> Message:
        """Return the next line that is a JSON object. Raise `ProviderFailure` if the program ends first."""
        for _ in range(limits.STRAY_LINES + 1):
            line = await self._read_line()
            with suppress(ValueError, RecursionError):
                return _decode_message(line)
            self._stderr = (self._stderr + line[: limits.STDERR_BYTES // 4] + b"\n")[-limits.STDERR_BYTES :]
        raise self.garbage_error("prints text that is not its protocol")

    async def status(self) -> int:
        assert self._process
        return await self._process.wait()

    def flood_error(self, what: str) -> ProviderFailure:
        return ProviderFailure("permanent", "flood", f"{self.title} sent {what}.", _HINT)

    def garbage_error(self, what: str) -> ProviderFailure:
        return ProviderFailure("permanent", "garbage", f"{self.title} {what}.", _HINT)

    async def _read_line(self) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched, limits.FRAME_BYTES + 1)) < 0:
            searched = len(self._buffer)
            if searched > limits.FRAME_BYTES:
                raise self.flood_error(f"a line of more than {limits.FRAME_BYTES:,} bytes")
            if not (chunk := await self.read()):
                raise await self._exit_error()
            self._buffer += chunk
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._frames += 1
        if self._frames > limits.FRAMES:
            raise self.flood_error(f"more than {limits.FRAMES:,} messages")
        return line

    async def _exit_error(self) -> ProviderFailure:
        assert self._process
        await self._exits_within(limits.EXIT_SECONDS)
        status = self._process.returncode
        if status is None:
            how = "closed its output"
        elif status < 0:
            how = f"was killed by signal {-status}"
        else:
            how = f"exited with status {status}"
        return ProviderFailure("retryable", "died", f"{self.title} {how}.", _HINT)

    async def _exits_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.status()
                return True
        return False

    async def _keep_stderr(self, process: SandboxProcess) -> None:
        while chunk := await process.stderr.read(READ_BYTES):
            self._stderr = (self._stderr + chunk)[-limits.STDERR_BYTES :]
            await asyncio.sleep(0)
