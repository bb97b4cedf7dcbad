"""Updates a member, and the requests to it, once it is known to be offline."""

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


def record_absence(app: AppContext, member: TeamMember, check: PresenceCheck) -> tuple[TeamMember, list[str]]:
    """Record a failed presence check, and return the member and the senders whose requests failed.

    A temporary member leaves the team, unless its whole server is gone: `team restore` may bring that back.
    """
    if check.presence is Presence.ACTIVE or member.has_left:
        return member, []
    ledger = app.ledger
    senders: list[str] = []
    leaves = not member.saved and not check.has_lost_server
    if check.presence is Presence.OFFLINE and (leaves or _seems_busy(ledger, member)):
        with ledger.change():
            current = team.member(ledger, member.id)
            if not current or current.seat != member.seat:
                return current or member, []
            member = team.save(ledger, replace(mark_offline(ledger, current, check.why), has_left=leaves))
            if leaves:
                senders = fail_requests(ledger, member, f"{member.name} left. {check.why}")
    hold_all(ledger, member, _hold_reason(member, check))
    return member, senders


def mark_offline(ledger: Ledger, member: TeamMember, why: str) -> TeamMember:
    """Park a member's delivered requests, and return the member with no agent and no turn.

    Call this inside a ledger change.
    """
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
    """Fail a member's open requests, and return their senders. Call this inside a ledger change."""
    requests = team.open_requests(ledger, member.id)
    for run in requests:
        transitions.end(ledger, run, Reason.MEMBER_GONE, why)
    return list({run.sender for run in requests if run.sender})


def _hold_reason(member: TeamMember, check: PresenceCheck) -> str:
    if check.presence is Presence.UNKNOWN:
        return f"{member.name} cannot be reached. {check.why}"
    subcommand = "resume" if member.provider else "name"
    command = "restore" if check.has_lost_server else f"{subcommand} {member.name}"
    return f"{member.name} is offline. {check.why} `retinue team {command}` brings it back."


def _seems_busy(ledger: Ledger, member: TeamMember) -> bool:
    has_running_request = any(run.state is State.RUNNING for run in team.open_requests(ledger, member.id))
    return bool(has_running_request or member.heard or member.turn or member.activity is not Activity.UNKNOWN)
