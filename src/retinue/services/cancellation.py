"""Cancelling a run, whichever process executes it."""

import time

from retinue.core.drivers import Attendant
from retinue.core.errors import ConflictError
from retinue.core.events import CancelRequested
from retinue.core.limits import OWNER_SECONDS
from retinue.core.runs import Reason, Run, State, Stop, short
from retinue.services.execution import conclude
from retinue.services.journal import Journal
from retinue.services.site import Site


async def cancel(site: Site, run: Run) -> Run:
    """Returns once the run has stopped. If its owner does not respond in time, the request stands."""
    if run.state is State.CANCELLED:
        return run
    if run.state.ended:
        raise ConflictError("run_ended", f"Run {short(run.id)} has ended: it is {run.state}.")
    ledger = site.ledger
    ledger.post(run.id, CancelRequested())
    cursor, deadline = 0, time.monotonic() + OWNER_SECONDS
    while not ledger.run(run.id).state.ended and time.monotonic() < deadline:
        if not ledger.is_owned(run.id) and (claim := ledger.claim(run.id)):
            with claim:
                if not ledger.run(run.id).state.ended:
                    conclude(Journal(site, claim, Attendant()), Stop(Reason.CANCELLED))
        cursor = await ledger.wait_for_change(cursor, timeout=0.1)
    return ledger.run(run.id)
