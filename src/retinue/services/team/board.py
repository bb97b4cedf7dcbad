"""The team's current status: who is online, what each member is doing, and who waits for whom."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.runs.run import State
from retinue.core.team.members import Activity, Presence, TeamMember
from retinue.core.team.panes import Pane, PaneHost
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.team.delivery.scheduling import busy_reason, handle_absence, is_stale
from retinue.services.team.delivery.waiting import awaited_requests
from retinue.services.team.hosts import host_named
from retinue.services.team.presence import PresenceCheck, check_presence, check_presences


class Standing(Struct, frozen=True, kw_only=True):
    """A member's current status."""

    id: str
    name: str
    role: str
    notes: str
    status: str
    saved: bool
    provider: str | None
    folder: str
    branch: str | None
    presence: Presence
    detail: str | None
    """Why the member is not active."""
    pane: str | None
    label: str | None
    activity: Activity
    since: datetime
    stale: bool
    """Whether the member has seemed busy for a long time without any hook event."""
    working_on: str | None
    """The title of the request that the member is working on."""
    open_requests: int
    waits_for: tuple[str, ...]
    """The members whose replies this one is waiting for."""
    needs_person: str | None


def member_statuses(app: AppContext, only: Sequence[TeamMember] | None = None) -> list[Standing]:
    """Return the status of the members in `only`, or else of every member that has not left."""
    members = [one for one in team.members(app.reader) if not one.has_left] if only is None else only
    found = []
    for member, check in zip(members, check_presences(app, members), strict=True):
        if check.presence is Presence.OFFLINE:
            with suppress(StorageError):  # A read-only ledger still shows the team.
                member = handle_absence(app, member, check)
        if not member.has_left or only is not None:
            found.append(_status(app, member, check))
    return found


def active_pane(app: AppContext, member: TeamMember) -> tuple[PaneHost, Pane]:
    """Return a member's host and pane, or raise if the member is not active."""
    check = check_presence(app, member)
    if not (member.seat and check.pane):
        raise ConflictError(f"member_{check.presence}", f"`{member.name}` is {check.presence}.", check.why)
    return host_named(app, member.seat.host), check.pane


def _status(app: AppContext, member: TeamMember, check: PresenceCheck) -> Standing:
    requests, pane = team.open_requests(app.reader, member.id), check.pane
    activity = member.activity if pane else Activity.UNKNOWN
    reasons = ["at a dialog"] if activity is Activity.DIALOG else []
    reasons += [f"{run.id[:8]}: {run.detail}" for run in requests if run.state is State.WAITING]
    if pane and requests and requests[0].state is State.QUEUED and not busy_reason(member):
        reasons.append(f"held back: {requests[0].detail}")
    if pane and _is_stuck_at_start(app, member, pane):
        reasons.append("at a dialog, or still starting")
    return Standing(
        id=member.id,
        name=member.name,
        role=member.role,
        notes=member.notes,
        status=member.status,
        saved=member.saved,
        provider=member.provider,
        folder=member.folder,
        branch=member.branch,
        presence=check.presence,
        detail=check.why or None,
        pane=pane.place.pane if pane else None,
        label=pane.label if pane else None,
        activity=activity,
        since=member.since,
        stale=bool(pane) and is_stale(member),
        working_on=next((run.title for run in requests if run.state is State.RUNNING), None),
        open_requests=len(requests),
        waits_for=tuple(run.agent for run in awaited_requests(app.reader, member.id)),
        needs_person=reasons[0] if reasons else None,
    )


def _is_stuck_at_start(app: AppContext, member: TeamMember, pane: Pane) -> bool:
    """Return whether a launched agent has yet to show its input box.

    No hook reports a trust or sign-in dialog, so only the screen shows one.
    """
    if member.seat and member.provider and not (member.seat.is_adopted or member.heard):
        from retinue.services.team.adapters import adapter_for

        with suppress(RetinueError):
            screen = host_named(app, member.seat.host).capture(pane)
            return adapter_for(app, member.provider).input_box(screen) is None
    return False
