"""Pastes a message into a pane. The screen can forbid a paste, but never proves a delivery."""

import time
from collections.abc import Callable

from retinue.core.team.adapter import InputBox, PaneAdapter
from retinue.core.team.members import TeamMember
from retinue.core.team.panes import Pane, PaneHost
from retinue.drivers.pane import limits
from retinue.drivers.pane.adapters import PANE_PROVIDERS, built_in_adapter
from retinue.drivers.pane.messages import squashed
from retinue.system.process_info import command_lines, status_of

_POLL_SECONDS = 0.03


def foreground_provider(member: TeamMember) -> str | None:
    """Return the provider whose program gets the pane's keys, or None for anything else, such as a shell."""
    assert member.seat
    status = status_of(member.seat.process.pid)
    if status is None or status.is_stopped or status.foreground <= 0:
        return None
    if not member.seat.is_adopted:
        return member.provider if status.group == status.foreground else None
    lines = [line for line in command_lines(status.foreground) if line]
    return next((name for name in PANE_PROVIDERS if any(map(built_in_adapter(name).is_program, lines))), None)


class PaneWriter:
    def __init__(self, host: PaneHost, pane: Pane, adapter: PaneAdapter) -> None:
        self._host = host
        self._pane = pane
        self._adapter = adapter

    def veto(self, *, check_busy: bool) -> str | None:
        """Return why nothing may be pasted now, or None."""
        if self._pane.hindrance:
            return self._pane.hindrance
        if self._pane.is_typed_in:
            return "Somebody is typing in its pane."
        if (box := self._box()) is None:
            return "Its pane shows a dialog, or something else than the input box."
        if box.text.strip() or box.is_folded:
            return "Its input box holds a draft."
        if check_busy and box.is_busy:
            return "It seems to be working, and no hook says when it stops."
        return None

    def paste(self, message: str) -> bool:
        return self._host.input(self._pane, message)

    def shows(self, message: str) -> bool:
        """Return whether, after the adapter's pause, the input box holds the message and nothing else."""
        # A busy program reads the paste late, and takes an Enter that follows closely for a part of it.
        if not _wait_until(lambda: self._holds(message)):
            return False
        time.sleep(self._adapter.PAUSE_SECONDS)
        return _wait_until(lambda: self._holds(message))

    def enter(self) -> bool:
        return self._host.input(self._pane, None)

    def wait_until_cleared(self, message: str) -> bool:
        """Return whether the message leaves the input box in time."""
        return _wait_until(lambda: not self._holds(message))

    def _holds(self, message: str) -> bool:
        """Return whether the input box holds the message. It shows only the end of a long one."""
        if (box := self._box()) is None:
            return False
        shown = squashed(box.text)
        return box.is_folded or bool(shown and squashed(message).endswith(shown))

    def _box(self) -> InputBox | None:
        return self._adapter.input_box(self._host.capture(self._pane))


def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + limits.ECHO_SECONDS
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
