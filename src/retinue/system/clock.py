"""A stopwatch for working time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from retinue.core.limits import CLOCK_GAP_SECONDS


class WorkClock:
    """A stopwatch that leaves out pauses, and time when the machine slept or the process was stopped.

    It takes a long gap between two readings for such time, so it must be read often. While it has parts, it
    pauses when they all do.
    """

    def __init__(self, whole: "WorkClock | None" = None) -> None:
        self._seconds = 0.0
        self._read_at = time.monotonic()
        self._pauses = 0
        self._whole = whole
        self._parts: list[WorkClock] = []

    def read(self) -> float:
        now = time.monotonic()
        gap, self._read_at = now - self._read_at, now
        if gap < CLOCK_GAP_SECONDS and not self._is_paused():
            self._seconds += gap
        return self._seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._settle()
        self._pauses += 1
        try:
            yield
        finally:
            self._settle()
            self._pauses -= 1

    @contextmanager
    def as_part(self) -> Iterator[None]:
        """Count among the parts of its whole, if it has one."""
        parts = self._whole._parts if self._whole else []
        self._settle()
        parts.append(self)
        try:
            yield
        finally:
            self._settle()
            parts.remove(self)

    def _is_paused(self) -> bool:
        return bool(self._pauses or (self._parts and all(part._is_paused() for part in self._parts)))

    def _settle(self) -> None:
        """Count the time so far, before a change that may start or stop this clock and those above it."""
        self.read()
        if self._whole:
            self._whole._settle()
