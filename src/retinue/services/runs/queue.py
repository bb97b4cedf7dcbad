"""Taking a run from the queue, and putting one back."""

import time
from collections.abc import Iterator
from datetime import datetime

from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.limits import PROBE_SECONDS, QUEUE_ATTEMPTS, QUEUE_RETRY_SECONDS
from retinue.core.permissions.effects import SEND, SERVER_START
from retinue.core.runs.events import CallFinished, Fact, ModelReplied, StateChanged
from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import Reason, Run, State
from retinue.ledger import holds
from retinue.ledger.claims import Claim
from retinue.services.context.app import AppContext
from retinue.services.context.journal import WAITING_FOR_TURN
from retinue.services.context.notification import notify
from retinue.services.context.spending import hold_for_missing
from retinue.services.runs.execution.execute import describe_bug
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.registry import executed_kind_of

_FOR_ANOTHER_WORKER = ("not_served", "worker_outdated", "worker_differs")
_DECLINED = "It waits for a worker that can take it."
_DECLINE_SECONDS = 2.0


def prepare(app: AppContext, claim: Claim) -> ClaimedRun | Run:
    """Make a claimed run from the queue ready to execute. If it cannot start, postpone or park it."""
    try:
        run = app.ledger.stored_run(claim.run)
        there = app.at(app.workspace_of(run))
        if run.state is State.RUNNING and _count_interruptions(app, run) + 1 >= QUEUE_ATTEMPTS:
            raise ConflictError("gave_up", f"{QUEUE_ATTEMPTS} workers in a row have died executing it.")
        kind = executed_kind_of(there, run)
        kind.require_startable(there, run)
        return ClaimedRun(claim, kind.restore_driver(there, run, ()))
    except StorageError:
        raise
    except Exception as error:
        return postpone_or_park(app, claim, error)


def postpone_or_park(app: AppContext, claim: Claim, error: Exception) -> Run:
    """Postpone or park a run that could not start, release its claim and return it.

    An error that may be temporary, such as a missing key or folder, is retried. Any other parks the run.
    """
    ledger = app.ledger
    is_expected = isinstance(error, RetinueError)
    with claim:
        if isinstance(error, RetinueError) and error.code in _FOR_ANOTHER_WORKER:
            return _decline(app, claim, app.secrets.hide(str(error)))
        is_lasting = isinstance(error, ConflictError) or getattr(error, "code", None) == "ledger_damaged"
        may_be_temporary = is_expected and not is_lasting
        delay = retry_delay(app, ledger.stored_run(claim.run)) if may_be_temporary else None
        detail = app.secrets.hide(str(error) if is_expected else describe_bug(error))
        interrupted = StateChanged(State.WAITING, Reason.INTERRUPTED, detail)
        hold = (hold_for_missing(error) if isinstance(error, RetinueError) else None) or Hold(HoldKind.SETUP)
        if hold.until:  # Another worker may have the key, so the first tries come sooner.
            delay = min(delay or PROBE_SECONDS, PROBE_SECONDS)
        is_news = delay is None or holds.is_news(ledger, ledger.stored_run(claim.run), hold)
        if delay is None:
            ledger.record(claim, interrupted)
        else:
            detail = f"{detail} It is tried again in {delay:g} seconds."
            ledger.requeue(claim, delay, detail, [interrupted], hold)
        if is_news:
            notify(app, claim.run)
        return ledger.run(claim.run)


def _decline(app: AppContext, claim: Claim, why: str) -> Run:
    """Requeue a run for another worker, with a growing delay and no limit. Record only the first refusal."""
    run = app.ledger.stored_run(claim.run)
    was_declined = run.state is State.QUEUED and (run.detail or "").endswith(_DECLINED)
    waited = time.time() - run.updated.timestamp() if was_declined else 0
    facts = [] if was_declined else [StateChanged(State.WAITING, Reason.INTERRUPTED, why)]
    delay = min(_DECLINE_SECONDS + waited / 10, QUEUE_RETRY_SECONDS)
    app.ledger.requeue(claim, delay, f"{why} {_DECLINED}", facts, Hold(HoldKind.SETUP))
    return app.ledger.run(claim.run)


def retry_delay(app: AppContext, run: Run) -> float | None:
    """Return the seconds until an interrupted run is retried, or None if it must wait for a person."""
    interruptions = _count_interruptions(app, run)
    return QUEUE_RETRY_SECONDS * 4**interruptions if interruptions + 1 < QUEUE_ATTEMPTS else None


def _count_interruptions(app: AppContext, run: Run) -> int:
    """Return how often a run was interrupted since it, or a descendant, last made progress."""
    latest = max(_progress(app, run), default=None)
    return sum(
        _is_interruption(event.fact)
        for event in app.ledger.events(run.id)
        if latest is None or event.at >= latest
    )


def _is_interruption(fact: Fact) -> bool:
    """A run may sleep for a quota, an account or a cap any number of times."""
    if not (isinstance(fact, StateChanged) and fact.reason is Reason.INTERRUPTED):
        return False
    return not fact.hold or fact.hold.kind in (HoldKind.OUTAGE, HoldKind.SETUP)


def _progress(app: AppContext, run: Run) -> Iterator[datetime]:
    """Yield the time of each event in which the run or a descendant made progress."""
    for event in app.ledger.events(run.id):
        match event.fact:
            case ModelReplied():
                yield event.at
            case fact if fact == WAITING_FOR_TURN:  # What then kills its worker is another run's doing.
                yield event.at
            # Starting servers and sending the prompt are not progress, since every attempt does both.
            case CallFinished(result, recovered=False) if not result.call.startswith(
                (f"{SEND}:", SERVER_START)
            ):
                yield event.at
    for child in app.ledger.children(run.id):
        yield from _progress(app, child)
