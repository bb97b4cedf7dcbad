"""Replying to a request, declining or cancelling it, and deciding about one that waits."""

from datetime import UTC, datetime

from msgspec.structs import replace

from retinue.core.errors import ConflictError, UsageError
from retinue.core.runs.events import CancelRequested
from retinue.core.runs.run import Reason, Run, State, short
from retinue.core.team.members import Activity, Stage, TeamMember
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.identity import caller
from retinue.services.context.texts import checked_text
from retinue.services.team.delivery import transitions, turns
from retinue.services.team.delivery.scheduling import try_deliver


def reply(app: AppContext, run: Run, text: str) -> Run:
    """Answer a request. Repeating the same reply changes nothing."""
    return _finish(app, run, Reason.ANSWERED, checked_text(app, text, "reply"))


def decline(app: AppContext, run: Run, why: str) -> Run:
    return _finish(app, run, Reason.DECLINED, checked_text(app, why, "reason"))


def withdraw(app: AppContext, run: Run) -> Run:
    """Cancel a request for the caller, who must be its sender or a person."""
    member = caller(app)
    if member and member.id != run.sender:
        hint = "Its recipient can decline it."
        raise UsageError("not_yours", f"`{member.name}` did not send request {short(run.id)}.", hint)
    run = cancel(app, run, is_told=member is not None)
    if run.state is not State.CANCELLED:
        _require_open(run)
    return run


def cancel(app: AppContext, run: Run, *, is_told: bool = True) -> Run:
    """Cancel a request unless it has ended. A turn that has begun is the user's, and is not interrupted."""
    ledger = app.ledger
    with ledger.change():
        run = ledger.stored_run(run.id)
        if not run.state.ended:
            was_sent = team.stage_of(ledger, run.id) is not Stage.UNSENT
            ledger.append(run.id, CancelRequested())
            transitions.end(
                ledger,
                run,
                Reason.CANCELLED,
                f"{run.agent} may still be working on it." if was_sent else None,
            )
            team.set_told(ledger, run.id, is_told=is_told)
            _release_recipient(app, run)
    return _follow_up(app, run)


def reconcile(app: AppContext, run: Run, *, happened: bool) -> Run:
    """Resolve an uncertain delivery, after a person has looked at the pane."""
    ledger = app.ledger
    with ledger.change():
        run = ledger.stored_run(run.id)
        if run.state.ended or team.stage_of(ledger, run.id) is not Stage.SENT or not _is_settled(app, run):
            message = f"The delivery of request {short(run.id)} is not in doubt."
            raise ConflictError("nothing_to_reconcile", message, f"See `retinue show {short(run.id)}`.")
        if happened:
            transitions.confirm(ledger, run, "The user checked: it arrived.")
        else:
            transitions.take_back(ledger, run, "The user checked: it did not arrive.")
            _release_recipient(app, run)
    return _follow_up(app, run)


def resume(app: AppContext, run: Run) -> Run:
    """Remind the recipient of a request that it left unanswered. The request is not sent again."""
    with app.ledger.change():
        run = app.ledger.stored_run(run.id)
        if run.state is not State.COMPLETED:
            _require_open(run)
        if run.reason is Reason.INTERRUPTED:
            transitions.reopen(app.ledger, run, Stage.READ, f"{run.agent} is reminded of it when it is idle.")
    return _follow_up(app, run)


def notify_sender(app: AppContext, run: Run) -> None:
    """Notify the sender of a request that has ended, unless the sender is waiting for it."""
    if not run.state.ended or run.parent or app.ledger.is_owned(run.id):
        return
    if run.sender:
        try_deliver(app, run.sender)
    elif app.config.notify:
        from retinue.services.context.notification import notify

        notify(app, run.id)


def _finish(app: AppContext, run: Run, reason: Reason, text: str) -> Run:
    require_outside_run(app, "reply to a member's request")
    ledger, member = app.ledger, caller(app)
    if not run.member:
        hint = "`retinue answer` answers a run's question."
        raise UsageError("not_a_request", f"Run {short(run.id)} is not a request to a member.", hint)
    if member and member.id != run.member:
        raise UsageError("not_yours", f"Request {short(run.id)} is for `{run.agent}`, not `{member.name}`.")
    with ledger.change():
        run = ledger.stored_run(run.id)
        if run.reason is reason and text == (run.output if reason is Reason.ANSWERED else run.detail):
            return run
        _require_open(run)
        transitions.confirm(ledger, run, "It was replied to.")
        if reason is Reason.ANSWERED:
            transitions.answer(ledger, run, text)
        else:
            transitions.end(ledger, run, reason, text)
        _release_recipient(app, run)
        if member:
            turns.note_other_request(ledger, member.id, run)
    return _follow_up(app, run)


def _release_recipient(app: AppContext, run: Run) -> None:
    """End the recipient's turn if no hook reports that, so that the next message can be delivered."""
    member = _working_recipient(app, run)
    if member and not member.reports_prompts:
        team.save(app.ledger, replace(member, turn=None, activity=Activity.UNKNOWN, since=datetime.now(UTC)))


def _is_settled(app: AppContext, run: Run) -> bool:
    """Return whether no hook can still report on the request's delivery."""
    member = _working_recipient(app, run)
    is_unconfirmed = member and member.activity is Activity.WORKING and not member.reports_prompts
    return bool(run.state is State.WAITING or is_unconfirmed)


def _working_recipient(app: AppContext, run: Run) -> TeamMember | None:
    """Return the recipient, if its current turn is for this request."""
    member = team.member(app.ledger, run.member or "")
    return member if member and member.turn and member.turn.request == run.id else None


def _require_open(run: Run) -> None:
    if run.state is State.COMPLETED:
        message = f"Request {short(run.id)} has its reply, which cannot be changed."
        raise ConflictError("already_replied", message, "Send more as a request of your own.")
    if run.state.ended:
        raise ConflictError("run_ended", f"Request {short(run.id)} has ended: {run.reason}.")


def _follow_up(app: AppContext, run: Run) -> Run:
    """Notify the sender, try the recipient's next delivery, and return the run as it is now stored."""
    run = app.ledger.stored_run(run.id)
    notify_sender(app, run)
    try_deliver(app, run.member or "")
    return run
