"""Carries out a restore, and waits for the members to come back."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from retinue.core.errors import RetinueError
from retinue.core.team.members import MEMBER_VARIABLE
from retinue.core.team.panes import PaneAddress
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.team.membership.launcher import FORWARDED_VARIABLES, retinue_command
from retinue.services.team.recovery import snapshots
from retinue.services.team.recovery.plan import PlannedPane, PlannedWindow, RestorePlan, plan
from retinue.services.team.recovery.taking import locked
from retinue.system.tmux.rebuilding import Blueprint, PaneStart, rebuild
from retinue.system.tmux.windows import ServerLayout, read_layout

RESTORE_LOCK_SECONDS = 120.0
"""How long a restore waits for another one to finish. Then it fails as `busy`."""
RETURN_SECONDS = 60.0
"""How long a restore waits for resumed members to be back in their panes. Then it reports the others."""


class _Awaited(NamedTuple):
    name: str
    place: PaneAddress
    session: str


def preview(app: AppContext) -> RestorePlan:
    require_outside_run(app, "restore the team")
    return plan(app)


def restore(app: AppContext, agreed: RestorePlan) -> RestorePlan:
    """Carry out the agreed plan, and return what was done.

    Nothing is run that was not agreed, or that another restore has done meanwhile.
    """
    require_outside_run(app, "restore the team")
    with locked(app, "restore", RESTORE_LOCK_SECONDS):
        current = plan(app)
        done = RestorePlan([], current.problems)
        awaited: list[_Awaited] = []
        own_sessions: set[tuple[str, str]] = set()
        for each in current.windows:
            label = f"{each.window.session}:{each.window.index}"
            if each not in agreed.windows:
                done.problems.append(f"Window {label} has changed since the preview. Restore again.")
                continue
            try:
                pane_ids = _rebuild(app, each, own_sessions)
            except RetinueError as error:
                done.problems.append(f"Window {label} was not rebuilt. {error}")
                continue
            if pane_ids:
                done.windows.append(each)
            for pane, planned in zip(pane_ids, each.panes, strict=False):
                if planned.member:
                    awaited.append(
                        _Awaited(planned.member, PaneAddress(each.server, pane), each.window.session)
                    )
    done.problems.extend(_await_return(app, awaited))
    snapshots.capture(app)
    return done


def _rebuild(app: AppContext, planned: PlannedWindow, own_sessions: set[tuple[str, str]]) -> list[str]:
    """Rebuild a window, and return its panes' ids.

    The focus moves only in sessions that this restore made.
    """
    environ = app.folders.anchored(app.environ)
    environ.pop(MEMBER_VARIABLE, None)
    layout, window = read_layout(environ, planned.server), planned.window
    if not layout or window.session not in layout.sessions:
        own_sessions.add((planned.server, window.session))
    starts = [PaneStart(pane.folder, _command(app, pane)) for pane in planned.panes]
    variables = {name: environ[name] for name in FORWARDED_VARIABLES if name in environ}
    select = window.is_active and (planned.server, window.session) in own_sessions
    return rebuild(
        environ, planned.server, layout, Blueprint(planned.origin, window, starts, variables), select=select
    )


def _command(app: AppContext, pane: PlannedPane) -> Sequence[str]:
    if pane.member:
        return [*retinue_command(app), "team", "resume", pane.member]
    return [os.fsdecode(app.secrets.restore_in_file(os.fsencode(word))) for word in pane.command]


def _await_return(app: AppContext, awaited: list[_Awaited]) -> list[str]:
    """Wait for the resumed members, and return a message for each one that is not back."""
    deadline = time.monotonic() + RETURN_SECONDS
    problems: list[str] = []
    while awaited:
        time.sleep(0.1)
        try:
            layouts = {
                server: read_layout(app.environ, server) for server in {one.place.server for one in awaited}
            }
        except RetinueError as error:
            return [*problems, f"It is not known who is back. {error}"]
        for one in awaited[:]:
            is_back = _is_back(app, one, layouts[one.place.server])
            if is_back is not None or time.monotonic() > deadline:
                awaited.remove(one)
                if not is_back:
                    where = f"pane {one.place.pane} of session {one.session}"
                    problems.append(
                        f"{one.name} is not back. See {where}, and `retinue team resume {one.name}`."
                    )
    return problems


def _is_back(app: AppContext, one: _Awaited, layout: ServerLayout | None) -> bool | None:
    """Return whether a member is back in its pane, or None while it is still starting."""
    marks = layout.marks.get(one.place.pane) if layout else None
    if not marks or marks.has_ended:
        return False
    member = team.named(app.reader, one.name)
    return True if member and member.seat and member.seat.marker == marks.member else None
