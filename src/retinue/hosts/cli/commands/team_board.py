"""The table of members that `retinue team list` prints."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from retinue.core.team.members import Activity, Presence
from retinue.core.team.panes import Screen
from retinue.hosts.cli.output import emit_list
from retinue.hosts.cli.wording import age
from retinue.services.context.app import AppContext
from retinue.services.team.board import Standing, member_statuses
from retinue.system.terminal import visible, visible_line

_HEADING = ("NAME", "PROVIDER", "PANE", "STATE", "OPEN", "DOING")
_NO_MEMBERS = "The team has no members. In tmux, run `retinue team launch NAME PROVIDER`."
_POLL_SECONDS = 0.5
_STYLES = {Activity.WORKING: "cyan", Activity.IDLE: "green"}


def show(team: Sequence[Standing], *, as_json: bool) -> None:
    emit_list(team, _HEADING, _row, as_json=as_json, if_empty=_NO_MEMBERS)


def watch(app: AppContext, *, as_json: bool) -> None:
    """Redraw the table in place on a terminal. Anywhere else, print it again whenever it changes."""
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            _draw(app)
        shown = None
        for team in _poll(app):
            if team != shown:
                show(team, as_json=as_json)
                shown = team


def plain_text(screen: Screen) -> str:
    """Return a screen's text without its styles and hyperlinks."""
    sequences = r"\x1b\[[0-9;:]*m|\x1b\].*?(?:\x07|\x1b\\)|[\x0e\x0f]"
    return visible("\n".join(re.sub(sequences, "", line).rstrip() for line in screen.lines).rstrip("\n"))


def _draw(app: AppContext) -> None:
    from rich.live import Live
    from rich.table import Table
    from rich.text import Text

    with Live(auto_refresh=False, screen=True) as live:
        for team in _poll(app):
            table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
            for title in _HEADING:
                table.add_column(title, no_wrap=title != "DOING", ratio=1 if title == "DOING" else None)
            for member in team:
                style = "dim" if member.presence is not Presence.ACTIVE else _STYLES.get(member.activity)
                cells = (Text(visible_line(cell)) for cell in _row(member))
                table.add_row(*cells, style="bold yellow" if member.needs_person or member.stale else style)
            live.update(table if team else Text(_NO_MEMBERS), refresh=True)


def _poll(app: AppContext) -> Iterator[list[Standing]]:
    while True:
        yield member_statuses(app)
        time.sleep(_POLL_SECONDS)


def _row(member: Standing) -> list[str]:
    state: str = member.presence
    if member.presence is Presence.ACTIVE and member.activity is not Activity.UNKNOWN:
        state = f"{member.activity} {age(member.since).removesuffix(' ago')}"
        if member.stale:
            state += " (stale?)"
    doing = " ".join(filter(None, _doing(member)))
    open_requests = str(member.open_requests or "")
    return [member.name, member.provider or "", member.label or "", state, open_requests, doing]


def _doing(member: Standing) -> Iterator[str | None]:
    if member.needs_person:
        yield f"Needs you: {member.needs_person}"
    if member.stale:
        yield f"If it is not, run `retinue team mark-idle {member.name}`."
    yield member.detail
    if member.waits_for:
        yield f"Waits for {', '.join(member.waits_for)}."
    yield member.status or member.working_on or member.role
