"""The team on a terminal."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from retinue.core.team.members import Activity, Presence
from retinue.core.team.panes import Screen
from retinue.hosts.cli.output import emit_json, emit_table, tell
from retinue.hosts.cli.wording import age
from retinue.services.context.app import AppContext
from retinue.services.team.board import Standing, standings
from retinue.system.terminal import visible, visible_line

_HEADING = ("NAME", "PROVIDER", "PANE", "STATE", "OPEN", "DOING")
_NOBODY = "The team has no members. In tmux, run `retinue team launch NAME PROVIDER`."
_LOOK_SECONDS = 0.5
_STYLES = {Activity.WORKING: "cyan", Activity.IDLE: "green"}


def show(team: Sequence[Standing], *, as_json: bool) -> None:
    if as_json:
        emit_json(team)
    elif team:
        emit_table(_HEADING, [_row(one) for one in team])
    else:
        tell(_NOBODY)


def watch(app: AppContext, *, as_json: bool) -> None:
    """Redrawn in place on a terminal. Anywhere else, it is printed again when it changes."""
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            _draw(app)
        shown = None
        for team in _looks(app):
            if team != shown:
                show(shown := team, as_json=as_json)


def plain(screen: Screen) -> str:
    sequences = r"\x1b\[[0-9;:]*m|\x1b\].*?(?:\x07|\x1b\\)|[\x0e\x0f]"
    return visible("\n".join(re.sub(sequences, "", line).rstrip() for line in screen.lines).rstrip("\n"))


def _draw(app: AppContext) -> None:
    from rich.live import Live
    from rich.table import Table
    from rich.text import Text

    with Live(auto_refresh=False, screen=True) as live:
        for team in _looks(app):
            table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
            for title in _HEADING:
                table.add_column(title, no_wrap=title != "DOING", ratio=1 if title == "DOING" else None)
            for one in team:
                style = "dim" if one.presence is not Presence.ACTIVE else _STYLES.get(one.activity)
                cells = (Text(visible_line(cell)) for cell in _row(one))
                table.add_row(*cells, style="bold yellow" if one.needs_person or one.stale else style)
            live.update(table if team else Text(_NOBODY), refresh=True)


def _looks(app: AppContext) -> Iterator[list[Standing]]:
    while True:
        yield standings(app)
        time.sleep(_LOOK_SECONDS)


def _row(one: Standing) -> list[str]:
    state: str = one.presence
    if one.presence is Presence.ACTIVE and one.activity is not Activity.UNKNOWN:
        state = f"{one.activity} {age(one.since).removesuffix(' ago')}" + " (stale?)" * one.stale
    doing = (
        one.needs_person and f"Needs you: {one.needs_person}",
        one.stale and f"If it is not, run `retinue team mark-idle {one.name}`.",
        one.detail,
        one.waits_for and f"Waits for {', '.join(one.waits_for)}.",
        one.status or one.working_on or one.role,
    )
    words = " ".join(part for part in doing if isinstance(part, str) and part)
    return [one.name, one.provider or "", one.label or "", state, str(one.open_requests or ""), words]
