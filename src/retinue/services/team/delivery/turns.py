"""Applies a hook event to a member and to the request that it is working on, inside one ledger change."""

from datetime import datetime

from msgspec.structs import replace

from retinue.core.runs.run import Run, State
from retinue.core.team.adapter import HookEvent, HookEventKind
from retinue.core.team.members import Activity, Delivery, DeliveryStep, Stage, TeamMember
from retinue.drivers.pane import messages
from retinue.ledger import team
from retinue.ledger.writer import Ledger
from retinue.services.team.delivery import transitions
from retinue.services.team.delivery.mail import overdue

_BUSY = (Activity.WORKING, Activity.DIALOG)
_ACTIVITY = {
    HookEventKind.START: Activity.IDLE,
    HookEventKind.PROMPT: Activity.WORKING,
    HookEventKind.DIALOG: Activity.DIALOG,
    HookEventKind.PROGRESS: Activity.WORKING,
    HookEventKind.ANSWER: Activity.IDLE,
    HookEventKind.BREAK: Activity.IDLE,
    HookEventKind.EXIT: Activity.UNKNOWN,
}


def apply(ledger: Ledger, member: TeamMember, event: HookEvent, at: datetime) -> TeamMember:
    """Return the member as it is after a hook event, and update its requests."""
    match event.kind:
        case HookEventKind.PROMPT:
            member = apply_prompt(ledger, member, event.prompt or "")
        case HookEventKind.ANSWER:
            member = _apply_answer(ledger, member, event)
        case HookEventKind.START | HookEventKind.BREAK | HookEventKind.EXIT:
            member = interrupt(ledger, member, "Its turn was interrupted or failed before it replied.")
        case HookEventKind.PROGRESS if member.activity is Activity.IDLE:
            return member  # The event came late, or from background work.
    if event.kind in (HookEventKind.START, HookEventKind.PROMPT):
        member = replace(member, reports_prompts=True)
    if event.kind in (HookEventKind.START, HookEventKind.COMPACTED):
        member = replace(member, needs_reminder=True)
    return with_activity(member, _ACTIVITY.get(event.kind, member.activity), at)


def with_activity(member: TeamMember, activity: Activity, at: datetime) -> TeamMember:
    return member if activity is member.activity else replace(member, activity=activity, since=at)


def apply_prompt(ledger: Ledger, member: TeamMember, prompt: str) -> TeamMember:
    """Confirm the requests that a prompt names, and note whether other input has joined the turn."""
    named = messages.requests_in(prompt)
    if named:
        for run in team.open_requests(ledger, member.id, Stage.SENT):
            if run.id in named:
                transitions.confirm(ledger, run, "Its prompt hook reported it.")
    if not (turn := member.turn):
        return member
    is_exact = messages.fingerprint(prompt) == turn.fingerprint
    if turn.step is not DeliveryStep.CONFIRMED and (is_exact or turn.request in named):
        joins = (
            member.reports_prompts and member.activity in _BUSY and turn.step is not DeliveryStep.CONTINUED
        )
        turn = replace(turn, step=DeliveryStep.CONFIRMED, is_mixed=turn.is_mixed or joins or not is_exact)
    elif turn.step in (DeliveryStep.CONFIRMED, DeliveryStep.CONTINUED):
        turn = replace(turn, is_mixed=True)
    return replace(member, turn=turn)


def interrupt(ledger: Ledger, member: TeamMember, why: str) -> TeamMember:
    """End an interrupted turn, and park its requests.

    The interruption was deliberate, so they are not restarted.
    """
    turn = member.turn
    if not turn or turn.step in (DeliveryStep.PASTING, DeliveryStep.DOUBTED):
        return member
    if turn.step is DeliveryStep.ENTERED and member.reports_prompts:
        return member  # The message's turn has yet to begin.
    for run in requests_of(ledger, member, turn):
        transitions.park(ledger, run, why)
    return replace(member, turn=None)


def requests_of(ledger: Ledger, member: TeamMember, turn: Delivery) -> list[Run]:
    """Return the open requests that a message delivered, or reminded the member of."""
    if not turn.request:
        return overdue(ledger, member, Stage.REMINDED)
    return [run for run in team.open_requests(ledger, member.id) if run.id == turn.request]


def note_other_request(ledger: Ledger, identifier: str, run: Run) -> None:
    """Note that a member read or answered `run`.

    If another request began its turn, the turn's last message may now be about either.
    """
    member = team.member(ledger, identifier)
    if member and member.turn and member.turn.request != run.id:
        team.save(ledger, replace(member, turn=replace(member.turn, is_mixed=True)))


def _apply_answer(ledger: Ledger, member: TeamMember, event: HookEvent) -> TeamMember:
    if event.prompt is not None:
        member = apply_prompt(ledger, member, event.prompt)
    turn, sent = member.turn, team.untold(ledger, member.id)
    if turn and turn.step in (DeliveryStep.CONFIRMED, DeliveryStep.CONTINUED):
        if turn.request and ledger.has_run(turn.request):
            run = ledger.stored_run(turn.request)
            if turn.step is DeliveryStep.CONTINUED and not event.was_continued:
                transitions.mark_uncertain(ledger, run, "Its next turn did not begin with it.")
            else:
                transitions.confirm(ledger, run, "Its turn went on with it.")
                # While a request of its own is open, its last message is unlikely to be the answer.
                is_final = not turn.is_mixed and not any(own.created >= turn.sent for own in sent)
                if is_final and event.reply and not run.state.ended:
                    transitions.answer(ledger, run, event.reply, event.usage)
        member = replace(member, turn=None)
    elif turn and turn.step is DeliveryStep.ENTERED and not member.reports_prompts:
        member = interrupt(ledger, member, "The turn that ended next had another prompt.")
    pending = [own for own in sent if own.state is not State.WAITING]
    for run in overdue(ledger, member, Stage.REMINDED, pending):
        transitions.park(ledger, run, f"{member.name} was reminded of it, and has not replied.")
    return member
