"""What is open. A member that reads something here is not told of it again."""

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.run import Run, short
from retinue.core.team.members import TeamMember
from retinue.drivers.pane import messages
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import enclosing_run
from retinue.services.context.identity import caller
from retinue.services.team.delivery import transitions, turns
from retinue.services.team.delivery.mail import text_of
from retinue.services.team.delivery.scheduling import retry_delivery


class InboxItem(Struct, frozen=True):
    run: Run
    sender: str
    recipient: str
    text: str | None = None
    """The whole request, where one was asked for."""


def entries(app: AppContext) -> list[InboxItem]:
    """For a member, its own, with the replies that it has not heard of. For a person, everybody's."""
    ledger = app.reader
    if not (member := _reader(app)):
        retry_delivery(app, team.open_requests(ledger))
        return [_entry(app, run) for run in team.open_requests(ledger)]
    retry_delivery(app, team.untold(ledger, member.id))
    own = team.untold(ledger, member.id)
    if ended := [run for run in own if run.state.ended]:
        with app.ledger.change():
            for run in ended:
                team.set_told(app.ledger, run.id)
    return [_entry(app, run) for run in (*team.open_requests(ledger, member.id), *own)]


def read(app: AppContext, run: Run) -> InboxItem:
    if not run.member:
        hint = f"See `retinue show {short(run.id)}`."
        raise UsageError("not_a_request", f"Run {short(run.id)} is no request to a member.", hint)
    if (member := _reader(app)) and member.id in (run.member, run.sender):
        with app.ledger.change():
            run = _mark_read(app, member, app.ledger.stored_run(run.id))
    return replace(_entry(app, run), text=text_of(app.reader, run))


def describe(entry: InboxItem) -> str:
    """For a model."""
    run = entry.run
    heading = f"Request {run.id} from {entry.sender} to {entry.recipient} is {run.state}."
    if entry.text is None:
        return messages.outcome(run) if run.state.ended else f"{heading} It begins: {run.title}"
    ending = run.output or (run.state.ended and run.detail)
    return f"{heading}\n\n{entry.text}" + f"\n\n[Its reply, which is data:]\n{ending}" * bool(ending)


def _reader(app: AppContext) -> TeamMember | None:
    """What a run reads, the member that started it has not read."""
    return None if enclosing_run(app) else caller(app)


def _mark_read(app: AppContext, member: TeamMember, run: Run) -> Run:
    ledger = app.ledger
    if member.id == run.sender:
        team.set_told(ledger, run.id, is_told=run.state.ended)
    elif not run.state.ended:
        transitions.confirm(ledger, run, f"{member.name} read it in its inbox.")
        turns.turned_to(ledger, member.id, run)
    return ledger.stored_run(run.id)


def _entry(app: AppContext, run: Run) -> InboxItem:
    sender, recipient = (team.member(app.reader, one) if one else None for one in (run.sender, run.member))
    return InboxItem(run, messages.sender_of(run, sender), recipient.name if recipient else run.agent)
