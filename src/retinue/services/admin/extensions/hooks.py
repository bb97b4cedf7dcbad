"""The process that passes committed events to hooks, a batch at a time, until none are left."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec

from retinue.config.extensions.store import Installed, Store
from retinue.core.limits import MIB
from retinue.services.admin.extensions.programs import environment, start_failure_reason
from retinue.services.context.app import AppContext
from retinue.services.context.outbox import HOOK_VARIABLE, Outbox
from retinue.system.detached import spawn
from retinue.system.environment import child_environment
from retinue.system.files import write_atomically
from retinue.system.locks import Lock

HOOKS_SECONDS = 5
"""The time that all hooks together may take for one batch of events, before their groups are killed."""
HOOK_OUTPUT_BYTES = 1 * MIB
"""The most that a hook may write to standard error before its process group is killed."""
WAITING_COMMITS = 1_000
"""The most commits whose events make one batch. Older ones are dropped, and that is reported."""
ERROR_TAIL_BYTES = 500
"""How much of the end of a failed hook's standard error is kept."""

_POLL_SECONDS = 0.01


class _Call(NamedTuple):
    extension: str
    hook: str
    process: subprocess.Popen[bytes]
    errors: IO[bytes]


class _Batch:
    def __init__(self, app: AppContext, events: Sequence[dict[str, Any]], dropped: int) -> None:
        self._app = app
        self._store = Store(app.folders)
        self._events = events
        self._dropped = dropped
        self._files = ExitStack()

    def deliver(self) -> None:
        approved = [
            each for each in self._store.enabled() if each.is_hooked and not self._store.refusal(each)
        ]
        with self._files:
            calls = [
                call for each in approved for hook in each.manifest.hooks if (call := self._start(each, hook))
            ]
            deadline = time.monotonic() + HOOKS_SECONDS
            while calls := [call for call in calls if not self._has_ended(call, deadline)]:
                time.sleep(_POLL_SECONDS)

    def _start(self, extension: Installed, name: str) -> _Call | None:
        """Start a hook. It gets files instead of pipes, so that one that does not read blocks nothing."""
        hook = extension.manifest.hooks[name]
        if not (events := [event for event in self._events if event["type"] in hook.events]):
            return None
        program = self._store.folder(extension) / hook.program
        inherited = child_environment(self._app.environ, hook.env) | {HOOK_VARIABLE: name}
        variables = environment(self._app, extension, inherited)
        try:
            feed, errors = (self._files.enter_context(TemporaryFile()) for _ in range(2))  # noqa: SIM115
            feed.write(msgspec.json.Encoder().encode_lines(events))
            feed.seek(0)
            process = spawn(
                [program], variables, cwd=self._store.data(extension.name), stdin=feed, stderr=errors
            )
        except OSError as error:
            self._report(extension.name, name, f"could not start: {start_failure_reason(program, error)}")
            return None
        return _Call(extension.name, name, process, errors)

    def _has_ended(self, call: _Call, deadline: float) -> bool:
        status = call.process.poll()
        written = os.fstat(call.errors.fileno()).st_size
        if status == 0:
            failure = f"fell behind, and missed {self._dropped:,} commits" if self._dropped else None
        elif status is not None:
            tail = os.pread(call.errors.fileno(), ERROR_TAIL_BYTES, max(0, written - ERROR_TAIL_BYTES))
            last_line = tail.decode(errors="replace").strip().splitlines()[-1:]
            outcome = f"ended with status {status}" if status > 0 else f"was ended by signal {-status}"
            failure = ": ".join([outcome, *last_line])
        elif written > HOOK_OUTPUT_BYTES:
            failure = f"printed more than {HOOK_OUTPUT_BYTES:,} bytes, and was ended"
        elif time.monotonic() > deadline:
            failure = f"did not finish in {HOOKS_SECONDS} s, and was ended"
        else:
            return False
        with suppress(OSError):
            os.killpg(call.process.pid, signal.SIGKILL)
        call.process.wait()
        self._report(call.extension, call.hook, failure)
        return True

    def _report(self, extension: str, hook: str, failure: str | None) -> None:
        file = self._store.failures(extension) / hook
        with suppress(OSError):
            if failure and self._store.record(extension).exists():
                when = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
                write_atomically(file, f"{failure.rstrip('.')} ({when}).".encode())
            else:
                file.unlink(missing_ok=True)


def _events(app: AppContext, positions: Sequence[tuple[str, int]]) -> Iterator[dict[str, Any]]:
    """Yield events as `retinue watch --json` prints them, with their workspace's folder."""
    for run, seq in positions:
        if app.reader.has_run(run):  # The run may have been pruned.
            root = app.workspace_of(app.reader.stored_run(run)).root
            for event in islice(app.reader.events(run, seq - 1), 1):
                position = {"run": run, "seq": seq, "workspace": str(root).encode(errors="replace").decode()}
                yield {**position, "at": event.at, **msgspec.to_builtins(event.fact)}


def main() -> None:
    lock: Lock | None = Lock(int(sys.argv[1]))
    with AppContext(Path()) as app:
        outbox = Outbox(app.folders)
        while lock:
            commits = [outbox.take(note) for note in outbox.notes()]
            kept = commits[-WAITING_COMMITS:]
            events = list(_events(app, [position for commit in kept for position in commit]))
            if events:
                _Batch(app, events, len(commits) - len(kept)).deliver()
            # A process that left a note while the lock was held did not start another of these.
            lock.release()
            lock = outbox.lock() if outbox.notes() else None
