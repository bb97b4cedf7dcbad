"""Carrying on a run that waits: by resuming it, or by deciding what it waits for."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from retinue.core.errors import ConflictError, RetinueError
from retinue.core.limits import OWNER_SECONDS
from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.ports.drivers import Attendant
from retinue.core.ports.tools import Tool
from retinue.core.runs.events import StateChanged
from retinue.core.runs.run import Reason, Run, State, short
from retinue.drivers.external.limits import LAST_CALLS_SECONDS
from retinue.drivers.registry import DIRECT
from retinue.ledger.claims import CLAIM_LOST, Claim
from retinue.services.context import children
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider, require_person
from retinue.services.context.journal import Journal
from retinue.services.context.texts import checked_message, checked_text
from retinue.services.effects import recovery
from retinue.services.effects.approval import commit_verdict
from retinue.services.runs.execution.execute import ClaimedRun
from retinue.services.runs.local.agent import restore_driver

_Held = TypeVar("_Held", bound=Claim | None)


def resume(app: AppContext, run: Run, tools: Sequence[Tool] = ()) -> ClaimedRun | Run:
    """Work to execute, or the run itself if it has completed. A tree is always carried on from its root."""
    require_outsider(app, "resume a run")
    if run.state is State.COMPLETED:
        return run
    if run.member:
        from retinue.services.team import replies

        return replies.resume(app, run)
    if not run.state.ended:
        run = app.ledger.run(run.root)
    with _released_on_failure(_own_unended(app, run)) as claim:
        if run.url or (run.queued and app.ledger.is_elsewhere(run)):
            return _go_on(app, claim, tools)
        return ClaimedRun(claim, restore_driver(app, run, tools))


def decide(
    app: AppContext, approval: Approval, verdict: Verdict, tools: Sequence[Tool] = ()
) -> ClaimedRun | Run:
    """Commit a verdict. Returns work to execute, or the tree's root if its owner carries it on."""
    require_outsider(app, "approve or deny a call")
    if verdict.approved:
        require_person(app, "approve a call")
    ledger = app.ledger
    root = ledger.stored_run(approval.run).root
    claim = ledger.claims.take(root) if ledger.other_holder(root) or not ledger.is_owned(root) else None
    with _released_on_failure(claim):
        commit_verdict(app, approval, verdict)
    # An owner either wakes and runs on, or is parking the run and lets go once a program's calls end.
    providers = {ledger.stored_run(run).provider for run in (approval.run, root)}
    has_program = any(profile.command for name, profile in app.providers.items() if name in providers)
    deadline = time.monotonic() + OWNER_SECONDS + LAST_CALLS_SECONDS * has_program
    while (
        claim is None
        and ledger.stored_run(approval.run).state is State.QUEUED
        and time.monotonic() < deadline
    ):
        claim = ledger.claims.take(root)
    if claim and ledger.stored_run(approval.run).state is State.QUEUED:
        return _go_on(app, claim, tools)
    if claim:
        claim.release()
    return ledger.run(root)


def reconcile(
    app: AppContext, run: Run, *, happened: bool, message: str | None, tools: Sequence[Tool] = ()
) -> ClaimedRun | Run:
    """Commit what a person found out about the call that is in doubt."""
    from retinue.services.team import replies

    require_outsider(app, "reconcile a run")
    if run.member:
        return replies.reconcile(app, run, happened=happened)
    message = checked_message(app, message)

    def record(journal: Journal) -> bool:
        for child in children.unended(app, journal.run.id):
            if child.member and child.reason is Reason.RECONCILIATION:
                return bool(replies.reconcile(app, child, happened=happened))
        for intent in (in_doubt := recovery.settle(journal))[:1]:
            recovery.record_finding(journal, intent, happened=happened, message=message)
        return bool(in_doubt)

    return _supply(app, run, record, tools, "nothing_to_reconcile", "has no call in doubt")


def answer(app: AppContext, run: Run, text: str, tools: Sequence[Tool] = ()) -> ClaimedRun | Run:
    """Commit a person's answer to the question that the run waits with."""
    require_outsider(app, "answer a question")
    text = checked_text(app, text)
    if run.member:
        message = f"Run {short(run.id)} is a request to a member."
        raise ConflictError("no_question", message, f"Use `retinue reply {short(run.id)} TEXT`.")

    def record(journal: Journal) -> bool:
        if question := recovery.open_question(journal):
            recovery.record_answer(journal, question, text)
        return bool(question)

    return _supply(app, run, record, tools, "no_question", "waits for no answer")


def _supply(
    app: AppContext, run: Run, record: Callable[[Journal], bool], tools: Sequence[Tool], code: str, lack: str
) -> ClaimedRun | Run:
    root = run if run.state.ended else app.ledger.run(run.root)
    with _released_on_failure(_own_unended(app, root)) as claim:
        if not _record_in_tree(app, claim, record):
            raise ConflictError(code, f"Run {short(run.id)} {lack}.", f"See `retinue show {short(run.id)}`.")
    return _go_on(app, claim, tools)


def _record_in_tree(app: AppContext, claim: Claim, record: Callable[[Journal], bool]) -> bool:
    """In the first run that it applies to, in the order in which the tree would go on."""
    for child in children.unended(app, claim.run):
        if child.member:
            continue
        with _own_unended(app, child) as its_claim:
            if _record_in_tree(app, its_claim, record):
                return True
    journal = Journal(app, claim, Attendant())
    if (applied := record(journal)) and journal.state is State.WAITING:
        journal.record(StateChanged(State.QUEUED))
    return applied


def _go_on(app: AppContext, claim: Claim, tools: Sequence[Tool]) -> ClaimedRun | Run:
    """After a person's decision. What came from the queue goes back there."""
    if not app.ledger.stored_run(claim.run).queued:
        return restore_run(app, claim, tools)
    with claim:
        try:
            app.ledger.requeue(claim)
        except ConflictError as conflict:
            if conflict.code != CLAIM_LOST:  # or a cluster's worker has it already
                raise
        return app.ledger.run(claim.run)


def restore_run(app: AppContext, claim: Claim, tools: Sequence[Tool] = ()) -> ClaimedRun:
    """Work for a run that is ready to go on. If it cannot, it is parked with the reason."""
    with _released_on_failure(claim):
        try:
            return ClaimedRun(claim, restore_driver(app, app.ledger.run(claim.run), tools))
        except RetinueError as error:
            if app.ledger.stored_run(claim.run).state.active:
                detail = app.secrets.hide(str(error))
                app.ledger.record(claim, StateChanged(State.WAITING, Reason.INTERRUPTED, detail))
            error.message = f"That is recorded, but run {short(claim.run)} cannot go on yet. {error.message}"
            raise


def _own_unended(app: AppContext, run: Run) -> Claim:
    name = short(run.id)
    deadline = time.monotonic() + OWNER_SECONDS
    while not (claim := app.ledger.claims.take(run.id)):
        # An owner lets go just after it has parked or ended its run. Only for an approval may it stay.
        stored = app.ledger.stored_run(run.id)
        if stored.state.active or stored.reason is Reason.APPROVAL or time.monotonic() > deadline:
            raise ConflictError(
                "run_owned", f"Another process is executing run {name}.", f"See `retinue watch {name}`."
            )
    if (state := app.ledger.run(run.id).state).ended:
        claim.release()
        hint = f"Follow it up with `retinue ask {run.agent} PROMPT --continue {name}`."
        message = f"Run {name} has ended: it is {state}."
        raise ConflictError("run_ended", message, "Start a new one." if run.provider == DIRECT else hint)
    return claim


@contextmanager
def _released_on_failure(claim: _Held) -> Iterator[_Held]:
    try:
        yield claim
    except BaseException:
        if isinstance(claim, Claim):
            claim.release()
        raise
