"""Taking a run from the queue, and putting one back."""

import time
from collections.abc import Iterator
from datetime import datetime

from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.limits import QUEUE_ATTEMPTS, QUEUE_RETRY_SECONDS
from retinue.core.permissions.effects import SEND, START
from retinue.core.runs.events import CallFinished, ModelReplied, StateChanged
from retinue.core.runs.run import Reason, Run, State
from retinue.ledger.claims import Claim
from retinue.services.context.app import AppContext
from retinue.services.context.notification import notify
from retinue.services.runs.execution.execute import describe_bug
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.registry import executed_kind_of

_FOR_ANOTHER_WORKER = ("not_served", "worker_outdated", "worker_differs")
_OFFERED = "It waits for a worker that can take it."
_OFFER_SECONDS = 2.0


def prepare(app: AppContext, claim: Claim) -> ClaimedRun | Run:
    """A run that cannot start is put off or parked, and returned."""
    try:
        run = app.ledger.stored_run(claim.run)
        there = app.at(app.workspace_of(run))
        if run.state is State.RUNNING and _setbacks(app, run) + 1 >= QUEUE_ATTEMPTS:
            raise ConflictError("gave_up", f"{QUEUE_ATTEMPTS} workers in a row have died executing it.")
        kind = executed_kind_of(there, run)
        kind.require_startable(there, run)
        return ClaimedRun(claim, kind.restore_driver(there, run, ()))
    except StorageError:
        raise
    except Exception as error:
        return set_aside(app, claim, error)


def set_aside(app: AppContext, claim: Claim, error: Exception) -> Run:
    """Releases the claim. What may pass, as a missing key or folder, is tried again. The rest is parked."""
    ledger, is_known = app.ledger, isinstance(error, RetinueError)
    with claim:
        if isinstance(error, RetinueError) and error.code in _FOR_ANOTHER_WORKER:
            return _decline(app, claim, app.secrets.hide(str(error)))
        may_pass = is_known and not isinstance(error, ConflictError)
        delay = retry_delay(app, ledger.stored_run(claim.run)) if may_pass else None
        detail = app.secrets.hide(str(error) if is_known else describe_bug(error))
        interrupted = StateChanged(State.WAITING, Reason.INTERRUPTED, detail)
        if delay is None:
            ledger.record(claim, interrupted)
            notify(app, claim.run)
        else:
            ledger.requeue(claim, delay, f"{detail} It is tried again in {delay:g} seconds.", [interrupted])
        return ledger.run(claim.run)


def _decline(app: AppContext, claim: Claim, why: str) -> Run:
    """It is offered for as long as it takes, ever more slowly, and only the first refusal is recorded."""
    run = app.ledger.stored_run(claim.run)
    is_known = run.state is State.QUEUED and (run.detail or "").endswith(_OFFERED)
    waited = time.time() - run.updated.timestamp() if is_known else 0
    facts = [] if is_known else [StateChanged(State.WAITING, Reason.INTERRUPTED, why)]
    app.ledger.requeue(
        claim, min(_OFFER_SECONDS + waited / 10, QUEUE_RETRY_SECONDS), f"{why} {_OFFERED}", facts
    )
    return app.ledger.run(claim.run)


def retry_delay(app: AppContext, run: Run) -> float | None:
    """When to try an interrupted run again, as after an outage. None leaves it to a person."""
    setbacks = _setbacks(app, run)
    return QUEUE_RETRY_SECONDS * 4**setbacks if setbacks + 1 < QUEUE_ATTEMPTS else None


def _setbacks(app: AppContext, run: Run) -> int:
    """How often it has been interrupted since it, or a run below it, last got anywhere."""
    latest = max(_progress(app, run), default=None)
    return sum(
        isinstance(event.fact, StateChanged) and event.fact.reason is Reason.INTERRUPTED
        for event in app.ledger.events(run.id)
        if latest is None or event.at >= latest
    )


def _progress(app: AppContext, run: Run) -> Iterator[datetime]:
    for event in app.ledger.events(run.id):
        match event.fact:
            case ModelReplied():
                yield event.at
            # Every attempt starts its servers and sends its prompt.
            case CallFinished(result, recovered=False) if not result.call.startswith((f"{SEND}:", START)):
                yield event.at
    for child in app.ledger.children(run.id):
        yield from _progress(app, child)
