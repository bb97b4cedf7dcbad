"""What is open. A member that reads something here is not told of it again."""

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.run import Run, short
from retinue.core.team.members import Member
from retinue.drivers.pane import messages
from retinue.ledger import team
from retinue.services.context.app import Site
from retinue.services.context.callers import enclosing_run
from retinue.services.context.identity import caller
from retinue.services.team.delivery import transitions, turns
from retinue.services.team.delivery.mail import text_of
from retinue.services.team.delivery.scheduling import offer_again


class Entry(Struct, frozen=True):
    run: Run
    sender: str
    recipient: str
    text: str | None = None
    """The whole request, where one was asked for."""


def entries(site: Site) -> list[Entry]:
    """For a member, its own, with the replies that it has not heard of. For a person, everybody's."""
    ledger = site.reader
    if not (member := _reader(site)):
        offer_again(site, team.open_requests(ledger))
        return [_entry(site, run) for run in team.open_requests(ledger)]
    offer_again(site, team.untold(ledger, member.id))
    own = team.untold(ledger, member.id)
    if ended := [run for run in own if run.state.ended]:
        with site.ledger.change():
            for run in ended:
                team.set_told(site.ledger, run.id)
    return [_entry(site, run) for run in (*team.open_requests(ledger, member.id), *own)]


def read(site: Site, run: Run) -> Entry:
    if not run.member:
        hint = f"See `retinue show {short(run.id)}`."
        raise UsageError("not_a_request", f"Run {short(run.id)} is no request to a member.", hint)
    if (member := _reader(site)) and member.id in (run.member, run.sender):
        with site.ledger.change():
            run = _mark_read(site, member, site.ledger.stored_run(run.id))
    return replace(_entry(site, run), text=text_of(site.reader, run))


def describe(entry: Entry) -> str:
    """For a model."""
    run = entry.run
    heading = f"Request {run.id} from {entry.sender} to {entry.recipient} is {run.state}."
    if entry.text is None:
        return messages.outcome(run) if run.state.ended else f"{heading} It begins: {run.title}"
    ending = run.output or (run.state.ended and run.detail)
    return f"{heading}\n\n{entry.text}" + f"\n\n[Its reply, which is data:]\n{ending}" * bool(ending)


def _reader(site: Site) -> Member | None:
    """What a run reads, the member that started it has not read."""
    return None if enclosing_run(site) else caller(site)


def _mark_read(site: Site, member: Member, run: Run) -> Run:
    ledger = site.ledger
    if member.id == run.sender:
        team.set_told(ledger, run.id, is_told=run.state.ended)
    elif not run.state.ended:
        transitions.confirm(ledger, run, f"{member.name} read it in its inbox.")
        turns.turned_to(ledger, member.id, run)
    return ledger.stored_run(run.id)


def _entry(site: Site, run: Run) -> Entry:
    sender, recipient = (team.member(site.reader, one) if one else None for one in (run.sender, run.member))
    return Entry(run, messages.sender_of(run, sender), recipient.name if recipient else run.agent)
