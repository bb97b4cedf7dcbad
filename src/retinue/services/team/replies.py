"""Replying to a request, declining or cancelling it, and deciding about one that waits."""

from datetime import UTC, datetime

from msgspec.structs import replace

from retinue.core.errors import ConflictError, UsageError
from retinue.core.runs.events import CancelRequested
from retinue.core.runs.run import Reason, Run, State, short
from retinue.core.team.members import Activity, Stage, TeamMember
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.context.identity import caller
from retinue.services.context.texts import checked_text
from retinue.services.team.delivery import transitions, turns
from retinue.services.team.delivery.scheduling import try_deliver


def reply(app: AppContext, run: Run, text: str) -> Run:
    """The same reply again changes nothing."""
    return _conclude(app, run, Reason.ANSWERED, checked_text(app, text, "reply"))


def decline(app: AppContext, run: Run, why: str) -> Run:
    return _conclude(app, run, Reason.DECLINED, checked_text(app, why, "reason"))


def withdraw(app: AppContext, run: Run) -> Run:
    if (member := caller(app)) and member.id != run.sender:
        hint = "Its recipient can decline it."
        raise UsageError("not_yours", f"`{member.name}` did not send request {short(run.id)}.", hint)
    if (run := call_off(app, run, is_told=member is not None)).state is not State.CANCELLED:
        _require_open(run)
    return run


def call_off(app: AppContext, run: Run, *, is_told: bool = True) -> Run:
    """Unless it has ended. A turn that has begun is the user's own, and is not interrupted."""
    ledger = app.ledger
    with ledger.change():
        if not (run := ledger.stored_run(run.id)).state.ended:
            was_sent = team.stage_of(ledger, run.id) is not Stage.UNSENT
            ledger.append(run.id, CancelRequested())
            transitions.end(
                ledger,
                run,
                Reason.CANCELLED,
                f"{run.agent} may still be working on it." if was_sent else None,
            )
            team.set_told(ledger, run.id, is_told=is_told)
            _release(app, run)
    return _after(app, run)


def reconcile(app: AppContext, run: Run, *, happened: bool) -> Run:
    """A person has looked at the pane."""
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
            _release(app, run)
    return _after(app, run)


def resume(app: AppContext, run: Run) -> Run:
    """One that was left unanswered is brought to mind again, and is not sent again."""
    with app.ledger.change():
        if (run := app.ledger.stored_run(run.id)).state is not State.COMPLETED:
            _require_open(run)
        if run.reason is Reason.INTERRUPTED:
            transitions.reopen(app.ledger, run, Stage.READ, f"{run.agent} is reminded of it when it is idle.")
    return _after(app, run)


def announce(app: AppContext, run: Run) -> None:
    """Tell whoever sent a request that has ended, unless they wait for it."""
    if not run.state.ended or run.parent or app.ledger.is_owned(run.id):
        return
    if run.sender:
        try_deliver(app, run.sender)
    elif app.config.notify:
        from retinue.services.context.notification import notify

        notify(app, run.id)


def _conclude(app: AppContext, run: Run, reason: Reason, text: str) -> Run:
    require_outsider(app, "reply to a member's request")
    ledger, member = app.ledger, caller(app)
    if not run.member:
        hint = "`retinue answer` answers a run's question."
        raise UsageError("not_a_request", f"Run {short(run.id)} is no request to a member.", hint)
    if member and member.id != run.member:
        raise UsageError("not_yours", f"Request {short(run.id)} is for `{run.agent}`, not `{member.name}`.")
    with ledger.change():
        run = ledger.stored_run(run.id)
        if run.reason is reason and text == (run.output if reason is Reason.ANSWERED else run.detail):
            return run
        _require_open(run)
        transitions.confirm(ledger, run, "It was replied to.")
        transitions.answer(ledger, run, text) if reason is Reason.ANSWERED else transitions.end(
            ledger, run, reason, text
        )
        _release(app, run)
        if member:
            turns.turned_to(ledger, member.id, run)
    return _after(app, run)


def _release(app: AppContext, run: Run) -> None:
    """Where no hook says that a turn has ended, this is the only sign that the next letter may come."""
    member = _holder(app, run)
    if member and not member.reports_prompts:
        team.save(app.ledger, replace(member, turn=None, activity=Activity.UNKNOWN, since=datetime.now(UTC)))


def _is_settled(app: AppContext, run: Run) -> bool:
    """Whether no hook is still to speak of its delivery."""
    member = _holder(app, run)
    is_unheard = member and member.activity is Activity.WORKING and not member.reports_prompts
    return bool(run.state is State.WAITING or is_unheard)


def _holder(app: AppContext, run: Run) -> TeamMember | None:
    member = team.member(app.ledger, run.member or "")
    return member if member and member.turn and member.turn.request == run.id else None


def _require_open(run: Run) -> None:
    if run.state is State.COMPLETED:
        message = f"Request {short(run.id)} has its reply, which cannot be changed."
        raise ConflictError("already_replied", message, "Send more as a request of your own.")
    if run.state.ended:
        raise ConflictError("run_ended", f"Request {short(run.id)} has ended: {run.reason}.")


def _after(app: AppContext, run: Run) -> Run:
    announce(app, run := app.ledger.stored_run(run.id))
    try_deliver(app, run.member or "")
    return run
