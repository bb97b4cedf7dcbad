"""The pane host for tmux."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from retinue.core.team.panes import HostError, InputUncertainError, Pane, PaneAddress, Screen
from retinue.system.tmux.client import GoneError, NoAnswerError, call
from retinue.system.tmux.syntax import (
    Command,
    after_records,
    all_equal,
    literal,
    program,
    record,
    records,
    script,
)

TYPING_SECONDS = 3
"""How long after the user's last key press nothing is pasted. tmux counts whole seconds."""
SIDE_BY_SIDE_COLUMNS = 160
"""The least width of a pane that is split side by side. A narrower one is split into top and bottom."""

MARKER = "@retinue_member"
RELAUNCH = "@retinue_relaunch"
_INPUT_BLOCKERS = {
    "pane_in_mode": "The pane is in copy mode.",
    "pane_input_off": "The pane's input is disabled.",
    "pane_synchronized": "The pane is synchronised with others.",
}
_IDENTITY = ("pane_id", "pid", "start_time", "pane_pid", "pane_dead", MARKER)
_LOCATION = ("session_name", "window_index", "pane_index", "pane_current_path")
# Control characters would end a paste early, or act as keys.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def pastable(text: str) -> str:
    """Return text that is safe to paste, with LF line ends and its control characters replaced."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


class Tmux:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ

    def identify(self, environ: Mapping[str, str]) -> PaneAddress | None:
        socket, pane = environ.get("TMUX", "").rsplit(",", 2)[0], environ.get("TMUX_PANE", "")
        return PaneAddress(socket, pane) if os.path.isabs(socket) and re.fullmatch("%[0-9]+", pane) else None

    def list(self, server: str) -> Sequence[Pane]:
        output = self._list_panes_and_clients(server)
        recently = time.time() - TYPING_SECONDS
        typed_in = {pane for pane, when in records("client", output) if int(when or 0) >= recently}
        panes: dict[str, Pane] = {}
        for row in records("pane", output):
            pane, server_pid, started, pid, dead, marker, session, window, index, folder, *flags = row
            if dead == "1" or pane in panes:
                continue
            blockers = (why for why, flag in zip(_INPUT_BLOCKERS.values(), flags, strict=True) if flag != "0")
            panes[pane] = Pane(
                place=PaneAddress(server, pane),
                incarnation=f"{server_pid}.{started}",
                pid=int(pid),
                marker=marker,
                label=f"{session}:{window}.{index}",
                folder=folder,
                hindrance=next(blockers, ""),
                is_typed_in=pane in typed_in,
            )
        return tuple(panes.values())

    def mark(self, pane: Pane, marker: str, option: str = MARKER) -> None:
        change = ["--", option, marker] if marker else ["-u", option]
        self._run_on(pane, ["set-option", "-p", "-t", pane.place.pane, *change])

    def capture(self, pane: Pane, history: int = 0) -> Screen:
        target = ["-t", pane.place.pane]
        output = self._run_on(
            pane,
            ["display-message", "-p", *target, record("cursor", "cursor_x", "cursor_y", "pane_height")],
            ["capture-pane", "-p", "-e", *target, "-S", str(-history)],
        )
        column, row, height = map(int, records("cursor", output)[0])
        lines = os.fsencode(after_records(output)).decode(errors="replace").split("\n")[:-1]
        return Screen(tuple(lines), (column, row + len(lines) - height))

    def input(self, pane: Pane, text: str | None) -> bool:
        target, buffer = ["-t", pane.place.pane], ["-b", f"retinue-{os.urandom(8).hex()}"]
        typing: Sequence[Command] = [["send-keys", *target, "Enter"]] if text is None else []
        if text:
            typing = [
                ["set-buffer", *buffer, "--", pastable(text)],
                ["paste-buffer", "-d", "-p", "-r", *buffer, *target],
            ]
        ready = {MARKER: pane.marker, **dict.fromkeys(_INPUT_BLOCKERS, "0")}
        try:
            return self._run_on_if(pane, ready, typing) is not None
        except GoneError:
            return False
        except NoAnswerError as error:
            raise InputUncertainError(
                error.code, error.message, "Look at the pane before you send again."
            ) from None

    def focus(self, pane: Pane) -> None:
        target = ["-t", pane.place.pane]
        self._run_on(pane, ["select-window", *target], ["select-pane", *target])
        with suppress(HostError):  # There may be no attached client.
            self._run_on(pane, ["switch-client", *target])

    def split(
        self, pane: Pane, argv: Sequence[str], folder: str, variables: Mapping[str, str]
    ) -> PaneAddress:
        """Open a pane beside `pane` that runs `argv`, without moving the focus."""
        if not os.path.isdir(folder):  # tmux would quietly use another.
            raise HostError("no_folder", f"A pane cannot start in {folder}, which is not a folder.")
        target = ["-t", pane.place.pane]
        options = ["-d", "-P", "-F", record("new", "pane_id"), *target, "-c", literal(folder)]
        options += [word for name, value in variables.items() for word in ("-e", f"{name}={value}")]
        splits = [script(["split-window", direction, *options, *program(argv)]) for direction in ("-h", "-v")]
        is_wide = f"#{{e|>=:#{{pane_width}},{SIDE_BY_SIDE_COLUMNS}}}"
        # A new pane gets the PATH of the client, whatever `-e` says.
        host = Tmux({**self.environ, "PATH": variables["PATH"]}) if "PATH" in variables else self
        output = host._run_on(pane, ["if-shell", "-F", *target, is_wide, *splits])
        return PaneAddress(pane.place.server, records("new", output)[0][0])

    def _list_panes_and_clients(self, server: str) -> str:
        commands = (
            ["list-panes", "-a", "-F", record("pane", *_IDENTITY, *_LOCATION, *_INPUT_BLOCKERS)],
            ["list-clients", "-F", record("client", "pane_id", "client_activity")],
        )
        try:
            return call(self.environ, server, *commands)
        except GoneError:
            return ""

    def _run_on(self, pane: Pane, *commands: Command) -> str:
        """Run commands on a pane and return their output. Raises `HostError` if the pane is gone."""
        if (output := self._run_on_if(pane, {}, commands)) is None:
            message = f"Pane {pane.place.pane} at {pane.place.server} is gone, or has been replaced."
            raise HostError("pane_gone", message, "See `retinue team list`.")
        return output

    def _run_on_if(self, pane: Pane, state: Mapping[str, str], commands: Sequence[Command]) -> str | None:
        """Run commands if the pane is still the same one and is in `state`, or else return None.

        The server checks and acts in one step.
        """
        server_pid, _, started = pane.incarnation.partition(".")
        same = {"pid": server_pid, "start_time": started, "pane_id": pane.place.pane, "pane_pid": pane.pid}
        condition = all_equal({**same, "pane_dead": 0, **state})
        then = script(["display-message", "-p", record("same")], *commands)
        output = call(
            self.environ, pane.place.server, ["if-shell", "-F", "-t", pane.place.pane, condition, then]
        )
        return output if records("same", output) else None
