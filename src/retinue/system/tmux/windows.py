"""Reading what is needed to rebuild a server's windows."""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from retinue.system.tmux.client import GoneError, call
from retinue.system.tmux.host import MARKER, RELAUNCH
from retinue.system.tmux.syntax import after_records, record, records

ENDED = "@retinue_ended"
REBUILT = "@retinue_rebuilt_"
_LOCATION = ("pid", "start_time", "session_id", "session_name", "window_id", "window_index")
_APPEARANCE = ("window_name", "automatic-rename", "window_layout", "window_active", "window_zoomed_flag")
_PANE = ("pane_id", "pane_current_path", "pane_active", MARKER, RELAUNCH, ENDED)


class Cell(Struct, frozen=True):
    """One pane of a window."""

    pane: str
    folder: str
    is_active: bool


class Window(Struct, frozen=True, kw_only=True):
    id: str
    session: str
    index: int
    name: str | None
    """The window's name, or None if tmux names it after its program."""
    layout: str
    is_active: bool
    is_zoomed: bool
    cells: Annotated[list[Cell], Meta(min_length=1)]
    """The window's panes, in the order of the layout."""

    @property
    def size(self) -> tuple[str, str] | None:
        found = re.match(r"\w+,(\d+)x(\d+),", self.layout)
        return (found[1], found[2]) if found else None


class Marks(NamedTuple):
    """The options that Retinue sets on a pane."""

    member: str
    relaunch: str
    has_ended: bool
    """Whether the command that the pane was rebuilt with has ended."""


class ServerLayout(NamedTuple):
    incarnation: str
    windows: list[Window]
    """The server's windows. One that is linked into several sessions is listed once."""
    marks: dict[str, Marks]
    sessions: dict[str, str]
    """The id of each session, by name."""
    indexes: set[tuple[str, int]]
    """The window indexes in use, each with the name of its session."""
    rebuilt: set[str]
    """The origins of the windows that were rebuilt on this server, even those that are closed by now."""


def read_layout(environ: Mapping[str, str], socket: str) -> ServerLayout | None:
    """Return a server's layout, or None if the server is certainly gone."""
    listing = ["list-panes", "-a", "-F", record("pane", *_LOCATION, *_APPEARANCE, *_PANE)]
    try:
        output = call(environ, socket, listing, ["show-options", "-s"])
    except GoneError:
        return None
    if not (rows := records("pane", output)):
        return None
    rebuilt = set(re.findall(rf"^{REBUILT}(\w+)", after_records(output), re.MULTILINE))
    found = ServerLayout(".".join(rows[0][:2]), [], {}, {}, set(), rebuilt)
    windows: dict[str, Window] = {}
    for _, _, session_id, session, window, index, name, is_automatic, layout, active, zoomed, *rest in rows:
        pane, folder, pane_active, member, relaunch, ended = rest
        found.sessions[session] = session_id
        found.indexes.add((session, int(index)))
        if window not in windows:
            windows[window] = Window(
                id=window,
                session=session,
                index=int(index),
                name=None if is_automatic == "1" else name,
                layout=layout,
                is_active=active == "1",
                is_zoomed=zoomed == "1",
                cells=[],
            )
        if pane not in found.marks:
            found.marks[pane] = Marks(member, relaunch, bool(ended))
            windows[window].cells.append(Cell(pane, folder, pane_active == "1"))
    for each in windows.values():
        order = {pane: position for position, pane in enumerate(panes_in(each.layout))}
        each.cells.sort(key=lambda cell: order.get(cell.pane, 0))
        found.windows.append(each)
    return found


def panes_in(layout: str) -> list[str]:
    """Return the pane ids in a tmux layout string, in order."""
    return [f"%{number}" for number in re.findall(r"\d+x\d+,\d+,\d+,(\d+)", layout)]
