"""A stopwatch for working time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from retinue.core.limits import CLOCK_GAP_SECONDS


class WorkClock:
    """A stopwatch that leaves out pauses, and time when the machine slept or the process was stopped.

    It takes a long gap between two readings for such time, so it must be read often.
    """

    def __init__(self) -> None:
        self._seconds = 0.0
        self._read_at = time.monotonic()
        self._pauses = 0

    def read(self) -> float:
        now = time.monotonic()
        gap, self._read_at = now - self._read_at, now
        if not self._pauses and gap < CLOCK_GAP_SECONDS:
            self._seconds += gap
        return self._seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.read()
        self._pauses += 1
        try:
            yield
        finally:
            self.read()
            self._pauses -= 1
