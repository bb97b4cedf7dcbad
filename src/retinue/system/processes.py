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
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any

from retinue.core.output import Captured, OutputExcerpt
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
        self,
        transport: asyncio.SubprocessTransport,
        protocol: _Protocol,
        tree: ProcessTree,
        marks: dict[str, str],
    ) -> None:
        super().__init__(transport, protocol, asyncio.get_running_loop())
        self.transport = transport
        self._exited = protocol.exited
        self._tree = tree
        self.marks = marks
        """The variables by which the program's processes are found."""

    async def wait(self) -> int:
        """Wait for the exit status. Unlike asyncio's method, do not wait for others that hold the pipes."""
        await self._exited.wait()
        assert self.returncode is not None
        return self.returncode

    async def end_tree(self) -> None:
        """End the program and all that it has started, before the block ends."""
        await end_tree(self._tree)

    def forget_tree(self) -> None:
        """Skip the search for what the program has left, which is known to be nothing."""
        self._tree.is_gone = True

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
) -> AsyncIterator[Supervised]:
    """Run `argv` in a session of its own. Its whole tree dies when the block ends, or Retinue does.

    `mark` is the id of the run, for `kill_marked`. A program that cannot start raises `OSError`.
    """
    command = os.urandom(8).hex()
    enclosing = os.environ.get(MARKS_VARIABLE, "").split()
    marks = {RUN_VARIABLE: mark, MARKS_VARIABLE: " ".join([*enclosing, mark, command])}
    with _watchdog(command) as tell_watchdog:
        tree = ProcessTree(command, skip_existing=True)

        async def start() -> Supervised:
            transport, protocol = await asyncio.get_running_loop().subprocess_exec(
                _Protocol,
                *argv,
                cwd=cwd,
                env={**environment, **marks},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            tree.leader = transport.get_pid()
            tell_watchdog(tree.leader)
            return Supervised(transport, protocol, tree, marks)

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
        await _ask_to_end(tree)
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


async def end_tree(tree: ProcessTree) -> None:
    """Send SIGTERM to a tree, and SIGKILL after a grace period."""
    try:
        await _ask_to_end(tree)
    finally:
        tree.kill(limits.KILL_SECONDS)


async def _ask_to_end(tree: ProcessTree) -> None:
    tree.send(signal.SIGTERM)
    deadline = time.monotonic() + limits.GRACE_SECONDS
    while tree.alive() and time.monotonic() < deadline:
        await asyncio.sleep(limits.EXIT_POLL_SECONDS)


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
) -> Captured:
    """Run `argv` for at most `seconds`, with `feed` as its stdin, keeping `limit` bytes of each stream."""
    status = None
    with closing(OutputPipe(limit)) as output, closing(OutputPipe(limit)) as errors:
        async with supervised(
            argv,
            cwd=cwd,
            environment=environment,
            mark=mark,
            stdin=DEVNULL if feed is None else PIPE,
            stdout=output.sink,
            stderr=(output if interleave else errors).sink,
        ) as process:
            if process.stdin:
                process.stdin.write(feed or b"")
                process.stdin.close()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    status = await process.wait()
        return Captured(status, output.take(), errors.take())


class OutputPipe:
    """A pipe whose data is kept, up to a limit, as it arrives."""

    def __init__(self, limit: int) -> None:
        self._excerpt = OutputExcerpt(limit)
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)
        asyncio.get_running_loop().add_reader(self._source, self._read, limits.READ_BYTES)

    @property
    def is_open(self) -> bool:
        return self._source >= 0

    def take(self) -> OutputExcerpt:
        """Return what has been written so far, without waiting for a process that keeps the pipe open.

        What such a process writes later is discarded, since it would block if nothing read it.
        """
        self._close_sink()
        excerpt = self._excerpt
        self._read(limits.PIPE_BYTES)
        self._excerpt = OutputExcerpt(0)
        return excerpt

    def close(self) -> None:
        self._close_sink()
        if self.is_open:
            asyncio.get_running_loop().remove_reader(self._source)
            os.close(self._source)
            self._source = -1

    def _close_sink(self) -> None:
        if self.sink >= 0:
            os.close(self.sink)
            self.sink = -1

    def _read(self, size: int) -> None:
        with suppress(BlockingIOError):
            if self.is_open and (chunk := os.read(self._source, size)):
                self._excerpt.add(chunk)
            else:
                self.close()
