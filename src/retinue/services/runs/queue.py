"""Taking a run from the queue, and putting one back."""

import time
from collections.abc import Iterator
from datetime import datetime

from retinue.config.repository import RepositoryConfig
from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.limits import QUEUE_ATTEMPTS, QUEUE_RETRY_SECONDS
from retinue.core.permissions.effects import SEND, START
from retinue.core.permissions.policy import DEFAULT_POLICY, Decision
from retinue.core.runs.events import CallFinished, ModelReplied, StateChanged
from retinue.core.runs.run import Reason, Run, State, short
from retinue.ledger.claims import Claim
from retinue.services.context.app import AppContext
from retinue.services.context.notification import notify
from retinue.services.runs.execution.execute import ClaimedRun, describe_bug
from retinue.services.runs.local.agent import restore_driver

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
        if is_capped := app.is_clustered(run):
            from retinue.services.cluster.ceiling import require_acceptable

            require_acceptable(there, run)
        driver = restore_driver(there, run, ())
        if not is_capped:
            _require_policy_stands(there, run)
        return ClaimedRun(claim, driver)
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


def _require_policy_stands(app: AppContext, run: Run) -> None:
    """A run never gains by a later change. Nor does it start by itself under what has since been denied."""
    config, frozen = app.config, app.ledger.spec(run.id).policy
    now = DEFAULT_POLICY.narrowed(config.policy).narrowed(RepositoryConfig.load(app.workspace).policy)
    denied = [name for name, decision in now.decisions.items() if decision is Decision.DENY]
    new = [name for name in denied if frozen.decisions[name] is not Decision.DENY]
    rules = [rule for rule in (*now.deny, *config.grants(app.workspace).deny) if rule not in frozen.deny]
    rules += [above[1] for above in config.denials_above(app.workspace) if above not in frozen.deny_above]
    if new or rules:
        message = (
            f"Since run {short(run.id)} was queued, the policy has come to deny: {', '.join([*new, *rules])}."
        )
        raise ConflictError(
            "policy_changed", message, "Cancel it and ask again, or resume it as it was accepted."
        )
