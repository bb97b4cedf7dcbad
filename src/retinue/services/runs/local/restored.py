"""Runs that were restored from a backup. Each may have gone on after it, and waits for a person."""

from collections.abc import Iterator
from contextlib import ExitStack

from retinue.core.errors import ConflictError
from retinue.core.permissions.effects import DELEGATE
from retinue.core.ports.drivers import Attendant
from retinue.core.runs.events import (
    CallFinished,
    CancelRequested,
    Fact,
    ModelReplied,
    RestoreReconciled,
    StateChanged,
)
from retinue.core.runs.run import AGENT, Reason, Run, State, Stop, short
from retinue.core.runs.transcript import ToolResult
from retinue.ledger.claims import Claim
from retinue.services.context import children
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.effects import recovery
from retinue.services.runs.execution.execute import conclude
from retinue.services.runs.resumption import claim_unended

_UNKNOWN = (
    "This call may have been made after the backup, and was not made again. Check before you repeat it."
)
_CHECK = "Check what is done already, and repeat none of it."
_ENDED = "The user checked: it went on after the backup, so it is not done again."


def require_reconciled(app: AppContext, run: Run) -> None:
    """Refuse to continue a run until a person has said what it did after the backup."""
    if moment := app.ledger.restored_from(run.id):
        name = short(run.id)
        message = f"Run {name} was restored from a backup of {moment}, and may have gone on after that."
        hint = f"Check, then run `retinue reconcile {name} --happened` or `--did-not-happen`, or cancel it."
        raise ConflictError("wrong_state", message, hint)


def reconcile_tree(app: AppContext, claim: Claim, *, happened: bool, message: str | None) -> None:
    """Record whether a tree of runs went on after the backup, and tell its agents.

    If one call was in doubt at the time of the backup, the finding is about that call too. Several are
    reconciled one by one afterwards.
    """
    with ExitStack() as claims:
        journals = list(_tree(app, claim, claims))
        if happened:
            for journal in journals:
                _give_up_planned_calls(journal)
        in_doubt = [(journal, intent) for journal in journals for intent in recovery.settle(journal)]
        if len(in_doubt) == 1:
            recovery.record_finding(*in_doubt[0], happened=happened, message=message)
        finding = f"you did go on after that. {_CHECK}" if happened else "you did nothing after that."
        added = f" They add: {message}" if message else ""
        for journal in journals:
            if happened and not _has_agent(journal):
                abandon(journal)
                conclude(journal, Stop(Reason.CANCELLED, _ENDED))
            else:
                queued = [StateChanged(State.QUEUED)] if journal.state is State.WAITING else []
                _release(journal, f"The user checked: {finding}{added}", *queued)


def abandon(journal: Journal) -> None:
    """If an ending run was restored, record what is in doubt, so that a continuation knows."""
    if journal.app.ledger.restored_from(journal.run.id):
        _give_up_planned_calls(journal)
        # With the request on record, a crash just now cannot leave it free to go on.
        request = [] if journal.cancel_requested else [CancelRequested()]
        _release(journal, f"You may have gone on after that. {_CHECK}", *request)


def _tree(app: AppContext, claim: Claim, claims: ExitStack) -> Iterator[Journal]:
    """Yield the journals of a tree's restored runs, the root's last."""
    for child in children.unended(app, claim.run):
        if app.ledger.restored_from(child.id):
            yield from _tree(app, claims.enter_context(claim_unended(app, child)), claims)
    yield Journal(app, claim, Attendant())


def _has_agent(journal: Journal) -> bool:
    """Return whether the run has an agent that can be told to check. Any other would only repeat its work."""
    if journal.run.kind != AGENT:
        return False
    profile = journal.app.providers.get(journal.run.provider)
    return not (profile and profile.is_external) or profile.capabilities.observe


def _give_up_planned_calls(journal: Journal) -> None:
    """Give a result to each call that was about to be made at the time of the backup, so that it is not."""
    requested: list[str] = []
    for event in journal.app.ledger.events(journal.run.id):
        match event.fact:
            case ModelReplied(reply):
                requested = [call.id for call in reply.calls]
            case CallFinished(result) if result.call in requested:
                requested.remove(result.call)
    planned = [
        call for call in dict.fromkeys([*requested, *journal.approvals]) if call not in journal.intents
    ]
    planned += [
        call
        for call, intent in journal.intents.items()
        if intent.effect.tool == DELEGATE and not children.child_of(journal, call)
    ]
    if planned:
        journal.record(*(CallFinished(ToolResult(call, _UNKNOWN, "uncertain")) for call in planned))


def _release(journal: Journal, finding: str, *facts: Fact) -> None:
    ledger = journal.app.ledger
    moment = ledger.restored_from(journal.run.id)
    text = f"The record of this conversation was restored from a backup of {moment}. {finding}"
    ledger.claims.mark_reconciled(journal.claim, RestoreReconciled(text), *facts)
    journal.catch_up()
