"""Whether a member is where it was bound, by the evidence of its host and of the system."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from retinue.core.errors import RetinueError
from retinue.core.team.members import PaneBinding, Presence, TeamMember
from retinue.core.team.panes import Pane
from retinue.services.context.app import AppContext
from retinue.services.team.hosts import host_named
from retinue.system.process_info import is_alive

_SILENCES = ("host_silent", "host_lost")


class PresenceCheck(NamedTuple):
    presence: Presence
    pane: Pane | None = None
    why: str = ""
    """For one that is not active."""
    has_lost_server: bool = False
    """Whether its whole server went, as in a crash, so that nobody meant to close it."""
    may_pass: bool = False
    """Whether its host was only silent, so that the same process may get through later."""


def check_presence(app: AppContext, member: TeamMember) -> PresenceCheck:
    return sight_all(app, [member])[0]


def sight_all(app: AppContext, members: Iterable[TeamMember]) -> list[PresenceCheck]:
    """Each server is asked once."""
    listings: dict[tuple[str, str], Sequence[Pane] | RetinueError] = {}
    sightings = []
    for member in members:
        if (seat := member.seat) is None:
            sightings.append(PresenceCheck(Presence.OFFLINE, why="It has no pane."))
            continue
        if (key := (seat.host, seat.place.server)) not in listings:
            try:
                listings[key] = host_named(app, seat.host).list(seat.place.server)
            except RetinueError as error:
                listings[key] = error
        sightings.append(_weigh(seat, listings[key]))
    return sightings


def _weigh(seat: PaneBinding, panes: Sequence[Pane] | RetinueError) -> PresenceCheck:
    if isinstance(panes, RetinueError):
        return PresenceCheck(Presence.UNKNOWN, why=str(panes), may_pass=panes.code in _SILENCES)
    if None in (lives := (is_alive(seat.root), is_alive(seat.process))):
        return PresenceCheck(Presence.UNKNOWN, why="Its processes cannot be seen from here.")
    if not (ours := [pane for pane in panes if pane.incarnation == seat.incarnation]):
        return PresenceCheck(Presence.OFFLINE, why=f"Its {seat.host} server is gone.", has_lost_server=True)
    pane = next((pane for pane in ours if pane.place == seat.place), None)
    if pane is None or pane.pid != seat.root.pid or not lives[0]:
        return PresenceCheck(Presence.OFFLINE, why="Its pane is gone.")
    if not lives[1]:
        return PresenceCheck(Presence.OFFLINE, why="Its agent has ended.")
    if pane.marker != seat.marker:
        return PresenceCheck(Presence.OFFLINE, why="Its pane no longer has its marker.")
    return PresenceCheck(Presence.ACTIVE, pane)
