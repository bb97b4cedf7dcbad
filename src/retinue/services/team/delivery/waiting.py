"""Waits for a request, and retries its delivery meanwhile.

A member shows that it is waiting by holding the request's lock.
"""

import time
from contextlib import suppress
from typing import Self

from retinue.core.errors import RetinueError
from retinue.core.runs.events import Deadlocked, Event
from retinue.core.runs.run import Run, short
from retinue.ledger import team
from retinue.ledger.reader import LedgerReader
from retinue.services.context.app import AppContext
from retinue.services.context.identity import member_above
from retinue.services.runs.interface import Watcher
from retinue.services.team.delivery.scheduling import retry_delivery, try_deliver
from retinue.system.locks import Lock
from retinue.system.process_info import lineage

_RETRY_SECONDS = 1.0
_LOCK_SECONDS = 0.05


class RequestWatcher(Watcher):
    def __init__(self, app: AppContext, run: Run) -> None:
        self._app = app
        self._run = run
        member = member_above(app.reader, lineage()) if run.sender else None
        self._sender = member.id if member and member.id == run.sender else None
        self._lock: Lock | None = None
        self._last_retry = -_RETRY_SECONDS

    def ends_wait(self, event: Event) -> bool:
        return isinstance(event.fact, Deadlocked) and self._sender is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock:
            self._lock.release()
            with suppress(RetinueError):
                try_deliver(self._app, self._sender or "")

    def on_poll(self) -> None:
        if time.monotonic() - self._last_retry < _RETRY_SECONDS:
            return
        self._last_retry = time.monotonic()
        if self._sender:
            self._lock = self._lock or Lock.acquire(self._app.reader.lock_path(self._run.id), _LOCK_SECONDS)
            self._break_deadlock()
        retry_delivery(self._app, [self._run])

    def on_end(self) -> None:
        if self._sender:
            with self._app.ledger.change(durable=False):
                team.set_told(self._app.ledger, self._run.id)

    def _break_deadlock(self) -> None:
        ledger = self._app.ledger
        if not _find_cycle(ledger, self._run):
            return
        with ledger.change():
            cycle = _find_cycle(ledger, self._run)
            for before, run in zip([*cycle[-1:], *cycle], cycle, strict=False):
                message = (
                    f"{run.agent} cannot answer while it waits for {before.agent}, who waits for it."
                    f" First read and answer request {before.id} (`inbox`, `reply`),"
                    f" then wait for {short(run.id)} again."
                )
                ledger.append(run.id, Deadlocked(message))
                team.set_detail(ledger, run.id, message)


def awaited_requests(ledger: LedgerReader, sender: str) -> list[Run]:
    """Return the requests that `sender` is waiting for at this moment."""
    return [run for run in team.untold(ledger, sender) if run.state.active and ledger.is_owned(run.id)]


def _find_cycle(ledger: LedgerReader, first: Run) -> list[Run]:
    """Return the awaited requests that lead from `first` back to its sender, if there is such a cycle."""
    paths, seen = [[ledger.stored_run(first.id)]], set()
    while paths:
        path = paths.pop(0)
        recipient = path[-1].member or ""
        if not path[0].state.active or recipient in seen:
            continue
        if recipient == first.sender:
            return path
        seen.add(recipient)
        paths += [[*path, run] for run in awaited_requests(ledger, recipient)]
    return []
