"""Asking a person to approve a call, in this process or another, and recording the verdict."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from retinue.config.user import save_grants
from retinue.core.errors import ConflictError, UsageError
from retinue.core.limits import HOLD_SECONDS
from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import Effect
from retinue.core.permissions.rules import suggest_rule
from retinue.core.ports.drivers import HoldingAttendant
from retinue.core.ports.tools import Action, ToolError
from retinue.core.runs.events import ApprovalDecided, ApprovalRequested, Noted, StateChanged
from retinue.core.runs.run import Reason, State, Stop
from retinue.services.context.app import AppContext
from retinue.services.context.identity import is_in_a_members_pane
from retinue.services.context.journal import Journal
from retinue.services.context.notification import notify
from retinue.services.context.texts import checked_message
from retinue.services.context.trust import is_trusted


async def obtain_approval(journal: Journal, call: str, action: Action, *, awaited: bool) -> Effect:
    """Return the effect that a person approved. Raise `ToolError` if it is denied.

    If no one is there to ask, the run parks. `awaited` says that a program is waiting for the answer.
    """
    approval = journal.approvals.get(call)
    if approval is None or approval.id not in journal.verdicts:
        if journal.spec.unattended:
            raise ToolError(
                "denied", f"This needs approval, and nobody is here to give it: {action.effect.summary}."
            )
        if approval is None or approval.effect != action.effect:
            approval = _new_approval(journal, call, action)
        await ask_person(journal, approval, awaited=awaited)
    verdict = journal.verdicts[approval.id]
    if not verdict.approved:
        added = f" They say: {verdict.message}" if verdict.message else ""
        raise ToolError("denied", f"The user denied this.{added}")
    return approval.effect


async def ask_person(journal: Journal, approval: Approval, *, awaited: bool) -> None:
    """Record the request for approval and wait for its verdict, or raise `Stop` to park the run."""
    waiting = StateChanged(State.WAITING, Reason.APPROVAL, approval.effect.summary)
    journal.record(ApprovalRequested(approval), waiting)
    notify(journal.app, journal.run.root)
    if not (ask := _asker(journal, awaited)):
        raise Stop(Reason.APPROVAL)
    with journal.clock.paused():
        await _await_verdict(journal, approval, ask)
    journal.record(StateChanged(State.RUNNING))


def can_wait_for_verdict(journal: Journal, *, awaited: bool) -> bool:
    """Return whether asking for an approval would wait for the verdict, and not park the run."""
    return _asker(journal, awaited) is not None


def _asker(journal: Journal, awaited: bool) -> Callable[[Approval], Awaitable[Verdict]] | None:
    attendant = journal.attendant
    if attendant.approve and is_in_a_members_pane(journal.app):
        attendant = replace(attendant, approve=None)
    is_program_waiting = awaited or any(each.waiting_programs for each in journal.ancestry[1:])
    if isinstance(attendant, HoldingAttendant) and is_program_waiting:
        return partial(_ask_or_hold, attendant)
    return attendant.approve


def withdraw_approval(journal: Journal, call: str) -> None:
    """Withdraw a call's pending approval. Only the latest can be pending, and a running run has none."""
    if journal.state is not State.RUNNING and call == next(reversed(journal.approvals), None):
        journal.record(StateChanged(State.RUNNING))


async def _ask_or_hold(attendant: HoldingAttendant, approval: Approval) -> Verdict:
    if attendant.approve:
        with suppress(Stop):
            return await attendant.approve(approval)
    attendant.on_hold(approval)
    await asyncio.sleep(HOLD_SECONDS)
    raise Stop(Reason.APPROVAL)


def commit_verdict(app: AppContext, approval: Approval, verdict: Verdict) -> None:
    """Record a verdict. The first one wins, and a later one is a `ConflictError`."""
    verdict = replace(verdict, message=checked_message(app, verdict.message))
    app.ledger.post(approval.run, ApprovalDecided(approval.id, verdict), StateChanged(State.QUEUED))
    if verdict.approved and verdict.scope == "workspace" and approval.rule:
        _save_rule(app, approval.run, approval.rule)


def _save_rule(app: AppContext, run: str, rule: str) -> None:
    approved = app.ledger.run(run)
    if approved.is_remote or app.ledger.is_elsewhere(approved):
        app.ledger.post(
            run, Noted("The rule holds for this conversation only. Each host has its own settings.")
        )
        return
    workspace = app.workspace_of(approved)
    try:
        save_grants(app.folders.config, workspace, "allow", [rule])
    except UsageError as error:
        app.ledger.post(run, Noted(f"{error.message} The rule holds for this conversation only."))
        return
    if not is_trusted(app, workspace):
        app.ledger.post(run, Noted("The rule is saved. Other conversations get it after `retinue trust`."))


def _new_approval(journal: Journal, call: str, action: Action) -> Approval:
    rule = suggest_rule(action.effect)
    return Approval(
        id=os.urandom(8).hex(),
        run=journal.run.id,
        call=call,
        effect=action.effect,
        preview=journal.app.secrets.hide(action.preview()) if action.preview else "",
        rule=str(rule) if rule else None,
    )


async def _await_verdict(
    journal: Journal, approval: Approval, ask: Callable[[Approval], Awaitable[Verdict]]
) -> None:
    asking = asyncio.ensure_future(ask(approval))
    try:
        cursor = 0
        while approval.id not in journal.verdicts:
            if asking.done():
                with suppress(ConflictError):
                    commit_verdict(journal.app, approval, asking.result())
            cursor = await journal.app.ledger.wait_for_change(cursor, 0.02, journal.run.id)
            journal.catch_up()
    finally:
        asking.cancel()
        await asyncio.wait([asking])
