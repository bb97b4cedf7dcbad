"""What a member is owed next, and the record of handing it over."""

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


class Mail(Struct, frozen=True):
    """One letter's worth: a request, or else a notice."""

    request: Run | None = None
    ended: tuple[Run, ...] = ()
    unanswered: tuple[Run, ...] = ()


def next_mail(ledger: LedgerReader, member: TeamMember) -> Mail | None:
    """A sender that waits holds its request's lock, and hears of the end that way."""
    own = team.untold(ledger, member.id)
    ended = [run for run in own if run.state.ended and not ledger.is_owned(run.id)]
    unanswered = overdue(ledger, member, Stage.READ, [run for run in own if run.state.active])
    if ended or unanswered:
        return Mail(None, tuple(ended[: limits.NOTICED_REPLIES]), tuple(unanswered[: limits.NOTICED_REPLIES]))
    return next(map(Mail, team.open_requests(ledger, member.id, Stage.UNSENT)), None)


def overdue(ledger: LedgerReader, member: TeamMember, stage: Stage, pending: Sequence[Run] = ()) -> list[Run]:
    """Its unanswered requests. One may rest on what it has asked since, and never on an older request."""
    return [
        run
        for run in team.open_requests(ledger, member.id, stage)
        if run.state is State.RUNNING and not any(own.created > run.created for own in pending)
    ]


def hand_over(ledger: Ledger, member: TeamMember, mail: Mail, step: DeliveryStep) -> tuple[TeamMember, str]:
    """Within a change, which must commit before the letter is typed or printed."""
    if run := mail.request:
        sender = messages.sender_of(run, team.member(ledger, run.sender) if run.sender else None)
        is_heard = bool(member.heard or (member.seat and not member.seat.is_adopted))
        letter = messages.request_letter(run, sender, text_of(ledger, run), takes_last_message=is_heard)
        how = "continue the turn of" if step is DeliveryStep.CONTINUED else "paste into the pane of"
        transitions.begin_delivery(ledger, run, f"{how} {member.name}")
        if step is DeliveryStep.CONTINUED:
            team.set_detail(ledger, run.id, f"It was handed to {member.name} as its turn ended.")
    else:
        letter = messages.notice(mail.ended, mail.unanswered)
        _mark_notice(ledger, mail, is_given=True)
    turn = Delivery(
        request=run.id if run else None,
        fingerprint=messages.fingerprint(letter),
        sent=datetime.now(UTC),
        step=step,
    )
    return team.save(ledger, replace(member, turn=turn)), letter


def take_back(ledger: Ledger, member: TeamMember, mail: Mail, why: str) -> None:
    """Within a change. Nothing was typed."""
    run = ledger.stored_run(mail.request.id) if mail.request else None
    if run and run.state is State.RUNNING and team.stage_of(ledger, run.id) is Stage.SENT:
        transitions.take_back(ledger, run, why)
    _mark_notice(ledger, mail, is_given=False)
    team.save(ledger, replace(member, turn=None))


def hold_all(ledger: Ledger, member: TeamMember, why: str) -> None:
    """Say why what is unsent waits. It writes only what is news."""

    def stale() -> list[Run]:
        return [run for run in team.open_requests(ledger, member.id, Stage.UNSENT) if run.detail != why]

    if stale():
        with ledger.change(durable=False):
            for run in stale():
                transitions.hold(ledger, run, why)


def text_of(ledger: LedgerReader, run: Run) -> str:
    created = next(ledger.events(run.id)).fact
    assert isinstance(created, RunCreated)
    return created.prompt


def _mark_notice(ledger: Ledger, mail: Mail, *, is_given: bool) -> None:
    for run in mail.ended:
        team.set_told(ledger, run.id, is_told=is_given)
    for run in mail.unanswered:
        team.set_stage(ledger, run.id, Stage.REMINDED if is_given else Stage.READ)
