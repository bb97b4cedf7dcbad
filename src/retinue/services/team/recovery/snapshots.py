"""When snapshots are taken. Hooks import this, so the work itself is imported late."""

import time
from contextlib import suppress
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.core.team.panes import TMUX
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.team.recovery.limits import SNAPSHOT_SECONDS
from retinue.system.process_info import is_alive


def capture(app: AppContext) -> None:
    """Of each server that has a member. A failure leaves its last snapshot as it is."""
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
    seats = [one.seat for one in team.members(app.reader) if one.seat and one.seat.host == TMUX]
    return sorted({seat.place.server for seat in seats if is_alive(seat.root)})


def _stamp(app: AppContext) -> Path:
    return app.folders.state / "snapshots" / "tried"
