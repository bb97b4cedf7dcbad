"""Taking a run from the queue, and putting one back."""

from retinue.config.repository import RepositoryConfig
from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.events import CallFinished, ModelReplied, StateChanged
from retinue.core.limits import QUEUE_ATTEMPTS, QUEUE_RETRY_SECONDS
from retinue.core.policy import DEFAULT_POLICY, Decision
from retinue.core.runs import Reason, Run, State, short
from retinue.services.execution import Work
from retinue.services.notification import notify
from retinue.services.resumption import restore_driver
from retinue.services.site import Site


def take(site: Site, identifier: str) -> Work | Run | None:
    """None if another worker was first. A run that cannot start is parked, and returned."""
    ledger = site.ledger
    if not (claim := ledger.claim_if_due(identifier)):
        return None
    try:
        run = ledger.stored_run(identifier)
        there = site.at(site.workspace_of(run), afresh=True)
        try:
            if run.state is State.RUNNING and _setbacks(site, run) + 1 >= QUEUE_ATTEMPTS:
                raise RetinueError("gave_up", f"{QUEUE_ATTEMPTS} workers in a row have died executing it.")
            driver = restore_driver(there, run, ())
            _require_policy_stands(there, run)
            return Work(claim, driver)
        except StorageError:
            raise
        except RetinueError as error:
            ledger.record(claim, StateChanged(State.WAITING, Reason.INTERRUPTED, str(error)))
    except BaseException:
        claim.lock.release()
        raise
    claim.lock.release()
    notify(there, identifier)
    return ledger.run(identifier)


def retry_delay(site: Site, run: Run) -> float | None:
    """When to try an interrupted run again, as after an outage. None leaves it to a person."""
    setbacks = _setbacks(site, run)
    return QUEUE_RETRY_SECONDS * 4**setbacks if setbacks + 1 < QUEUE_ATTEMPTS else None


def _setbacks(site: Site, run: Run) -> int:
    """How often it has been interrupted since it last got anywhere."""
    count = 0
    for event in site.ledger.events(run.id, max(0, site.ledger.last_seq(run.id) - 200)):
        match event.fact:
            case StateChanged(reason=Reason.INTERRUPTED):
                count += 1
            case ModelReplied() | CallFinished(recovered=False):
                count = 0
    return count


def _require_policy_stands(site: Site, run: Run) -> None:
    """A run never gains by a later change. Nor does it start by itself under what has since been denied."""
    config, frozen = site.config, site.ledger.mandate(run.id).policy
    now = DEFAULT_POLICY.narrowed(config.policy).narrowed(RepositoryConfig.load(site.workspace).policy)
    denied = [name for name, decision in now.decisions.items() if decision is Decision.DENY]
    new = [name for name in denied if frozen.decisions[name] is not Decision.DENY]
    rules = [rule for rule in (*now.deny, *config.grants(site.workspace).deny) if rule not in frozen.deny]
    if new or rules:
        message = (
            f"Since run {short(run.id)} was queued, the policy has come to deny: {', '.join([*new, *rules])}."
        )
        raise ConflictError(
            "policy_changed", message, "Cancel it and ask again, or resume it as it was accepted."
        )
