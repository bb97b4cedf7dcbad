"""Cancelling a run, whichever process executes it."""

import time

from retinue.core.errors import ConflictError
from retinue.core.limits import OWNER_SECONDS
from retinue.core.ports.drivers import Attendant
from retinue.core.runs.events import CancelRequested, StateChanged
from retinue.core.runs.run import Reason, Run, State, Stop, short
from retinue.ledger.claims import Claim
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.runs.execution.execute import conclude
from retinue.services.runs.local import restored


async def cancel_run(app: AppContext, run: Run) -> Run:
    """Stop a run and return it. If its owner does not respond in time, the request stays on record."""
    if run.state.ended:
        raise ConflictError("run_ended", f"Run {short(run.id)} has ended: it is {run.state}.")
    ledger = app.ledger
    since = ledger.last_seq(run.id)
    ledger.post(run.id, CancelRequested())
    cursor, deadline = 0, time.monotonic() + OWNER_SECONDS
    while not _has_stopped(app, run.id, since) and time.monotonic() < deadline:
        if ledger.other_holder(run.id) or not ledger.is_owned(run.id):
            _end(app, ledger.claims.take(run.id), since)
        cursor = await ledger.wait_for_change(cursor, 0.1, run.id)
    if not (run.parent or _has_stopped(app, run.id, since)) and (host := ledger.other_holder(run.id)):
        # That host may never come back. If it does, it finds that it can start nothing.
        _end(app, ledger.claims.seize(run.id), since, f"{host} did not respond, so a call may go on there.")
    if run.parent and run.state is State.WAITING:
        _requeue_tree(app, run.root)
    return ledger.run(run.id)


def _end(app: AppContext, claim: Claim | None, since: int, detail: str | None = None) -> None:
    """Cancel the run in this process, if it could be claimed and has not stopped already."""
    if claim:
        with claim:
            if not _has_stopped(app, claim.run, since):
                journal = Journal(app, claim, Attendant())
                restored.abandon(journal)
                conclude(journal, Stop(Reason.CANCELLED, detail))


def _requeue_tree(app: AppContext, root: str) -> None:
    """Put a parked tree that came from the queue back there, since the child that it waited for is gone."""
    ledger = app.ledger
    if ledger.stored_run(root).queued and not ledger.is_owned(root) and (claim := ledger.claims.take(root)):
        with claim:
            run = ledger.stored_run(root)
            if run.state is State.WAITING and not run.approval and not ledger.restored_from(root):
                ledger.requeue(claim)


def _has_stopped(app: AppContext, run: str, since: int) -> bool:
    """Return whether the run has ended, or was parked because its provider could not be stopped."""
    facts = (event.fact for event in app.ledger.events(run, since))
    failed = any(isinstance(fact, StateChanged) and fact.reason is Reason.RECONCILIATION for fact in facts)
    return failed or app.ledger.run(run).state.ended
