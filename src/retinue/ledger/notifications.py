"""Waking a process's waiters when a shared ledger changes. One connection serves them all."""

import asyncio
import os
import threading
from contextlib import suppress
from functools import cache

from retinue.ledger.postgresql import notifications

_REMEMBERED_RUNS = 10_000


class ChangeListener:
    """Listens to PostgreSQL's notifications in a thread, and wakes the coroutines that wait for them."""

    def __init__(self, address: str) -> None:
        self._cursor = 0
        self._of_runs: dict[str, int] = {}
        self._of_others = 0
        """The latest position at which a run that is missing from `_of_runs` may have had an event."""
        self._waiters: dict[asyncio.Future[None], str | None] = {}
        threading.Thread(target=self._listen, args=[address], daemon=True).start()

    async def wait(self, after: int, timeout: float, run: str | None) -> int:
        """Return the cursor once it has passed `after` or the time is up.

        With `run`, only its events count.
        """
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while True:
            waiter = loop.create_future()
            self._waiters[waiter] = run
            try:
                latest = max(self._of_runs.get(run, 0), self._of_others) if run else self._cursor
                left = deadline - loop.time()
                if latest > after or left <= 0:
                    return max(latest, after)
                await asyncio.wait([waiter], timeout=left)
            finally:
                del self._waiters[waiter]

    def _listen(self, address: str) -> None:
        for position, runs in notifications(address):
            self._cursor = position
            if runs is None or len(self._of_runs) > _REMEMBERED_RUNS:
                self._of_others, self._of_runs, runs = position, {}, None
            self._of_runs.update(dict.fromkeys(runs or (), position))
            for waiter, run in self._waiters.copy().items():
                if run is None or runs is None or run in runs:
                    with suppress(RuntimeError):  # its loop has closed
                        waiter.get_loop().call_soon_threadsafe(_wake, waiter)


def listener_for(address: str) -> ChangeListener:
    """Return this process's listener for the ledger at an address."""
    return _cached_listener(address, os.getpid())  # The listener's thread does not survive a fork.


@cache
def _cached_listener(address: str, process: int) -> ChangeListener:
    return ChangeListener(address)


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
