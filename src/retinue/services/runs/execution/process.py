"""An executor in a process of its own, which outlives the command that started it."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retinue.core.ports.drivers import Attendant, HoldingAttendant
from retinue.core.runs.run import Reason, Run, Stop
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.resumption import restore_run
from retinue.system.detached import spawn
from retinue.system.locks import Lock

_STOPS = {
    signal.SIGINT: (Reason.CANCELLED, "Stopped with Ctrl-C."),
    signal.SIGTERM: (Reason.INTERRUPTED, "Its process was told to stop."),
    signal.SIGHUP: (Reason.INTERRUPTED, "Its terminal was closed."),
}
_early_signals: list[signal.Signals] = []


def stopping_signals() -> list[signal.Signals]:
    """Return the signals that stop a run. SIGHUP is left out if it is ignored, as under nohup."""
    return [each for each in _STOPS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]


def defer_signals() -> None:
    """Keep the stopping signals that arrive from now on for the run that this process is about to execute."""
    for number in stopping_signals():
        signal.signal(number, lambda received, _: _early_signals.append(signal.Signals(received)))


@contextmanager
def signals_as_stops() -> "Iterator[asyncio.Future[Stop]]":
    """Yield a future that a stopping signal completes.

    Ctrl-C cancels the run. Any other signal only parks it, since the user has not given up the task.
    """
    loop = asyncio.get_running_loop()
    interrupt: asyncio.Future[Stop] = loop.create_future()

    def receive(number: signal.Signals) -> None:
        if not interrupt.done():
            interrupt.set_result(Stop(*_STOPS[number]))

    signals = stopping_signals()
    for number in signals:
        loop.add_signal_handler(number, receive, number)
    while _early_signals:
        receive(_early_signals.pop(0))
    try:
        yield interrupt
    finally:
        for number in signals:
            loop.remove_signal_handler(number)


async def execute_as_main(app: AppContext, claimed: ClaimedRun, attendant: Attendant) -> Run:
    """Execute one run as this process's only job."""
    with signals_as_stops() as interrupt:
        try:
            return await execute(app, claimed, attendant, interrupt)
        finally:
            await claimed.driver.close()


def detach(app: AppContext, submitted: ClaimedRun | Run) -> Run:
    """Hand a claimed run to a new executor process, and return the run. Any other is returned as it is.

    The executor inherits the lock, so the run is never without an owner.
    """
    if isinstance(submitted, Run):
        return submitted
    with submitted.claim as claim:
        run = app.ledger.run(claim.run)  # as it is before the executor's first event
        # -P keeps the repository's own modules off the import path.
        argv = [sys.executable, "-P", "-m", __name__, claim.run, str(claim.lock.descriptor)]
        spawn(argv, app.environ, cwd=None, lock=claim.lock)
    return run


def inherit(app: AppContext, run: str, epoch: int, lock: int) -> ClaimedRun:
    """Return the run whose claim this process was started with. `lock` is the descriptor of its lock."""
    os.set_inheritable(lock, False)
    return restore_run(app, app.ledger.claims.held(run, epoch, Lock(lock)))


def _take_over(run: str, lock: Lock) -> None:
    with AppContext(Path()) as app:
        claim = app.ledger.claims.take(run, inherited=lock)
        assert claim, "the lock was inherited"
        asyncio.run(execute_as_main(app, restore_run(app, claim), HoldingAttendant(on_hold=lambda _: None)))


if __name__ == "__main__":
    _take_over(sys.argv[1], Lock(int(sys.argv[2])))
