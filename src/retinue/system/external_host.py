"""A pane host backed by a program that reads one JSON request, prints one JSON answer and exits."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
from msgspec import Struct

from retinue.core.limits import MIB
from retinue.core.team.panes import HostError, InputUncertainError, Pane, PaneAddress, Screen
from retinue.system.tmux.host import pastable

VERSION = 1

ANSWER_SECONDS = 3.0
"""The time that one call may take before the program's process group is killed."""
ANSWER_BYTES = 4 * MIB
"""The most that the program may print on each stream before its process group is killed."""
QUOTED_BYTES = 500
"""How much of the program's own error message is shown."""


class _Answer(Struct, frozen=True):
    result: Any = msgspec.UNSET
    error: str | None = None


class _NotStartedError(HostError):
    """The program could not be started, so it received no request."""


class ExternalHost:
    def __init__(self, program: str, environ: Mapping[str, str], verify: Callable[[], None]) -> None:
        """`verify` is called before each start, and raises `HostError` if the program may not be run."""
        self._program = program
        self._environ = environ
        self._verify = verify

    def identify(self, environ: Mapping[str, str]) -> PaneAddress | None:
        """Return the pane that `environ` belongs to, by running the program in that environment."""
        host = ExternalHost(self._program, environ, self._verify)
        address: PaneAddress | None = host._ask("identify", PaneAddress | None)
        return address

    def list(self, server: str) -> Sequence[Pane]:
        panes: Sequence[Pane] = self._ask("list", tuple[Pane, ...], server=server)
        if any(pane.place.server != server or not 0 < pane.pid < 2**31 for pane in panes):
            raise self._failure("listed a pane of another server, or one with no process")
        return panes

    def mark(self, pane: Pane, marker: str) -> None:
        self._ask("mark", Any, pane=pane, marker=marker)

    def capture(self, pane: Pane, history: int = 0) -> Screen:
        screen: Screen = self._ask("capture", Screen, pane=pane, history=history)
        if screen.cursor and not (screen.cursor[0] >= 0 and 0 <= screen.cursor[1] < len(screen.lines)):
            raise self._failure("put the cursor outside the screen")
        return screen

    def input(self, pane: Pane, text: str | None) -> bool:
        self._verify()
        if text:
            text = pastable(text)
        try:
            return bool(self._exchange("input", bool, {"pane": pane, "text": text}))
        except _NotStartedError:
            raise
        except HostError as error:
            raise InputUncertainError(
                error.code, error.message, "Look at the pane before you send again."
            ) from None

    def focus(self, pane: Pane) -> None:
        self._ask("focus", Any, pane=pane)

    def _ask(self, method: str, shape: Any, **parameters: object) -> Any:
        self._verify()
        return self._exchange(method, shape, parameters)

    def _exchange(self, method: str, shape: Any, parameters: Mapping[str, object]) -> Any:
        output = self._run(msgspec.json.encode({"version": VERSION, "method": method, "params": parameters}))
        try:
            answer = msgspec.json.decode(output, type=_Answer)
            if answer.error is not None:
                raise self._failure(f"says: {answer.error[:QUOTED_BYTES].rstrip('.')}")
            if answer.result is msgspec.UNSET:
                raise self._failure(f"answered `{method}` with neither `result` nor `error`")
            return msgspec.convert(answer.result, shape)
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise self._failure(f"gave a bad answer to `{method}`: {error}") from None

    def _run(self, request: bytes) -> bytes:
        """Run the program on a request and return its output.

        The streams are files, since with pipes its children, or a program that does not read, could block us.
        """
        with ExitStack() as stack:
            try:
                stdin, output, errors = (stack.enter_context(TemporaryFile()) for _ in range(3))
                stdin.write(request + b"\n")
                stdin.seek(0)
                options: dict[str, Any] = {"cwd": "/", "env": self._environ, "start_new_session": True}
                process = subprocess.Popen(
                    [self._program], stdin=stdin, stdout=output, stderr=errors, **options
                )
            except OSError as error:
                raise _NotStartedError(
                    "host_failed", f"Cannot run {self._program}: {error.strerror}."
                ) from None
            if status := self._wait(process, output, errors):
                stderr = os.pread(errors.fileno(), QUOTED_BYTES, 0).decode(errors="replace").strip()
                raise self._failure(f"ended with status {status}" + (f": {stderr}" if stderr else ""))
            return os.pread(output.fileno(), ANSWER_BYTES, 0)

    def _wait(self, process: subprocess.Popen[bytes], *written: IO[bytes]) -> int:
        deadline = time.monotonic() + ANSWER_SECONDS
        try:
            while True:
                status = process.poll()
                if any(os.fstat(file.fileno()).st_size > ANSWER_BYTES for file in written):
                    raise self._failure(f"printed more than {ANSWER_BYTES:,} bytes")
                if status is not None:
                    return status
                if time.monotonic() > deadline:
                    message = f"{self._program} gave no answer in {ANSWER_SECONDS:g} s."
                    raise HostError("host_silent", message, "Try again.")
                time.sleep(0.002)
        finally:
            if process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def _failure(self, what: str) -> HostError:
        return HostError("host_failed", f"{self._program} {what}.")
