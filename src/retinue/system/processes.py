"""Supervised child processes, whose whole tree is killed when their block ends or Retinue dies.

Not every program is supervised. `detached` starts those that must outlive Retinue, `programs.become` replaces
this process, and short blocking calls, such as those of `git` and `tmux`, use `subprocess`.
"""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any, NamedTuple

from retinue.system import limits
from retinue.system.interpreter import python_command
from retinue.system.process_tree import MARKS_VARIABLE, RUN_VARIABLE, ProcessTree

Stream = int | IO[Any] | None

# Only Retinue holds the watchdog's stdin, so end of input means that Retinue died. The process group is
# stopped at once, which keeps its parent links intact while the slower search for the whole tree starts.
_WATCHDOG = """
read -r leader && read -r _
[ -z "$leader" ] || kill -s STOP -- "-$leader"
"$@" $leader
[ -z "$leader" ] || kill -s KILL -- "-$leader"
"""


class _Protocol(asyncio.subprocess.SubprocessStreamProtocol):
    def __init__(self) -> None:
        super().__init__(limits.LINE_BYTES, asyncio.get_running_loop())
        self.exited = asyncio.Event()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class Supervised(asyncio.subprocess.Process):
    """A running program, as `supervised` yields it."""

    def __init__(
        self, transport: asyncio.SubprocessTransport, protocol: _Protocol, tree: ProcessTree
    ) -> None:
        super().__init__(transport, protocol, asyncio.get_running_loop())
        self.transport = transport
        self._exited = protocol.exited
        self._tree = tree

    async def wait(self) -> int:
        """Wait for the exit status. Unlike asyncio's method, do not wait for others that hold the pipes."""
        await self._exited.wait()
        assert self.returncode is not None
        return self.returncode

    def survives(self) -> bool:
        """Return whether part of the tree is still alive after the `supervised` block and a longer wait.

        The wait is needed because a large process is slow to exit.
        """
        if self._tree.alive():
            self._tree.kill(limits.RECOVERY_KILL_SECONDS)
        return self._tree.alive()


@asynccontextmanager
async def supervised(
    argv: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    mark: str,
    stdin: Stream = DEVNULL,
    stdout: Stream = PIPE,
    stderr: Stream = DEVNULL,
    prepare: Callable[[], None] | None = None,
) -> AsyncIterator[Supervised]:
    """Run `argv` in a session of its own. Its whole tree dies when the block ends, or Retinue does.

    `mark` is the id of the run, for `kill_marked`. A program that cannot start raises `OSError`.
    `prepare` runs in the child, between fork and exec.
    """
    command = os.urandom(8).hex()
    marks = [*os.environ.get(MARKS_VARIABLE, "").split(), mark, command]
    with _watchdog(command) as tell_watchdog:
        tree = ProcessTree(command, skip_existing=True)

        async def start() -> Supervised:
            transport, protocol = await asyncio.get_running_loop().subprocess_exec(
                _Protocol,
                *argv,
                cwd=cwd,
                env={**environment, RUN_VARIABLE: mark, MARKS_VARIABLE: " ".join(marks)},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=prepare,
            )
            tree.leader = transport.get_pid()
            tell_watchdog(tree.leader)
            return Supervised(transport, protocol, tree)

        # Cancelled half-way, asyncio would kill the program alone and wait for its children.
        starting = asyncio.create_task(start())
        try:
            yield await asyncio.shield(starting)
        finally:
            await _terminate(tree, starting)


async def _terminate(tree: ProcessTree, starting: asyncio.Task[Supervised]) -> None:
    """Send SIGTERM to the tree, then SIGKILL after a grace period, and close the transport."""
    try:
        if not starting.done():
            await asyncio.wait([starting])
        tree.send(signal.SIGTERM)
        deadline = time.monotonic() + limits.GRACE_SECONDS
        while tree.alive() and time.monotonic() < deadline:
            await asyncio.sleep(limits.EXIT_POLL_SECONDS)
    finally:
        tree.kill(limits.KILL_SECONDS)  # never awaits, so a second cancellation cannot skip it
        if starting.done() and not starting.cancelled() and not starting.exception():
            process = starting.result()
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(limits.KILL_SECONDS):
                        await process.wait()
            finally:
                with suppress(PermissionError):
                    process.transport.close()


@contextmanager
def _watchdog(mark: str) -> Iterator[Callable[[int], None]]:
    """Start a shell that kills the marked tree if this process dies.

    It is started before the tree exists. The function that is yielded tells it the leader's id.
    """
    argv = [
        "/bin/sh",
        "-c",
        _WATCHDOG,
        "retinue-watchdog",
        *python_command("retinue.system.process_tree"),
        mark,
    ]
    with subprocess.Popen(
        argv, bufsize=0, cwd="/", env={}, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    ) as watchdog:
        pipe = watchdog.stdin
        assert pipe

        def tell(leader: int) -> None:
            if not pipe.closed:
                pipe.write(b"%d\n" % leader)

        try:
            yield tell
        finally:
            watchdog.kill()


def kill_marked(run: str) -> int:
    """Kill the processes that a run left behind, wait for them to exit, and return their number."""
    return ProcessTree(run).kill(limits.RECOVERY_KILL_SECONDS)


class OutputExcerpt:
    """The first and last bytes of a stream, `limit` in all, and how many were omitted between them."""

    def __init__(self, limit: int) -> None:
        self.head = bytearray()
        self.tail = bytearray()
        self.omitted = 0
        self._limit = limit

    def add(self, chunk: bytes) -> None:
        room = self._limit // 2 - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        if (excess := len(self.head) + len(self.tail) - self._limit) > 0:
            del self.tail[:excess]
            self.omitted += excess

    def start(self) -> bytes:
        """Return the bytes from the start of the stream up to the first omission."""
        return bytes(self.head if self.omitted else self.head + self.tail)

    def text(self) -> str:
        gap = f"\n[{self.omitted:,} bytes omitted]\n" if self.omitted else ""
        return (self.head + gap.encode() + self.tail).decode(errors="replace")


class Captured(NamedTuple):
    status: int | None
    """The exit status, which is negative for a signal and None after a timeout."""
    output: OutputExcerpt
    errors: OutputExcerpt
    """Standard error, which is empty if it was interleaved with the output."""


async def capture(
    argv: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    mark: str,
    seconds: float,
    limit: int,
    feed: bytes | None = None,
    interleave: bool = True,
    prepare: Callable[[], None] | None = None,
) -> Captured:
    """Run `argv` for at most `seconds`, with `feed` as its stdin, keeping `limit` bytes of each stream."""
    status, output, errors = None, OutputExcerpt(limit), OutputExcerpt(limit)
    with _pipe_into(output) as stdout, _pipe_into(errors) as stderr:
        async with supervised(
            argv,
            cwd=cwd,
            environment=environment,
            mark=mark,
            stdin=DEVNULL if feed is None else PIPE,
            stdout=stdout,
            stderr=stdout if interleave else stderr,
            prepare=prepare,
        ) as process:
            if process.stdin:
                process.stdin.write(feed or b"")
                process.stdin.close()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    status = await process.wait()
    return Captured(status, output, errors)


@contextmanager
def _pipe_into(excerpt: OutputExcerpt) -> Iterator[int]:
    """Yield a descriptor whose data goes into `excerpt`.

    Reading stops when the block ends, so a process that keeps the pipe open cannot delay it.
    """
    loop = asyncio.get_running_loop()
    source, sink = os.pipe()
    os.set_blocking(source, False)

    def read(size: int) -> None:
        with suppress(BlockingIOError):
            excerpt.add(os.read(source, size))

    loop.add_reader(source, read, limits.READ_BYTES)
    try:
        yield sink
        read(limits.PIPE_BYTES)
    finally:
        loop.remove_reader(source)
        os.close(source)
        os.close(sink)
