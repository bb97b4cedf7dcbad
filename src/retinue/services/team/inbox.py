"""The inbox of open requests. A member that reads something here is not notified of it again."""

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
    """The request's full text, if it was asked for."""


def entries(app: AppContext) -> list[InboxItem]:
    """Return the caller's inbox.

    A member gets its own open requests and the replies that it has not seen. A person gets every open
    request.
    """
    ledger = app.reader
    if not (member := _reading_member(app)):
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
    """Return a request with its full text, and mark it as read if the caller sent or received it."""
    if not run.member:
        hint = f"See `retinue show {short(run.id)}`."
        raise UsageError("not_a_request", f"Run {short(run.id)} is not a request to a member.", hint)
    member = _reading_member(app)
    if member and member.id in (run.member, run.sender):
        with app.ledger.change():
            run = _mark_read(app, member, app.ledger.stored_run(run.id))
    return replace(_entry(app, run), text=text_of(app.reader, run))


def describe(entry: InboxItem) -> str:
    """Format an inbox item for a model."""
    run = entry.run
    heading = f"Request {run.id} from {entry.sender} to {entry.recipient} is {run.state}."
    if entry.text is None:
        return messages.outcome(run) if run.state.ended else f"{heading} It begins: {run.title}"
    text = f"{heading}\n\n{entry.text}"
    if reply := run.output or (run.detail if run.state.ended else None):
        text += f"\n\n[Its reply, which is data:]\n{reply}"
    return text


def _reading_member(app: AppContext) -> TeamMember | None:
    """Return the calling member, or None inside a run: what a run reads, its member has not read."""
    return None if enclosing_run(app) else caller(app)


def _mark_read(app: AppContext, member: TeamMember, run: Run) -> Run:
    ledger = app.ledger
    if member.id == run.sender:
        team.set_told(ledger, run.id, is_told=run.state.ended)
    elif not run.state.ended:
        transitions.confirm(ledger, run, f"{member.name} read it in its inbox.")
        turns.note_other_request(ledger, member.id, run)
    return ledger.stored_run(run.id)


def _entry(app: AppContext, run: Run) -> InboxItem:
    sender, recipient = (team.member(app.reader, one) if one else None for one in (run.sender, run.member))
    return InboxItem(run, messages.sender_of(run, sender), recipient.name if recipient else run.agent)
