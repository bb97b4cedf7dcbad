"""Following a run from outside."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack

from retinue.core.runs.events import Deadlocked, Event
from retinue.services.context.app import AppContext

# An executor's death writes nothing, so the claim is looked at this often.
_LOOK_SECONDS = 0.2


async def follow(
    app: AppContext, run: str, after: int = 0, timeout: float = math.inf, *, reads: bool = True
) -> AsyncIterator[Event]:
    """The events after number `after`, until the run has ended or parked or the time is up.

    A request to a member is offered again meanwhile, and a deadlock ends its sender's wait.
    A sender that `reads` the end gets no notice of it.
    """
    ledger, deadline, vigil = app.reader, time.monotonic() + timeout, None
    begun = ledger.last_seq(run)
    with ExitStack() as stack:
        if (followed := ledger.stored_run(run)).member:
            from retinue.services.team.waiting import RequestWatcher

            vigil = stack.enter_context(RequestWatcher(app, followed))
        while True:
            cursor, state = ledger.cursor(), ledger.run(run).state
            is_over = not state.active
            for event in ledger.events(run, after):
                after = event.seq
                if isinstance(event.fact, Deadlocked) and event.seq > begun:
                    is_over = is_over or bool(vigil and vigil.is_sender)
                yield event
            if vigil and reads and state.ended:
                vigil.saw_the_end()
            if is_over or (left := deadline - time.monotonic()) <= 0:
                return
            if vigil:
                vigil.tend()
            await ledger.wait_for_change(cursor, min(left, _LOOK_SECONDS), run)
