"""Rebuilding a window. The server gets one command line, so it does not matter when the caller dies."""

import os
from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

from retinue.core.team.panes import HostError
from retinue.system.tmux.client import call
from retinue.system.tmux.host import RELAUNCH
from retinue.system.tmux.syntax import Command, literal, program, record, records, script, unescaped
from retinue.system.tmux.windows import ENDED, REBUILT, ServerLayout, Window, panes_in

# The pane outlives its command as a shell, which keeps the layout and shows why the command ended.
_THEN_A_SHELL = f"""trap : INT QUIT; (exec "$@")
tmux set-option -pu -t "$TMUX_PANE" {RELAUNCH} \\; set-option -p -t "$TMUX_PANE" {ENDED} 1
exec "${{SHELL:-/bin/sh}}" -l"""


class PaneStart(NamedTuple):
    """How one pane of a rebuilt window starts."""

    folder: str
    command: Sequence[str]
    """The command to run, or nothing for the user's shell."""


class Blueprint(NamedTuple):
    """A window to rebuild."""

    origin: str
    """An id of letters, digits and `_`. A server rebuilds each origin only once."""
    window: Window
    starts: Sequence[PaneStart]
    """How each of the window's cells starts."""
    variables: Mapping[str, str]


def rebuild(
    environ: Mapping[str, str], socket: str, now: ServerLayout | None, blueprint: Blueprint, *, select: bool
) -> list[str]:
    """Rebuild a window and return the ids of its panes, or none if it was rebuilt before.

    It joins the session of its name if there is one. `now` is None if no server is running.
    """
    window, rebuilt_option = blueprint.window, f"{REBUILT}{blueprint.origin}"
    session_id = now.sessions.get(window.session) if now else None
    # tmux may read a name as an id or a pattern, so a new session gets its real name last.
    session = session_id or f"={blueprint.origin}"
    used = now.indexes if now else set()
    index = next(index for index in count(window.index) if (window.session, index) not in used)
    target = f"{session}:{index}"
    first, *others = (_pane_options(start, blueprint.variables) for start in blueprint.starts)
    commands: list[Command] = []
    if not session_id:
        commands += [["new-session", "-d", "-s", blueprint.origin, *_placeholder_options(blueprint)]]
    commands += [
        ["new-window", "-d" if session_id else "-k", "-t", target, *first],
        ["set-option", "-s", rebuilt_option, "1"],
    ]
    for other in others:
        commands += [["split-window", "-t", target, *other], ["select-layout", "-t", target, "tiled"]]
    commands += _layout_commands(window, target)
    if select:
        commands += [["select-window", "-t", target]]
    if not session_id:
        commands += [["kill-window", "-a", "-t", target]]
        commands += [["rename-session", "-t", f"{session}:", "--", literal(unescaped(window.session))]]
    if not now:
        _prepare_folder(socket)
    once = ["if-shell", "-F", f"#{{?{rebuilt_option},0,1}}", script(*commands)]
    return [pane for (pane,) in records("new", call(environ, socket, once, may_start=not now))]


def _placeholder_options(blueprint: Blueprint) -> list[str]:
    """Return the `new-session` options for a placeholder window.

    A session always starts with a window, at an index that cannot be chosen, so this one is later removed.
    """
    size = blueprint.window.size
    sizing = ["-x", size[0], "-y", size[1]] if size else []
    return [*sizing, "-c", literal(blueprint.starts[0].folder), *program(["cat", "-"])]


def _pane_options(start: PaneStart, variables: Mapping[str, str]) -> list[str]:
    options = ["-P", "-F", record("new", "pane_id"), "-c", literal(start.folder)]
    options += [word for name, value in variables.items() for word in ("-e", f"{name}={value}")]
    wrapped = program(["/bin/sh", "-c", _THEN_A_SHELL, "retinue", *start.command])
    return [*options, *wrapped] if start.command else options


def _layout_commands(window: Window, target: str) -> list[Command]:
    """Return the commands that restore a window's layout, active pane, zoom and name."""
    commands: list[Command] = []
    if len(panes_in(window.layout)) == len(window.cells) > 1:
        commands += [["select-layout", "-t", target, "--", window.layout]]
    for step, cell in enumerate(window.cells[:-1], 1):
        if cell.is_active:  # The offset wraps around from the last pane, which is active now.
            commands += [["select-pane", "-t", f"{target}.+{step}"]]
    if window.is_zoomed:
        commands += [["resize-pane", "-Z", "-t", target]]
    if window.name is not None:
        commands += [["rename-window", "-t", target, "--", literal(unescaped(window.name))]]
    return commands


def _prepare_folder(socket: str) -> None:
    """Create the socket's folder, and refuse one that belongs to another user.

    A reboot empties /tmp, where any user may then create it first. tmux checks only its default folder.
    """
    folder = os.path.dirname(socket)
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        owner = os.stat(folder).st_uid
    except OSError as error:
        raise HostError("no_folder", f"Cannot make {folder} for the tmux socket: {error.strerror}.") from None
    if owner not in (0, os.geteuid()):
        message = f"{folder}, the folder of the tmux socket, belongs to another user."
        raise HostError("host_denied", message, "Have it removed, and try again.")
