"""Decides when snapshots are taken. Hooks import this module, so it imports the work itself late."""

import time
from contextlib import suppress
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.core.team.panes import TMUX
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.system.process_info import is_alive

SNAPSHOT_SECONDS = 60
"""How old the snapshots may be before a member that turns idle renews them."""


def capture(app: AppContext) -> None:
    """Take a snapshot of each server that has a member. A failure leaves the last snapshot as it is."""
    from retinue.services.team.recovery.taking import take

    with suppress(RetinueError, OSError):
        for server in servers(app):
            with suppress(RetinueError):
                take(app, server)
        _stamp(app).touch(0o600)


def is_due(app: AppContext) -> bool:
    try:
        return abs(time.time() - _stamp(app).stat().st_mtime) > SNAPSHOT_SECONDS
    except OSError:
        return True


def servers(app: AppContext) -> list[str]:
    """Return the running tmux servers that have a member."""
    bindings = [one.seat for one in team.members(app.reader) if one.seat and one.seat.host == TMUX]
    return sorted({binding.place.server for binding in bindings if is_alive(binding.root)})


def _stamp(app: AppContext) -> Path:
    return app.folders.state / "snapshots" / "tried"
