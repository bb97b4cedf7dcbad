"""What a pane can ask for: a snapshot now, and that its program be relaunched."""

import os
from collections.abc import Sequence

from retinue.core.errors import NotFoundError, UsageError
from retinue.core.team.members import Process
from retinue.core.team.panes import TMUX, Pane
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.team.binding import own_spot
from retinue.services.team.recovery import limits
from retinue.services.team.recovery.markers import marker_for
from retinue.services.team.recovery.snapshots import servers
from retinue.services.team.recovery.store import LayoutSnapshot, Relaunch
from retinue.services.team.recovery.taking import take
from retinue.system.process_info import lineage, status_of
from retinue.system.tmux.host import RELAUNCH, Tmux


def snapshot_now(app: AppContext) -> list[LayoutSnapshot]:
    """Of the caller's server and those with members, as they are, whatever they have lost."""
    require_outsider(app, "take a snapshot")
    own = Tmux(app.environ).identify(app.environ)
    wanted = sorted({*servers(app), *([own.server] if own else [])})
    if not (taken := [each for server in wanted if (each := take(app, server, as_it_is=True))]):
        raise NotFoundError(
            "server_not_found", "No running tmux server has a member.", "Run it in a pane of one."
        )
    return taken


def ask_relaunch(app: AppContext, command: Sequence[str]) -> Relaunch:
    pane = _own_pane(app)
    if not command[0] or len(" ".join(command)) > limits.RELAUNCH_CHARACTERS:
        message = (
            f"The command must name a program, in up to {limits.RELAUNCH_CHARACTERS:,} characters in all."
        )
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
    require_outsider(app, "have a command relaunched")
    if (spot := own_spot(app)).host != TMUX:
        raise UsageError("unsupported", f"Only tmux panes are restored, and this is one of `{spot.host}`.")
    return spot.pane


def _foreground_program(pane: Pane) -> Process:
    """The outermost of the caller's ancestors that hold the pane's terminal."""
    root, (_, *above) = status_of(pane.pid), lineage()
    if not (holders := [each for each in above if root and each.group == root.foreground]):
        hint = "A program runs this for itself, while it is in the foreground."
        raise UsageError("not_foreground", "No program in this pane's foreground has run this.", hint)
    return holders[-1].process
