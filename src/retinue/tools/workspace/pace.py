"""Long work on the event loop that stays cancellable."""

from time import monotonic

from retinue.tools import limits


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._rested = monotonic()
        self._deadline = self._rested + seconds

    async def in_time(self) -> bool:
        """Let other tasks run if they are due, and say whether there is time left."""
        if (now := monotonic()) - self._rested > limits.BUSY_SECONDS:
            import asyncio

            await asyncio.sleep(0)
            self._rested = monotonic()
        return now < self._deadline
