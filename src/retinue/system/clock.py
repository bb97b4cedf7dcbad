"""A stopwatch for working time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from retinue.core.limits import CLOCK_GAP_SECONDS


class WorkClock:
    """Read it often: a long gap between readings means that the machine slept or the process was stopped."""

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
