"""Stopping Codex's clock while a call waits at the gate.

A script that has run for 30 seconds yields to the model, which would go on without the verdict.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Pause:
    def __init__(self, send: Callable[[str], object]) -> None:
        """`send` makes a request about the thread, given its method."""
        self._send = send
        self._waiting = 0
        self._running: set[str] = set()
        """The commands that Codex waits for. It reports no result while paused, and the gate may need one."""
        self._is_paused = False

    @contextmanager
    def at_gate(self) -> Iterator[None]:
        self._waiting += 1
        self._update()
        try:
            yield
        finally:
            self._waiting -= 1
            self._update()

    def started(self, call: str) -> None:
        self._running.add(call)
        self._update()

    def ended(self, call: str | None = None) -> None:
        """Note that Codex no longer waits for this command, or for any."""
        self._running -= {call} if call else self._running
        self._update()

    def _update(self) -> None:
        if self._is_paused != (self._waiting > 0 and not self._running):
            self._is_paused = not self._is_paused
            self._send(f"thread/{'increment' if self._is_paused else 'decrement'}_elicitation")
