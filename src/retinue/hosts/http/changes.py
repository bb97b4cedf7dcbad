"""One look at the ledger, for however many streams wait on it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from retinue.core.errors import StorageError
from retinue.hosts.http import limits
from retinue.hosts.http.errors import HttpError
from retinue.services.context.app import AppContext
from retinue.services.history import queries

ANYTHING = ""


class ChangeNotifier:
    def __init__(self, app: AppContext) -> None:
        self._app = app
        self._bells: dict[asyncio.Event, str] = {}
        self._wanted = asyncio.Event()
        self.has_stopped = False

    def require_room(self) -> None:
        if len(self._bells) >= limits.STREAMS:
            raise HttpError(429, "too_many_streams", f"{limits.STREAMS:,} streams are open.", "Close some.")

    @contextmanager
    def bell(self, run: str) -> Iterator[asyncio.Event]:
        """It rings when that run has new events, or with `ANYTHING` at every write."""
        self._bells[bell := asyncio.Event()] = run
        self._wanted.set()
        try:
            yield bell
        finally:
            del self._bells[bell]

    def stop(self) -> None:
        self.has_stopped = True
        for bell in self._bells:
            bell.set()

    async def beat(self) -> None:
        cursor, seqs = 0, dict[str, int]()
        while True:
            if not self._bells:
                self._wanted.clear()
                await self._wanted.wait()
            try:
                if cursor == (cursor := await queries.wait_for_change(self._app, cursor, 1)):
                    continue
                before, seqs = seqs, queries.last_seqs(self._app, set(self._bells.values()))
                for bell, run in self._bells.items():
                    if run not in seqs or seqs[run] != before.get(run):
                        bell.set()
                await asyncio.sleep(0.01)  # so that a burst of writes rings once
            except StorageError:
                await asyncio.sleep(1)


async def rung(bell: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await bell.wait()
    has_rung = bell.is_set()
    bell.clear()
    return has_rung
