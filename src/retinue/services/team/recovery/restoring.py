"""Carrying out a restore, and seeing who comes back."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from retinue.core.errors import RetinueError
from retinue.core.team.members import MEMBER_VARIABLE
from retinue.core.team.panes import PaneAddress
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.team.launcher import CARRIED, retinue_command
from retinue.services.team.recovery import limits, snapshots
from retinue.services.team.recovery.plan import PlannedPane, PlannedWindow, RestorePlan, plan
from retinue.services.team.recovery.taking import locked
from retinue.system.tmux.rebuilding import Blueprint, PaneStart, rebuild
from retinue.system.tmux.windows import ServerLayout, read_layout


class _Awaited(NamedTuple):
    name: str
    place: PaneAddress
    session: str


def preview(app: AppContext) -> RestorePlan:
    require_outsider(app, "restore the team")
    return plan(app)


def restore(app: AppContext, agreed: RestorePlan) -> RestorePlan:
    """What was done. Nothing is run that was not agreed, nor what another restore has done meanwhile."""
    require_outsider(app, "restore the team")
    with locked(app, "restore", limits.RESTORE_LOCK_SECONDS):
        due = plan(app)
        done, awaited = RestorePlan([], due.problems), list[_Awaited]()
        own_sessions = set[tuple[str, str]]()
        for each in due.windows:
            label = f"{each.window.session}:{each.window.index}"
            if each not in agreed.windows:
                done.problems.append(f"Window {label} has changed since the preview. Restore again.")
                continue
            try:
                made = _rebuild(app, each, own_sessions)
            except RetinueError as error:
                done.problems.append(f"Window {label} was not rebuilt. {error}")
                continue
            if made:
                done.windows.append(each)
            for pane, planned in zip(made, each.panes, strict=False):
                if planned.member:
                    awaited.append(
                        _Awaited(planned.member, PaneAddress(each.server, pane), each.window.session)
                    )
    done.problems.extend(_await_return(app, awaited))
    snapshots.capture(app)
    return done


def _rebuild(app: AppContext, planned: PlannedWindow, own_sessions: set[tuple[str, str]]) -> list[str]:
    """The focus moves only in sessions that this restore has made."""
    environ = app.folders.anchored(app.environ)
    environ.pop(MEMBER_VARIABLE, None)
    now, window = read_layout(environ, planned.server), planned.window
    if not now or window.session not in now.sessions:
        own_sessions.add((planned.server, window.session))
    starts = [PaneStart(pane.folder, _command(app, pane)) for pane in planned.panes]
    carried = {name: environ[name] for name in CARRIED if name in environ}
    select = window.is_active and (planned.server, window.session) in own_sessions
    return rebuild(
        environ, planned.server, now, Blueprint(planned.origin, window, starts, carried), select=select
    )


def _command(app: AppContext, pane: PlannedPane) -> Sequence[str]:
    if pane.member:
        return [*retinue_command(app), "team", "resume", pane.member]
    return [os.fsdecode(app.secrets.restore_in_file(os.fsencode(word))) for word in pane.command]


def _await_return(app: AppContext, awaited: list[_Awaited]) -> list[str]:
    """A sentence for each member who is not back."""
    deadline, problems = time.monotonic() + limits.RETURN_SECONDS, list[str]()
    while awaited:
        time.sleep(0.1)
        try:
            seen = {
                server: read_layout(app.environ, server) for server in {one.place.server for one in awaited}
            }
        except RetinueError as error:
            return [*problems, f"It is not known who is back. {error}"]
        for one in awaited[:]:
            is_back = _is_back(app, one, seen[one.place.server])
            if is_back is not None or time.monotonic() > deadline:
                awaited.remove(one)
                if not is_back:
                    where = f"pane {one.place.pane} of session {one.session}"
                    problems.append(
                        f"{one.name} is not back. See {where}, and `retinue team resume {one.name}`."
                    )
    return problems


def _is_back(app: AppContext, one: _Awaited, now: ServerLayout | None) -> bool | None:
    """None while it is on its way."""
    if not (now and (marks := now.marks.get(one.place.pane))) or marks.has_ended:
        return False
    member = team.named(app.reader, one.name)
    return True if member and member.seat and member.seat.marker == marks.member else None
