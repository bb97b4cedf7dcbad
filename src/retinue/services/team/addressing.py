"""Admitting a request to a member."""

from msgspec.structs import replace

from retinue.core.errors import NotFoundError, UsageError
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Run, short
from retinue.core.runs.spec import Mandate
from retinue.core.runs.usage import UNKNOWN_USAGE
from retinue.core.team.members import Member, Presence
from retinue.drivers.pane.driver import PaneDriver
from retinue.ledger import team
from retinue.services.admission.agents import Roster
from retinue.services.admission.review import Admission, Request
from retinue.services.context.app import Site
from retinue.services.context.identity import caller
from retinue.system.process_info import is_alive


def admit_request(site: Site, roster: Roster, request: Request) -> Admission | None:
    """None where the member turns out to have left, so that its name is free."""
    member = _recipient(site, roster, request)
    if not member:
        return None
    _require_no_settings(member, request)
    if not request.line and (sender := caller(site)) and sender.id == member.id:
        raise UsageError("asks_itself", f"This is the pane of `{member.name}`, which cannot ask itself.")
    # It grants nothing, since nothing that a member does passes the gate.
    mandate = Mandate(
        definition=roster.load(roster.find(member.name)),
        model=PaneDriver.model,
        instructions="",
        tools=(),
        policy=DEFAULT_POLICY,
        variables=(),
        budget=Budget(),
        unattended=False,
    )
    return Admission(mandate, PaneDriver(), (), request, member=member)


def addressed(site: Site, run: Run, member: Member) -> Run:
    sender = None if run.parent else caller(site)
    run = replace(run, member=member.id, sender=sender.id if sender else None, queued=False)
    return replace(run, usage=UNKNOWN_USAGE, detail="It has not been offered yet.")


def _recipient(site: Site, roster: Roster, request: Request) -> Member | None:
    named = roster.member(request.agent)
    if not (earlier := request.continues):
        return named if named and _is_present(site, named) else None
    member = team.member(site.reader, earlier.member or "")
    is_same = member and roster.member(member.name) and (named == member or request.agent == earlier.agent)
    if earlier.member and not (member and _is_present(site, member)):
        message = f"The member that run {short(earlier.id)} asked has left."
        raise NotFoundError("member_not_found", message, "See `retinue team list`.")
    if not is_same:
        message = f"Run {short(earlier.id)} asked `{earlier.agent}`, and a member's conversation is its own."
        raise UsageError("unsupported", message, "Leave out --continue.")
    return member


def _is_present(site: Site, member: Member) -> bool:
    """False for a temporary member that turns out to have left."""
    if member.saved or member.has_left or (member.seat and is_alive(member.seat.process) is not False):
        return not member.has_left
    from retinue.services.team.delivery.absence import settle
    from retinue.services.team.presence import sight

    sighting = sight(site, member)
    return sighting.presence is Presence.UNKNOWN or not settle(site, member, sighting).has_left


def _require_no_settings(member: Member, request: Request) -> None:
    flags = {
        "--model": request.model,
        "--allow": request.allow,
        "--api": request.apis,
        "--worktree": request.worktree,
        "--unattended": request.unattended,
        "a budget": request.budget.stated,
        "a tool": request.tools,
    }
    if given := [name for name, value in flags.items() if value]:
        message = f"`{member.name}` is a member, and works under its own settings: {given[0]} cannot apply."
        raise UsageError("unsupported", message, "Leave it out. --wait bounds how long you wait.")
