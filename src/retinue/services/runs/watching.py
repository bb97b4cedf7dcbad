"""Following a run from outside."""

import math
import time
from collections.abc import AsyncIterator

from retinue.core.runs.events import Event
from retinue.core.runs.run import Run
from retinue.services.context.app import AppContext
from retinue.services.runs.registry import watcher_for

# An executor's death writes nothing, so its claim is checked this often.
_POLL_SECONDS = 0.2


async def follow(
    app: AppContext, run: str, after: int = 0, timeout: float = math.inf, *, reads: bool = True
) -> AsyncIterator[Event]:
    """Yield the events after number `after`, until the run has ended or parked or the time is up.

    A caller that `reads` the outcome is not notified of it afterwards.
    """
    ledger, deadline = app.reader, time.monotonic() + timeout
    first_new = ledger.last_seq(run) + 1
    with watcher_for(app, ledger.stored_run(run)) as watcher:
        while True:
            cursor, state = ledger.cursor(), ledger.run(run).state
            is_over = not state.active
            for event in ledger.events(run, after):
                after = event.seq
                is_over = is_over or (event.seq >= first_new and watcher.ends_wait(event))
                yield event
            if reads and state.ended:
                watcher.on_end()
            left = deadline - time.monotonic()
            if is_over or left <= 0:
                return
            watcher.on_poll()
            await ledger.wait_for_change(cursor, min(left, _POLL_SECONDS), run)


def poll(app: AppContext, run: Run) -> None:
    """Do once what `follow` does between events, for a caller that reads the events by itself."""
    with watcher_for(app, run) as watcher:
        watcher.on_poll()
