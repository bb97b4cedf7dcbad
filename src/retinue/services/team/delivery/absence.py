"""What becomes of a member, and of the requests to it, once it is certainly offline."""

from datetime import UTC, datetime

from msgspec.structs import replace

from retinue.core.runs.run import Reason, State
from retinue.core.team.members import Activity, Presence, Stage, TeamMember
from retinue.ledger import team
from retinue.ledger.writer import Ledger
from retinue.services.context.app import AppContext
from retinue.services.team.delivery import transitions
from retinue.services.team.delivery.mail import hold_all
from retinue.services.team.presence import PresenceCheck


def settle(app: AppContext, member: TeamMember, sighting: PresenceCheck) -> TeamMember:
    """A temporary member leaves, unless its whole server went, which `team restore` may bring back."""
    if sighting.presence is Presence.ACTIVE or member.has_left:
        return member
    ledger = app.ledger
    leaves = not member.saved and not sighting.has_lost_server
    if sighting.presence is Presence.OFFLINE and (leaves or _seems_busy(ledger, member)):
        with ledger.change():
            if not (now := team.member(ledger, member.id)) or now.seat != member.seat:
                return now or member
            member = team.save(ledger, replace(vacated(ledger, now, sighting.why), has_left=leaves))
            senders = fail_requests(ledger, member, f"{member.name} left. {sighting.why}") if leaves else []
        _tell(app, senders)
    hold_all(ledger, member, _explained(member, sighting))
    return member


def vacated(ledger: Ledger, member: TeamMember, why: str) -> TeamMember:
    """Within a change. The member as it is with no agent, whose turn is over."""
    for run in team.open_requests(ledger, member.id):
        if team.stage_of(ledger, run.id) is not Stage.UNSENT:
            transitions.park(ledger, run, f"{member.name} went offline before it replied. {why}")
    since = datetime.now(UTC)
    return replace(
        member,
        activity=Activity.UNKNOWN,
        since=since,
        turn=None,
        heard=None,
        reports_prompts=False,
        speaker=None,
    )


def fail_requests(ledger: Ledger, member: TeamMember, why: str) -> list[str]:
    """Within a change. Returns the members who sent them."""
    requests = team.open_requests(ledger, member.id)
    for run in requests:
        transitions.end(ledger, run, Reason.MEMBER_GONE, why)
    return list({run.sender for run in requests if run.sender})


def _explained(member: TeamMember, sighting: PresenceCheck) -> str:
    if sighting.presence is Presence.UNKNOWN:
        return f"{member.name} cannot be reached. {sighting.why}"
    way_back = "resume" if member.provider else "name"
    command = "restore" if sighting.has_lost_server else f"{way_back} {member.name}"
    return f"{member.name} is offline. {sighting.why} `retinue team {command}` brings it back."


def _seems_busy(ledger: Ledger, member: TeamMember) -> bool:
    is_asked = any(run.state is State.RUNNING for run in team.open_requests(ledger, member.id))
    return bool(is_asked or member.heard or member.turn or member.activity is not Activity.UNKNOWN)


def _tell(app: AppContext, senders: list[str]) -> None:
    from retinue.services.team.delivery.scheduling import try_deliver

    for sender in senders:
        try_deliver(app, sender)
