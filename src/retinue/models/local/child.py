"""The parent's end of the model's process."""

import asyncio
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

import msgspec

from retinue.core.ports.models import ModelFailure
from retinue.models.local import limits
from retinue.models.local.wire import CompletionRequest, Event, Failed, Load
from retinue.system.interpreter import python_command
from retinue.system.processes import supervised

_QUIET = {"RUST_LOG": "warn", "NO_COLOR": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
_EVENTS: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


class Child:
    """A handle on the process that runs the model."""

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self._name = name
        self._process = process
        self._log = b""
        self._logging = asyncio.create_task(self._keep_log())

    @classmethod
    @asynccontextmanager
    async def running(cls, name: str, environ: Mapping[str, str]) -> AsyncIterator["Child"]:
        async with supervised(
            python_command("retinue.models.local.worker"),
            cwd=Path(),
            environment={**environ, **_QUIET},
            mark="local-model",  # it may serve several runs
            stdin=PIPE,
            stderr=PIPE,
        ) as process:
            child = cls(name, process)
            try:
                yield child
            finally:
                child._logging.cancel()

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    def send(self, request: Load | CompletionRequest) -> None:
        assert self._process.stdin
        self._process.stdin.write(msgspec.json.encode(request) + b"\n")

    async def receive(self) -> Event:
        """Return the next event. Raises `ModelFailure` if the process fails, dies or stays silent."""
        assert self._process.stdout
        try:
            async with asyncio.timeout(limits.SILENCE_SECONDS):
                line = await self._process.stdout.readline()
        except TimeoutError:
            message = f"{self._name} was silent for {limits.SILENCE_SECONDS:.0f} s. Choose a smaller model."
            raise ModelFailure("rejected", message) from None
        if not line.endswith(b"\n"):
            raise ModelFailure("rejected", await self._describe_exit())
        event = _EVENTS.decode(line)
        if isinstance(event, Failed):
            raise ModelFailure(event.kind, event.message)
        return event

    async def _keep_log(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(limits.LOG_BYTES):
            self._log = (self._log + chunk)[-limits.LOG_BYTES :]

    async def _describe_exit(self) -> str:
        """Describe how the process ended, with the last lines of its log."""
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.EXIT_SECONDS):
                await self._process.wait()
                await asyncio.wait([self._logging])
        status = self._process.returncode
        if status == -signal.SIGKILL:
            end = "was killed, most likely for lack of memory. Free some, or choose a smaller model."
        elif status and status < 0:
            end = f"died of a signal: {signal.strsignal(-status)}."
        else:
            end = "closed its output." if status is None else f"ended with status {status}."
        lines = [line.strip() for line in self._log.decode(errors="replace").splitlines() if line.strip()]
        last = f" Its last output: {' | '.join(lines[-limits.LOG_LINES :])}" if lines else ""
        return f"The process that runs {self._name} {end}{last}"
