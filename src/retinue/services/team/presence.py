"""Checks whether a member is still in its pane, by asking its host and looking at its processes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from retinue.core.errors import RetinueError
from retinue.core.team.members import PaneBinding, Presence, TeamMember
from retinue.core.team.panes import Pane
from retinue.services.context.app import AppContext
from retinue.services.team.hosts import host_named
from retinue.system.process_info import is_alive

_TRANSIENT_ERRORS = ("host_silent", "host_lost")


class PresenceCheck(NamedTuple):
    """The result of checking whether a member is in its pane."""

    presence: Presence
    pane: Pane | None = None
    why: str = ""
    """Why the member is not active."""
    has_lost_server: bool = False
    """Whether the whole server is gone, as after a crash, so the pane was not closed on purpose."""
    is_transient: bool = False
    """Whether the host merely failed to answer, so that a retry from this process may succeed."""


def check_presence(app: AppContext, member: TeamMember) -> PresenceCheck:
    return check_presences(app, [member])[0]


def check_presences(app: AppContext, members: Iterable[TeamMember]) -> list[PresenceCheck]:
    """Check the presence of each member, asking each server only once."""
    listings: dict[tuple[str, str], Sequence[Pane] | RetinueError] = {}
    checks = []
    for member in members:
        binding = member.seat
        if binding is None:
            checks.append(PresenceCheck(Presence.OFFLINE, why="It has no pane."))
            continue
        key = (binding.host, binding.place.server)
        if key not in listings:
            try:
                listings[key] = host_named(app, binding.host).list(binding.place.server)
            except RetinueError as error:
                listings[key] = error
        checks.append(_check(binding, listings[key]))
    return checks


def _check(binding: PaneBinding, panes: Sequence[Pane] | RetinueError) -> PresenceCheck:
    if isinstance(panes, RetinueError):
        return PresenceCheck(Presence.UNKNOWN, why=str(panes), is_transient=panes.code in _TRANSIENT_ERRORS)
    is_root_alive, is_agent_alive = is_alive(binding.root), is_alive(binding.process)
    if is_root_alive is None or is_agent_alive is None:
        return PresenceCheck(Presence.UNKNOWN, why="Its processes cannot be seen from here.")
    if not (ours := [pane for pane in panes if pane.incarnation == binding.incarnation]):
        return PresenceCheck(
            Presence.OFFLINE, why=f"Its {binding.host} server is gone.", has_lost_server=True
        )
    pane = next((pane for pane in ours if pane.place == binding.place), None)
    if pane is None or pane.pid != binding.root.pid or not is_root_alive:
        return PresenceCheck(Presence.OFFLINE, why="Its pane is gone.")
    if not is_agent_alive:
        return PresenceCheck(Presence.OFFLINE, why="Its agent has ended.")
    if pane.marker != binding.marker:
        return PresenceCheck(Presence.OFFLINE, why="Its pane no longer has its marker.")
    return PresenceCheck(Presence.ACTIVE, pane)
