"""What a hook's signal means for a member and for the request that it works on. All of it is one change."""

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


def apply(ledger: Ledger, member: TeamMember, signal: HookEvent, at: datetime) -> TeamMember:
    match signal.moment:
        case HookEventKind.PROMPT:
            member = prompted(ledger, member, signal.prompt or "")
        case HookEventKind.ANSWER:
            member = _answered(ledger, member, signal)
        case HookEventKind.START | HookEventKind.BREAK | HookEventKind.EXIT:
            member = broken_off(ledger, member, "Its turn was interrupted or failed before it replied.")
        case HookEventKind.PROGRESS if member.activity is Activity.IDLE:
            return member  # a straggler, or work in the background
    if signal.moment in (HookEventKind.START, HookEventKind.PROMPT):
        member = replace(member, reports_prompts=True)
    if signal.moment in (HookEventKind.START, HookEventKind.COMPACTED):
        member = replace(member, needs_reminder=True)
    return doing(member, _ACTIVITY.get(signal.moment, member.activity), at)


def doing(member: TeamMember, activity: Activity, at: datetime) -> TeamMember:
    return member if activity is member.activity else replace(member, activity=activity, since=at)


def prompted(ledger: Ledger, member: TeamMember, prompt: str) -> TeamMember:
    named = messages.requests_in(prompt)
    for run in team.open_requests(ledger, member.id, Stage.SENT) if named else ():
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


def broken_off(ledger: Ledger, member: TeamMember, why: str) -> TeamMember:
    """Whoever interrupted it meant to, so nothing sets it going again."""
    if not (turn := member.turn) or turn.step in (DeliveryStep.PASTING, DeliveryStep.DOUBTED):
        return member
    if turn.step is DeliveryStep.ENTERED and member.reports_prompts:
        return member  # its turn has yet to begin
    for run in concerned(ledger, member, turn):
        transitions.park(ledger, run, why)
    return replace(member, turn=None)


def concerned(ledger: Ledger, member: TeamMember, turn: Delivery) -> list[Run]:
    """The open requests that a letter brought, or reminded it of."""
    if not turn.request:
        return overdue(ledger, member, Stage.REMINDED)
    return [run for run in team.open_requests(ledger, member.id) if run.id == turn.request]


def turned_to(ledger: Ledger, identifier: str, run: Run) -> None:
    """It read or answered a request. If another began its turn, the last message may be about either."""
    if (member := team.member(ledger, identifier)) and member.turn and member.turn.request != run.id:
        team.save(ledger, replace(member, turn=replace(member.turn, is_mixed=True)))


def _answered(ledger: Ledger, member: TeamMember, signal: HookEvent) -> TeamMember:
    if signal.prompt is not None:
        member = prompted(ledger, member, signal.prompt)
    turn, asking = member.turn, team.untold(ledger, member.id)
    if turn and turn.step in (DeliveryStep.CONFIRMED, DeliveryStep.CONTINUED):
        if turn.request and ledger.knows(turn.request):
            run = ledger.stored_run(turn.request)
            if turn.step is DeliveryStep.CONTINUED and not signal.was_continued:
                transitions.doubt(ledger, run, "Its next turn did not begin with it.")
            else:
                transitions.confirm(ledger, run, "Its turn went on with it.")
                # With a request of its own still out, its last message is hardly its answer.
                is_final = not turn.is_mixed and not any(own.created >= turn.sent for own in asking)
                if is_final and signal.reply and not run.state.ended:
                    transitions.answer(ledger, run, signal.reply, signal.usage)
        member = replace(member, turn=None)
    elif turn and turn.step is DeliveryStep.ENTERED and not member.reports_prompts:
        member = broken_off(ledger, member, "The turn that ended next had another prompt.")
    pending = [own for own in asking if own.state is not State.WAITING]
    for run in overdue(ledger, member, Stage.REMINDED, pending):
        transitions.park(ledger, run, f"{member.name} was reminded of it, and has not replied.")
    return member
