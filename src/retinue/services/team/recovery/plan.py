"""Plans a restore from the snapshots, the ledger and the servers as they are now."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from retinue.core.errors import RetinueError
from retinue.core.team.members import TeamMember
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.team.recovery import store
from retinue.services.team.recovery.store import LayoutSnapshot
from retinue.system.tmux.windows import Cell, Window, read_layout


class PlannedPane(Struct, frozen=True, kw_only=True):
    folder: str
    action: Literal["shell", "resume", "relaunch"] = "shell"
    member: str | None = None
    command: tuple[str, ...] = ()
    """The command to run, if the action is `relaunch`."""
    note: str = ""


class PlannedWindow(Struct, frozen=True, kw_only=True):
    origin: str
    server: str
    taken: datetime
    window: Window
    panes: list[PlannedPane]


class RestorePlan(Struct, frozen=True):
    windows: list[PlannedWindow]
    problems: list[str]


def plan(app: AppContext) -> RestorePlan:
    result = RestorePlan([], [])
    by_server: dict[str, list[LayoutSnapshot]] = {}
    for path in sorted(store.paths(app)):
        try:
            snapshot = store.read(path)
            by_server.setdefault(snapshot.server, []).append(snapshot)
        except RetinueError as error:
            result.problems.append(str(error))
    members = {member.id: member for member in team.members(app.reader)}
    for server, snapshots in sorted(by_server.items()):
        try:
            result.windows.extend(_windows(app, server, snapshots, members))
        except RetinueError as error:
            result.problems.append(str(error))
    return result


def _windows(
    app: AppContext, server: str, snapshots: list[LayoutSnapshot], members: Mapping[str, TeamMember]
) -> Iterator[PlannedWindow]:
    """Yield the windows to rebuild on a server.

    These are all windows of its last incarnation, and those of earlier ones whose members never came back.
    """
    layout = read_layout(app.environ, server)
    past = [each for each in snapshots if not layout or each.incarnation != layout.incarnation]
    for age, snapshot in enumerate(sorted(past, key=lambda each: each.taken, reverse=True)):
        for window in snapshot.windows:
            origin = re.sub(r"\W", "_", f"{snapshot.id}{window.id}")
            bound = [_still_bound(snapshot, cell, members) for cell in window.cells]
            is_wanted = age == 0 or any(one and one.provider and not one.has_left for one in bound)
            if is_wanted and not (layout and origin in layout.rebuilt):
                panes = [_pane(app, snapshot, cell, members) for cell in window.cells]
                yield PlannedWindow(
                    origin=origin, server=server, taken=snapshot.taken, window=window, panes=panes
                )


def _still_bound(
    snapshot: LayoutSnapshot, cell: Cell, members: Mapping[str, TeamMember]
) -> TeamMember | None:
    """Return the member that a snapshot has in a pane, if it has not been bound to another since."""
    occupant = snapshot.members.get(cell.pane)
    member = members.get(occupant.id) if occupant else None
    binding = member.seat if member else None
    expected = (snapshot.server, snapshot.incarnation, cell.pane)
    return (
        member
        if binding and (binding.place.server, binding.incarnation, binding.place.pane) == expected
        else None
    )


def _pane(
    app: AppContext, snapshot: LayoutSnapshot, cell: Cell, members: Mapping[str, TeamMember]
) -> PlannedPane:
    member, relaunch = _still_bound(snapshot, cell, members), snapshot.relaunches.get(cell.pane)
    if member and member.provider:
        if not os.path.isdir(member.folder):
            return _shell(member.folder, f"{member.name} is not resumed.")
        note = "" if app.ledger.binding(member.id) else "It had no conversation yet."
        return PlannedPane(folder=member.folder, action="resume", member=member.name, note=note)
    if relaunch:
        if not os.path.isdir(relaunch.folder):
            return _shell(relaunch.folder, f"{relaunch.command[0]} is not relaunched.")
        return PlannedPane(folder=relaunch.folder, action="relaunch", command=relaunch.command)
    if member:
        return _shell(cell.folder, f"{member.name} was adopted: start its agent, and name the pane again.")
    if occupant := snapshot.members.get(cell.pane):
        reason = "has had another pane since" if occupant.id in members else "is no longer a member"
        return _shell(cell.folder, f"{occupant.name} {reason}.")
    return _shell(cell.folder, "")


def _shell(folder: str, note: str) -> PlannedPane:
    """Plan a shell in `folder`, or in its nearest ancestor that still exists."""
    path = Path(folder if os.path.isabs(folder) else os.path.expanduser("~"))
    nearest = next((each for each in (path, *path.parents) if os.path.isdir(each)), Path("/"))
    return PlannedPane(
        folder=str(nearest), note=note if nearest == path else f"{folder} is gone. {note}".strip()
    )
