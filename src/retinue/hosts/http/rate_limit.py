"""A limit on each caller's rate of requests."""

import time

from retinue.hosts.http.errors import HttpError

_TRACKED_CALLERS = 10_000


class RateLimiter:
    """A token bucket for each caller, which holds two seconds' worth of requests."""

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second
        self._full_at: dict[str, float] = {}

    def admit(self, caller: str) -> None:
        now = time.monotonic()
        full_at = max(now, self._full_at.get(caller, now)) + self._interval
        if full_at > now + 2:
            message = f"That is more than {1 / self._interval:g} requests a second."
            raise HttpError(429, "too_many_requests", message, "Wait a moment.")
        if len(self._full_at) >= _TRACKED_CALLERS:
            self._full_at = {other: moment for other, moment in self._full_at.items() if moment > now}
        self._full_at[caller] = full_at
