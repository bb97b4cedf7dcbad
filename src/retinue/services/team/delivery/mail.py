"""Chooses a member's next message, and records that it was handed over."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.runs.events import RunCreated
from retinue.core.runs.run import Run, State
from retinue.core.team.members import Delivery, DeliveryStep, Stage, TeamMember
from retinue.drivers.pane import limits, messages
from retinue.ledger import team
from retinue.ledger.reader import LedgerReader
from retinue.ledger.writer import Ledger
from retinue.services.team.delivery import transitions


class PendingMessage(Struct, frozen=True):
    """The content of one message: a request, or else a notice of ended and unanswered requests."""

    request: Run | None = None
    ended: tuple[Run, ...] = ()
    unanswered: tuple[Run, ...] = ()


def next_message(ledger: LedgerReader, member: TeamMember) -> PendingMessage | None:
    """Return the next message for a member, if there is one.

    A sender that is waiting holds its request's lock and sees the request end, so it gets no notice.
    """
    own = team.untold(ledger, member.id)
    ended = [run for run in own if run.state.ended and not ledger.is_owned(run.id)]
    unanswered = overdue(ledger, member, Stage.READ, [run for run in own if run.state.active])
    if ended or unanswered:
        return PendingMessage(
            None, tuple(ended[: limits.NOTICED_REPLIES]), tuple(unanswered[: limits.NOTICED_REPLIES])
        )
    return next(map(PendingMessage, team.open_requests(ledger, member.id, Stage.UNSENT)), None)


def overdue(ledger: LedgerReader, member: TeamMember, stage: Stage, pending: Sequence[Run] = ()) -> list[Run]:
    """Return a member's unanswered requests at `stage`, except those that may depend on a `pending` one.

    A request can depend on one that the member sent later, never on an older one.
    """
    return [
        run
        for run in team.open_requests(ledger, member.id, stage)
        if run.state is State.RUNNING and not any(own.created > run.created for own in pending)
    ]


def hand_over(
    ledger: Ledger, member: TeamMember, mail: PendingMessage, step: DeliveryStep
) -> tuple[TeamMember, str]:
    """Record the start of a delivery, and return the member and the message's text.

    Call this inside a ledger change, which must commit before the message is typed or printed.
    """
    if run := mail.request:
        sender = messages.sender_of(run, team.member(ledger, run.sender) if run.sender else None)
        has_hooks = bool(member.heard or (member.seat and not member.seat.is_adopted))
        message = messages.request_message(run, sender, text_of(ledger, run), takes_last_message=has_hooks)
        how = "continue the turn of" if step is DeliveryStep.CONTINUED else "paste into the pane of"
        transitions.begin_delivery(ledger, run, f"{how} {member.name}")
        if step is DeliveryStep.CONTINUED:
            team.set_detail(ledger, run.id, f"It was handed to {member.name} as its turn ended.")
    else:
        message = messages.notice(mail.ended, mail.unanswered)
        _mark_notice(ledger, mail, is_given=True)
    turn = Delivery(
        request=run.id if run else None,
        fingerprint=messages.fingerprint(message),
        sent=datetime.now(UTC),
        step=step,
    )
    return team.save(ledger, replace(member, turn=turn)), message


def take_back(ledger: Ledger, member: TeamMember, mail: PendingMessage, why: str) -> None:
    """Undo `hand_over` when nothing was typed. Call this inside a ledger change."""
    run = ledger.stored_run(mail.request.id) if mail.request else None
    if run and run.state is State.RUNNING and team.stage_of(ledger, run.id) is Stage.SENT:
        transitions.take_back(ledger, run, why)
    _mark_notice(ledger, mail, is_given=False)
    team.save(ledger, replace(member, turn=None))


def hold_all(ledger: Ledger, member: TeamMember, why: str) -> None:
    """Record why a member's unsent requests are held back. Nothing is written if the reason is the same."""

    def stale() -> list[Run]:
        return [run for run in team.open_requests(ledger, member.id, Stage.UNSENT) if run.detail != why]

    if stale():
        with ledger.change(durable=False):
            for run in stale():
                transitions.hold(ledger, run, why)


def text_of(ledger: LedgerReader, run: Run) -> str:
    """Return a request's full text."""
    created = next(ledger.events(run.id)).fact
    assert isinstance(created, RunCreated)
    return created.prompt


def _mark_notice(ledger: Ledger, mail: PendingMessage, *, is_given: bool) -> None:
    for run in mail.ended:
        team.set_told(ledger, run.id, is_told=is_given)
    for run in mail.unanswered:
        team.set_stage(ledger, run.id, Stage.REMINDED if is_given else Stage.READ)
