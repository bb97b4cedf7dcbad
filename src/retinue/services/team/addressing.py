"""Admitting a request to a member."""

from msgspec.structs import replace

from retinue.core.errors import NotFoundError, UsageError
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Run, short
from retinue.core.runs.spec import RunSpec
from retinue.core.runs.usage import UNKNOWN_USAGE
from retinue.core.team.members import Presence, TeamMember
from retinue.drivers.pane.driver import PaneDriver
from retinue.ledger import team
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.review import Admission, RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.identity import caller
from retinue.system.process_info import is_alive


def admit_request(app: AppContext, agents: AgentRegistry, request: RunRequest) -> Admission | None:
    """None where the member turns out to have left, so that its name is free."""
    member = _recipient(app, agents, request)
    if not member:
        return None
    _require_no_settings(member, request)
    if not request.ancestry and (sender := caller(app)) and sender.id == member.id:
        raise UsageError("asks_itself", f"This is the pane of `{member.name}`, which cannot ask itself.")
    # It grants nothing, since nothing that a member does passes the gate.
    spec = RunSpec(
        definition=agents.load(agents.find(member.name)),
        model=PaneDriver.model,
        instructions="",
        tools=(),
        policy=DEFAULT_POLICY,
        variables=(),
        budget=Budget(),
        unattended=False,
    )
    return Admission(spec, PaneDriver(), (), request, member=member)


def addressed(app: AppContext, run: Run, member: TeamMember) -> Run:
    sender = None if run.parent else caller(app)
    run = replace(run, member=member.id, sender=sender.id if sender else None, queued=False)
    return replace(run, usage=UNKNOWN_USAGE, detail="It has not been offered yet.")


def _recipient(app: AppContext, agents: AgentRegistry, request: RunRequest) -> TeamMember | None:
    named = agents.member(request.agent)
    if not (earlier := request.continues):
        return named if named and _is_present(app, named) else None
    member = team.member(app.reader, earlier.member or "")
    is_same = member and agents.member(member.name) and (named == member or request.agent == earlier.agent)
    if earlier.member and not (member and _is_present(app, member)):
        message = f"The member that run {short(earlier.id)} asked has left."
        raise NotFoundError("member_not_found", message, "See `retinue team list`.")
    if not is_same:
        message = f"Run {short(earlier.id)} asked `{earlier.agent}`, and a member's conversation is its own."
        raise UsageError("unsupported", message, "Leave out --continue.")
    return member


def _is_present(app: AppContext, member: TeamMember) -> bool:
    """False for a temporary member that turns out to have left."""
    if member.saved or member.has_left or (member.seat and is_alive(member.seat.process) is not False):
        return not member.has_left
    from retinue.services.team.delivery.absence import settle
    from retinue.services.team.presence import check_presence

    sighting = check_presence(app, member)
    return sighting.presence is Presence.UNKNOWN or not settle(app, member, sighting).has_left


def _require_no_settings(member: TeamMember, request: RunRequest) -> None:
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
