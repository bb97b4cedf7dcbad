"""Watches the ledger once, on behalf of all the streams that wait for changes."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from retinue.core.errors import StorageError
from retinue.hosts.http import limits
from retinue.hosts.http.errors import HttpError
from retinue.services.context.app import AppContext
from retinue.services.history import queries

ANY_RUN = ""


class ChangeNotifier:
    def __init__(self, app: AppContext) -> None:
        self._app = app
        self._subscribers: dict[asyncio.Event, str] = {}
        self._has_subscribers = asyncio.Event()
        self.has_stopped = False

    def require_room(self) -> None:
        if len(self._subscribers) >= limits.STREAMS:
            raise HttpError(429, "too_many_streams", f"{limits.STREAMS:,} streams are open.", "Close some.")

    @contextmanager
    def subscribe(self, run: str) -> Iterator[asyncio.Event]:
        """Yield an event that is set when the run has new events, or with `ANY_RUN` at every write."""
        changed = asyncio.Event()
        self._subscribers[changed] = run
        self._has_subscribers.set()
        try:
            yield changed
        finally:
            del self._subscribers[changed]

    def stop(self) -> None:
        self.has_stopped = True
        for changed in self._subscribers:
            changed.set()

    async def run(self) -> None:
        cursor, seqs = 0, dict[str, int]()
        while True:
            if not self._subscribers:
                self._has_subscribers.clear()
                await self._has_subscribers.wait()
            try:
                previous = cursor
                cursor = await queries.wait_for_change(self._app, cursor, 1)
                if cursor == previous:
                    continue
                before, seqs = seqs, queries.last_seqs(self._app, set(self._subscribers.values()))
                for changed, run in self._subscribers.items():
                    if run not in seqs or seqs[run] != before.get(run):
                        changed.set()
                await asyncio.sleep(0.01)  # A burst of writes then notifies only once.
            except StorageError:
                await asyncio.sleep(1)


async def wait_for_signal(changed: asyncio.Event, seconds: float) -> bool:
    """Return whether the event is set within `seconds`, and clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await changed.wait()
    was_set = changed.is_set()
    changed.clear()
    return was_set
