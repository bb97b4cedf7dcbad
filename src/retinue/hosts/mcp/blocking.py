"""Work that blocks, kept off the event loop, and the executors that it leaves behind."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from anyio import to_thread

_Value = TypeVar("_Value")


class Threads:
    def __init__(self) -> None:
        self._busy = 0

    async def run(self, work: Callable[[], _Value]) -> _Value:
        """Cancelling the request lets the work finish, so that no run is left half started."""
        self._busy += 1
        try:
            return await to_thread.run_sync(work)
        finally:
            self._busy -= 1
            self.reap()

    def reap(self) -> None:
        """Collect the executors that have ended. Not during other work, which may await its own child."""
        with suppress(ChildProcessError):
            while not self._busy and os.waitpid(-1, os.WNOHANG)[0]:
                pass
