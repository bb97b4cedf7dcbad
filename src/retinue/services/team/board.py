"""The team as it is now: who is there, who does what, and who waits for whom."""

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
from retinue.services.team.delivery.absence import settle
from retinue.services.team.delivery.scheduling import is_stale, occupation
from retinue.services.team.hosts import host_named
from retinue.services.team.presence import PresenceCheck, check_presence, sight_all
from retinue.services.team.waiting import awaited


class Standing(Struct, frozen=True, kw_only=True):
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
    """Why it is not active."""
    pane: str | None
    label: str | None
    activity: Activity
    since: datetime
    stale: bool
    """Whether it has seemed busy for long, with no word from a hook."""
    working_on: str | None
    """The start of the request in hand."""
    open_requests: int
    waits_for: tuple[str, ...]
    """The members whose replies it is waiting for."""
    needs_person: str | None


def standings(app: AppContext, only: Sequence[TeamMember] | None = None) -> list[Standing]:
    members = [one for one in team.members(app.reader) if not one.has_left] if only is None else only
    found = []
    for member, sighting in zip(members, sight_all(app, members), strict=True):
        with suppress(StorageError):  # a ledger that can only be read still shows the team
            member = settle(app, member, sighting) if sighting.presence is Presence.OFFLINE else member
        if not member.has_left or only is not None:
            found.append(_standing(app, member, sighting))
    return found


def reach(app: AppContext, member: TeamMember) -> tuple[PaneHost, Pane]:
    sighting = check_presence(app, member)
    if not (member.seat and sighting.pane):
        raise ConflictError(
            f"member_{sighting.presence}", f"`{member.name}` is {sighting.presence}.", sighting.why
        )
    return host_named(app, member.seat.host), sighting.pane


def _standing(app: AppContext, member: TeamMember, sighting: PresenceCheck) -> Standing:
    requests, pane = team.open_requests(app.reader, member.id), sighting.pane
    activity = member.activity if pane else Activity.UNKNOWN
    calls = [
        *(["at a dialog"] if activity is Activity.DIALOG else []),
        *(f"{run.id[:8]}: {run.detail}" for run in requests if run.state is State.WAITING),
        *(
            f"held back: {run.detail}"
            for run in requests[:1]
            if run.state is State.QUEUED and pane and not occupation(member)
        ),
        *(["at a dialog, or still starting"] if pane and _is_held_at_start(app, member, pane) else []),
    ]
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
        presence=sighting.presence,
        detail=sighting.why or None,
        pane=pane.place.pane if pane else None,
        label=pane.label if pane else None,
        activity=activity,
        since=member.since,
        stale=bool(pane) and is_stale(member),
        working_on=next((run.title for run in requests if run.state is State.RUNNING), None),
        open_requests=len(requests),
        waits_for=tuple(run.agent for run in awaited(app.reader, member.id)),
        needs_person=next(iter(calls), None),
    )


def _is_held_at_start(app: AppContext, member: TeamMember, pane: Pane) -> bool:
    """No hook reports a dialog about trust or signing in, so only the screen shows one."""
    if member.seat and member.provider and not (member.seat.is_adopted or member.heard):
        from retinue.services.team.adapters import adapter_for

        with suppress(RetinueError):
            screen = host_named(app, member.seat.host).capture(pane)
            return adapter_for(app, member.provider).input_box(screen) is None
    return False
