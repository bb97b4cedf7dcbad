"""Keeping long work on the event loop cancellable."""

from time import monotonic

from retinue.tools import limits


class Deadline:
    """A time limit whose checks also yield to the event loop now and then."""

    def __init__(self, seconds: float) -> None:
        self._yielded_at = monotonic()
        self._deadline = self._yielded_at + seconds

    async def in_time(self) -> bool:
        """Let other tasks run if they are due, and return whether there is time left."""
        now = monotonic()
        if now - self._yielded_at > limits.BUSY_SECONDS:
            import asyncio

            await asyncio.sleep(0)
            self._yielded_at = monotonic()
        return now < self._deadline
