"""What a pane can ask for: an immediate snapshot, or that its program be relaunched after a restore."""

import os
from collections.abc import Sequence

from retinue.core.errors import NotFoundError, UsageError
from retinue.core.team.members import Process
from retinue.core.team.panes import TMUX, Pane
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.team.membership.binding import caller_pane
from retinue.services.team.recovery.markers import marker_for
from retinue.services.team.recovery.snapshots import servers
from retinue.services.team.recovery.store import LayoutSnapshot, Relaunch
from retinue.services.team.recovery.taking import take
from retinue.system.process_info import lineage, status_of
from retinue.system.tmux.host import RELAUNCH, Tmux

RELAUNCH_CHARACTERS = 4000
"""The longest command that can be relaunched. A longer one is refused."""


def snapshot_now(app: AppContext) -> list[LayoutSnapshot]:
    """Take snapshots of the caller's server and of those with members, even if they have lost panes."""
    require_outside_run(app, "take a snapshot")
    own = Tmux(app.environ).identify(app.environ)
    wanted = sorted({*servers(app), *([own.server] if own else [])})
    taken = [snapshot for server in wanted if (snapshot := take(app, server, force=True))]
    if not taken:
        raise NotFoundError(
            "server_not_found", "No running tmux server has a member.", "Run it in a pane of one."
        )
    return taken


def ask_relaunch(app: AppContext, command: Sequence[str]) -> Relaunch:
    """Mark the caller's pane so that a restore runs `command` in it."""
    pane = _own_pane(app)
    if not command[0] or len(" ".join(command)) > RELAUNCH_CHARACTERS:
        message = f"The command must name a program, in up to {RELAUNCH_CHARACTERS:,} characters in all."
        raise UsageError("bad_usage", message, "Put a longer one in a script.")
    words = tuple(os.fsdecode(app.secrets.hide_in_file(os.fsencode(word))) for word in command)
    relaunch = Relaunch(words, os.getcwd())
    Tmux(app.environ).mark(pane, marker_for(relaunch, _foreground_program(pane)), RELAUNCH)
    take(app, pane.place.server)
    return relaunch


def withdraw_relaunch(app: AppContext) -> None:
    pane = _own_pane(app)
    Tmux(app.environ).mark(pane, "", RELAUNCH)
    take(app, pane.place.server, withdrawn=pane.place.pane)


def _own_pane(app: AppContext) -> Pane:
    require_outside_run(app, "have a command relaunched")
    hosted = caller_pane(app)
    if hosted.host != TMUX:
        raise UsageError("unsupported", f"Only tmux panes are restored, and this is one of `{hosted.host}`.")
    return hosted.pane


def _foreground_program(pane: Pane) -> Process:
    """Return the outermost of the caller's ancestors that are in the pane's foreground."""
    root = status_of(pane.pid)
    _, *ancestors = lineage()
    if not (foreground := [each for each in ancestors if root and each.group == root.foreground]):
        hint = "A program runs this for itself, while it is in the foreground."
        raise UsageError("not_foreground", "No program in this pane's foreground has run this.", hint)
    return foreground[-1].process
