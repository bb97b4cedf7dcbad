"""The host port, for tmux."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from retinue.core.team.panes import HostError, Pane, PaneAddress, Screen, UnsureError
from retinue.system.tmux import limits
from retinue.system.tmux.client import GoneError, SilenceError, call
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

MARKER = "@retinue_member"
RELAUNCH = "@retinue_relaunch"
_HINDRANCES = {
    "pane_in_mode": "The pane is in copy mode.",
    "pane_input_off": "The pane's input is disabled.",
    "pane_synchronized": "The pane is synchronised with others.",
}
_IDENTITY = ("pane_id", "pid", "start_time", "pane_pid", "pane_dead", MARKER)
_WHEREABOUTS = ("session_name", "window_index", "pane_index", "pane_current_path")
# They would end a paste early, or act as keys.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def pastable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


class Tmux:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ

    def identify(self, environ: Mapping[str, str]) -> PaneAddress | None:
        socket, pane = environ.get("TMUX", "").rsplit(",", 2)[0], environ.get("TMUX_PANE", "")
        return PaneAddress(socket, pane) if os.path.isabs(socket) and re.fullmatch("%[0-9]+", pane) else None

    def list(self, server: str) -> Sequence[Pane]:
        output = self._survey(server)
        recently = time.time() - limits.TYPING_SECONDS
        typed_in = {pane for pane, when in records("client", output) if int(when or 0) >= recently}
        panes: dict[str, Pane] = {}
        for row in records("pane", output):
            pane, server_pid, started, pid, dead, marker, session, window, index, folder, *flags = row
            if dead == "1" or pane in panes:
                continue
            hindrances = (why for why, flag in zip(_HINDRANCES.values(), flags, strict=True) if flag != "0")
            panes[pane] = Pane(
                place=PaneAddress(server, pane),
                incarnation=f"{server_pid}.{started}",
                pid=int(pid),
                marker=marker,
                label=f"{session}:{window}.{index}",
                folder=folder,
                hindrance=next(hindrances, ""),
                is_typed_in=pane in typed_in,
            )
        return tuple(panes.values())

    def mark(self, pane: Pane, marker: str, option: str = MARKER) -> None:
        change = ["--", option, marker] if marker else ["-u", option]
        self._act(pane, ["set-option", "-p", "-t", pane.place.pane, *change])

    def capture(self, pane: Pane, history: int = 0) -> Screen:
        target = ["-t", pane.place.pane]
        output = self._act(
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
        ready = {MARKER: pane.marker, **dict.fromkeys(_HINDRANCES, "0")}
        try:
            return self._act_if(pane, ready, typing) is not None
        except GoneError:
            return False
        except SilenceError as error:
            raise UnsureError(error.code, error.message, "Look at the pane before you send again.") from None

    def focus(self, pane: Pane) -> None:
        target = ["-t", pane.place.pane]
        self._act(pane, ["select-window", *target], ["select-pane", *target])
        with suppress(HostError):  # Nobody may be attached.
            self._act(pane, ["switch-client", *target])

    def split(
        self, pane: Pane, argv: Sequence[str], folder: str, variables: Mapping[str, str]
    ) -> PaneAddress:
        """A new pane beside it that runs `argv`. The focus stays where it is."""
        if not os.path.isdir(folder):  # tmux would quietly use another.
            raise HostError("no_folder", f"A pane cannot start in {folder}, which is not a folder.")
        target = ["-t", pane.place.pane]
        options = ["-d", "-P", "-F", record("new", "pane_id"), *target, "-c", literal(folder)]
        options += [word for name, value in variables.items() for word in ("-e", f"{name}={value}")]
        ways = [script(["split-window", way, *options, *program(argv)]) for way in ("-h", "-v")]
        is_wide = f"#{{e|>=:#{{pane_width}},{limits.SIDE_BY_SIDE_COLUMNS}}}"
        # A new pane gets the PATH of the client, whatever `-e` says.
        host = Tmux({**self.environ, "PATH": variables["PATH"]}) if "PATH" in variables else self
        output = host._act(pane, ["if-shell", "-F", *target, is_wide, *ways])
        return PaneAddress(pane.place.server, records("new", output)[0][0])

    def _survey(self, server: str) -> str:
        commands = (
            ["list-panes", "-a", "-F", record("pane", *_IDENTITY, *_WHEREABOUTS, *_HINDRANCES)],
            ["list-clients", "-F", record("client", "pane_id", "client_activity")],
        )
        try:
            return call(self.environ, server, *commands)
        except GoneError:
            return ""

    def _act(self, pane: Pane, *commands: Command) -> str:
        if (output := self._act_if(pane, {}, commands)) is None:
            message = f"Pane {pane.place.pane} at {pane.place.server} is gone, or is another by now."
            raise HostError("pane_gone", message, "See `retinue team list`.")
        return output

    def _act_if(self, pane: Pane, state: Mapping[str, str], commands: Sequence[Command]) -> str | None:
        """The server checks and acts in one step. None where the pane is another, or in another state."""
        server_pid, _, started = pane.incarnation.partition(".")
        same = {"pid": server_pid, "start_time": started, "pane_id": pane.place.pane, "pane_pid": pane.pid}
        condition = all_equal({**same, "pane_dead": 0, **state})
        then = script(["display-message", "-p", record("same")], *commands)
        output = call(
            self.environ, pane.place.server, ["if-shell", "-F", "-t", pane.place.pane, condition, then]
        )
        return output if records("same", output) else None
