"""Following a run from outside, which changes nothing."""

import math
import time
from collections.abc import AsyncIterator

from retinue.core.events import Event
from retinue.ledger.reader import Reader

# An executor's death writes nothing, so the claim is looked at this often.
_LOOK_SECONDS = 0.2


async def follow(ledger: Reader, run: str, after: int = 0, timeout: float = math.inf) -> AsyncIterator[Event]:
    """The events after number `after`, until the run has ended or parked or the time is up."""
    deadline = time.monotonic() + timeout
    while True:
        cursor = ledger.cursor()
        settled = not ledger.run(run).state.active
        for event in ledger.events(run, after):
            after = event.seq
            yield event
        if settled or (left := deadline - time.monotonic()) <= 0:
            return
        await ledger.wait_for_change(cursor, min(left, _LOOK_SECONDS))
