"""Waking a process's waiters when a shared ledger changes. One connection serves them all."""

import asyncio
import os
import threading
from contextlib import suppress
from functools import cache

from retinue.ledger.postgresql import announcements

_REMEMBERED_RUNS = 10_000


class ChangeListener:
    def __init__(self, address: str) -> None:
        self._cursor = 0
        self._of_runs: dict[str, int] = {}
        self._of_others = 0
        """No run that is missing from `_of_runs` has had an event since."""
        self._waiters: dict[asyncio.Future[None], str | None] = {}
        threading.Thread(target=self._listen, args=[address], daemon=True).start()

    async def wait(self, after: int, timeout: float, run: str | None) -> int:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while True:
            self._waiters[bell := loop.create_future()] = run
            try:
                latest = max(self._of_runs.get(run, 0), self._of_others) if run else self._cursor
                if latest > after or (left := deadline - loop.time()) <= 0:
                    return max(latest, after)
                await asyncio.wait([bell], timeout=left)
            finally:
                del self._waiters[bell]

    def _listen(self, address: str) -> None:
        for position, runs in announcements(address):
            self._cursor = position
            if runs is None or len(self._of_runs) > _REMEMBERED_RUNS:
                self._of_others, self._of_runs, runs = position, {}, None
            self._of_runs.update(dict.fromkeys(runs or (), position))
            for bell, run in self._waiters.copy().items():
                if run is None or runs is None or run in runs:
                    with suppress(RuntimeError):  # its loop has closed
                        bell.get_loop().call_soon_threadsafe(_ring, bell)


def listener_for(address: str) -> ChangeListener:
    return _news(address, os.getpid())  # a thread does not cross a fork


@cache
def _news(address: str, process: int) -> ChangeListener:
    return ChangeListener(address)


def _ring(bell: asyncio.Future[None]) -> None:
    if not bell.done():
        bell.set_result(None)
