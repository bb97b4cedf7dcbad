"""A server's windows, as far as they can be made again."""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from retinue.system.tmux.client import GoneError, call
from retinue.system.tmux.host import MARKER, RELAUNCH
from retinue.system.tmux.syntax import after_records, record, records

ENDED = "@retinue_ended"
REBUILT = "@retinue_rebuilt_"
_PLACE = ("pid", "start_time", "session_id", "session_name", "window_id", "window_index")
_LOOKS = ("window_name", "automatic-rename", "window_layout", "window_active", "window_zoomed_flag")
_PANE = ("pane_id", "pane_current_path", "pane_active", MARKER, RELAUNCH, ENDED)


class Cell(Struct, frozen=True):
    pane: str
    folder: str
    is_active: bool


class Window(Struct, frozen=True, kw_only=True):
    id: str
    session: str
    index: int
    name: str | None
    """None where tmux names it after its program."""
    layout: str
    is_active: bool
    is_zoomed: bool
    cells: Annotated[list[Cell], Meta(min_length=1)]
    """In the order of the layout."""

    @property
    def size(self) -> tuple[str, str] | None:
        found = re.match(r"\w+,(\d+)x(\d+),", self.layout)
        return (found[1], found[2]) if found else None


class Marks(NamedTuple):
    member: str
    relaunch: str
    has_ended: bool
    """Whether the command that it was rebuilt with has."""


class ServerLayout(NamedTuple):
    incarnation: str
    windows: list[Window]
    """One that is linked into several sessions is listed once."""
    marks: dict[str, Marks]
    sessions: dict[str, str]
    """Ids by name."""
    indexes: set[tuple[str, int]]
    """Those in use, with the name of their session."""
    rebuilt: set[str]
    """The origins of the windows that were rebuilt in it, even if they have since been closed."""


def survey(environ: Mapping[str, str], socket: str) -> ServerLayout | None:
    """None where the server is certainly gone."""
    listing = ["list-panes", "-a", "-F", record("pane", *_PLACE, *_LOOKS, *_PANE)]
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
    return [f"%{number}" for number in re.findall(r"\d+x\d+,\d+,\d+,(\d+)", layout)]
