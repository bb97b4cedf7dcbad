"""Taking over a run that waits, and continuing it after a person's decision."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from retinue.core.errors import ConflictError, RetinueError
from retinue.core.limits import OWNER_SECONDS
from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.ports.tools import Tool
from retinue.core.runs.events import StateChanged
from retinue.core.runs.run import AGENT, Reason, Run, State, short
from retinue.drivers.external.limits import LAST_CALLS_SECONDS
from retinue.ledger.claims import CLAIM_LOST, Claim
from retinue.services.context.app import AppContext
from retinue.services.effects.approval import commit_verdict
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.registry import executed_kind_of

_OptionalClaim = TypeVar("_OptionalClaim", bound=Claim | None)


def apply_verdict(
    app: AppContext, approval: Approval, verdict: Verdict, tools: Sequence[Tool] = ()
) -> ClaimedRun | Run:
    """Record a verdict. Return the tree's root: claimed, unless its present owner continues it."""
    ledger = app.ledger
    root = ledger.stored_run(approval.run).root
    claim = ledger.claims.take(root) if ledger.other_holder(root) or not ledger.is_owned(root) else None
    with released_on_failure(claim):
        commit_verdict(app, approval, verdict)

    def is_waiting_for_owner() -> bool:
        return ledger.stored_run(approval.run).state is State.QUEUED

    # An owner either continues the run itself, or is parking it and releases it once a program's calls end.
    providers = {ledger.stored_run(run).provider for run in (approval.run, root)}
    deadline = time.monotonic() + OWNER_SECONDS
    if any(profile.is_external for name, profile in app.providers.items() if name in providers):
        deadline += LAST_CALLS_SECONDS
    while claim is None and is_waiting_for_owner() and time.monotonic() < deadline:
        claim = ledger.claims.take(root)
    if claim and is_waiting_for_owner():
        return continue_run(app, claim, tools)
    if claim:
        claim.release()
    return ledger.run(root)


def continue_run(app: AppContext, claim: Claim, tools: Sequence[Tool]) -> ClaimedRun | Run:
    """Continue a run after a person's decision. One that came from the queue goes back there."""
    if not app.ledger.stored_run(claim.run).queued:
        return restore_run(app, claim, tools)
    with claim:
        try:
            app.ledger.requeue(claim)
        except ConflictError as conflict:
            if conflict.code != CLAIM_LOST:  # A lost claim means that a cluster's worker has it already.
                raise
        return app.ledger.run(claim.run)


def restore_run(app: AppContext, claim: Claim, tools: Sequence[Tool] = ()) -> ClaimedRun:
    """Rebuild a claimed run's driver. If that fails, park the run with the reason and raise it."""
    with released_on_failure(claim):
        try:
            run = app.ledger.run(claim.run)
            return ClaimedRun(claim, executed_kind_of(app, run).restore_driver(app, run, tools))
        except RetinueError as error:
            if app.ledger.stored_run(claim.run).state.active:
                detail = app.secrets.hide(str(error))
                app.ledger.record(claim, StateChanged(State.WAITING, Reason.INTERRUPTED, detail))
            error.message = f"That is recorded, but run {short(claim.run)} cannot go on yet. {error.message}"
            raise


def claim_unended(app: AppContext, run: Run) -> Claim:
    """Claim a run, or raise `ConflictError` if it has ended or another process is executing it."""
    name = short(run.id)
    deadline = time.monotonic() + OWNER_SECONDS
    while not (claim := app.ledger.claims.take(run.id)):
        # An owner releases a run just after parking or ending it, unless it is waiting for an approval.
        stored = app.ledger.stored_run(run.id)
        if stored.state.active or stored.reason is Reason.APPROVAL or time.monotonic() > deadline:
            raise ConflictError(
                "run_owned", f"Another process is executing run {name}.", f"See `retinue watch {name}`."
            )
    state = app.ledger.run(run.id).state
    if state.ended:
        claim.release()
        hint = "Start a new one."
        if run.kind == AGENT:
            hint = f"Follow it up with `retinue ask {run.agent} PROMPT --continue {name}`."
        raise ConflictError("run_ended", f"Run {name} has ended: it is {state}.", hint)
    return claim


@contextmanager
def released_on_failure(claim: _OptionalClaim) -> Iterator[_OptionalClaim]:
    """Release the claim if the block raises, and keep it otherwise."""
    try:
        yield claim
    except BaseException:
        if isinstance(claim, Claim):
            claim.release()
        raise
