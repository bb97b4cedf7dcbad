"""The worker's process, as its host sees it. This imports little, so that the worker can start early."""

import fcntl
import os
import select
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from retinue.codegen.runner import limits

_BOOT = """
import gc, sys
gc.disable()
sys.path += sys.argv[4:]
from retinue.codegen.runner.worker import serve
serve(int(sys.argv[1]), sys.argv[2].split(), sys.argv[3])
"""
_PIPE_BYTES = 1024 * 1024
_SIGKILL, _SIGSEGV = 9, 11


class WorkerError(Exception):
    """Raised when the worker gave no result. The message is for the user."""


class WorkerProcess:
    """A process that does one job. Each message, either way, is an eight-byte length and that many bytes."""

    def __init__(
        self, generators: Sequence[str] = (), seconds: float = limits.WORKER_SECONDS, plugins: str = ""
    ) -> None:
        """Start the worker, which preloads the stock `generators`. `plugins` is a folder of plugins."""
        self._seconds = seconds
        self._stderr_tail = b""
        self._status: int | None = None
        stdin, self._requests = _pipe()
        self._replies, stdout = _pipe()
        self._stderr, stderr = _pipe()
        argv = [sys.executable, "-I", "-S", "-c", _BOOT, str(os.getpid()), " ".join(generators), plugins]
        streams = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate((stdin, stdout, stderr))]
        try:
            # Its own process group keeps Ctrl-C from reaching it.
            self.pid = os.posix_spawn(argv[0], argv + import_path(), {}, file_actions=streams, setpgroup=0)
        finally:
            for end in (stdin, stdout, stderr):
                os.close(end)
        os.set_blocking(self._requests, False)
        self._open = [self._requests, self._replies, self._stderr]
        self._deadline = time.monotonic() + seconds

    def send(self, messages: Sequence[bytes]) -> None:
        """Send the job. The worker's time limit starts now."""
        self._deadline = time.monotonic() + self._seconds
        with suppress(BrokenPipeError, WorkerError):  # `receive` says why
            for message in messages:
                for rest in (memoryview(len(message).to_bytes(8)), memoryview(message)):
                    while rest:
                        self._wait(self._requests, select.POLLOUT)
                        rest = rest[os.write(self._requests, rest) :]

    def receive(self) -> bytearray:
        size = int.from_bytes(self._read(8))
        if size > limits.REPLY_BYTES:
            raise WorkerError(f"The result is larger than {limits.REPLY_BYTES:,} bytes. Generate less of it.")
        return self._read(size)

    def interrupt(self) -> None:
        """Kill the worker from another thread. The thread that waits for it then gets a `WorkerError`."""
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, _SIGKILL)

    def close(self) -> None:
        self._kill()
        while self._open:
            os.close(self._open.pop())

    def _read(self, size: int) -> bytearray:
        message = bytearray(size)
        rest = memoryview(message)
        while rest:
            self._wait(self._replies, select.POLLIN)
            if not (count := os.readv(self._replies, [rest])):
                raise self._exit_error()
            rest = rest[count:]
        return message

    def _wait(self, descriptor: int, event: int) -> None:
        poll = select.poll()
        poll.register(descriptor, event)
        poll.register(self._stderr, select.POLLIN)
        while (left := self._deadline - time.monotonic()) > 0:
            ready = dict(poll.poll(left * 1000))
            if self._stderr in ready and not self._read_stderr():
                poll.unregister(self._stderr)
            if descriptor in ready:
                return
        self._kill()
        raise WorkerError(f"The worker did not finish in {self._seconds:g} seconds, and was stopped.")

    def _read_stderr(self) -> bool:
        chunk = os.read(self._stderr, _PIPE_BYTES)
        self._stderr_tail = (self._stderr_tail + chunk)[-limits.COMPLAINT_BYTES :]
        return bool(chunk)

    def _kill(self) -> int:
        if self._status is None:
            os.kill(self.pid, _SIGKILL)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self._status

    def _exit_error(self) -> WorkerError:
        status = self._kill()
        if select.select([self._stderr], [], [], 0)[0]:
            self._read_stderr()
        if status == -_SIGKILL:
            return WorkerError("The worker was killed, perhaps because it ran out of memory or time.")
        if status == -_SIGSEGV:
            return WorkerError(
                "The worker crashed, most likely since a schema or a generator nests too deeply."
            )
        how = f"signal {-status}" if status < 0 else f"status {status}"
        last_line = self._stderr_tail.decode(errors="replace").strip().rpartition("\n")[2]
        return WorkerError(f"The worker ended with {how}" + (f": {last_line}" if last_line else "."))


def _pipe() -> tuple[int, int]:
    ends = os.pipe()
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return ends


def import_path() -> list[str]:
    """Return the worker's import path: Retinue's folder and the libraries, but not the current folder."""
    libraries = [
        folder
        for folder in sys.path[1:]
        if folder.endswith("-packages") or os.path.isdir(os.path.join(folder, "msgspec"))
    ]
    return [os.path.abspath(folder) for folder in (os.path.join(__file__, *[os.pardir] * 4), *libraries)]
