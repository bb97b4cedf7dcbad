"""A worker that gets its runs from Temporal, and tells Temporal of those that the ledger has queued."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from retinue.core.errors import RetinueError, StorageError
from retinue.core.limits import CHECKOUT_SECONDS, TEMPORAL_SECONDS
from retinue.core.runs.run import Run
from retinue.drivers.registry import DIRECT
from retinue.ledger import placement
from retinue.ledger.claims import Claim
from retinue.ledger.reader import LedgerReader
from retinue.services.cluster import clones
from retinue.services.cluster.ceiling import served_providers
from retinue.services.cluster.link import TemporalLink, host_queue, provider_queue
from retinue.services.context.app import AppContext
from retinue.services.runs import queue
from retinue.services.runs.interface import ClaimedRun
from retinue.services.workers.worker import Worker

REMINDER_SECONDS = 300.0
"""The time after which Temporal is told of an open run again, in case it has lost its data."""
REMINDERS_AT_ONCE = 50
"""How many runs a worker tells Temporal of at a time."""
_SLOT_SECONDS = 5.0


class ClusterWorker(Worker):
    """A worker that is one host of a cluster."""

    def __init__(
        self,
        app: AppContext,
        concurrency: int,
        on_run: Callable[[Run], None],
        tell: Callable[[str], None],
        max_cost: float | None = None,
    ) -> None:
        super().__init__(app, concurrency, on_run, tell, max_cost)
        settings, ledger = app.config.cluster, app.ledger
        loop = asyncio.get_running_loop()
        assert settings
        providers = served_providers(app, settings)
        # A multi-step run has no provider of its own, so any worker that fetches repositories may take it.
        self._providers = [*providers, DIRECT] if providers else []
        # This host's own runs need slots even while activities that Temporal gave up on still hold theirs.
        slots = dict.fromkeys(map(provider_queue, self._providers), concurrency)
        slots[host_queue(ledger.host)] = 2 * concurrency
        self._link = TemporalLink(
            settings,
            app.environ,
            LedgerReader(app.folders.state, ledger.address),
            slots,
            lambda run: asyncio.run_coroutine_threadsafe(self._execute_placed(run), loop),
        )
        self._drained: asyncio.Future[None] | None = None
        self._swept = -math.inf
        others = (
            f"and those of {', '.join(providers)}" if providers else 'only, as it has no [workspaces."URL"]'
        )
        tell(f"This is the host {ledger.host}. It takes its own runs {others}.")

    def stop(self) -> None:
        super().stop()
        self._drained = self._drained or self._link.drain()

    async def run(self, *, until_empty: bool = False) -> None:
        try:
            await super().run(until_empty=until_empty)
        finally:
            await asyncio.wait([self._drained or self._link.drain()], timeout=TEMPORAL_SECONDS)

    async def _fill(self, *, is_tick: bool) -> None:
        """Tell Temporal of queued runs. The ledger offers a run again until that has succeeded."""
        await self._link.serve()
        ledger, lease = self._app.ledger, time.time() + 2 * TEMPORAL_SECONDS
        if runs := placement.take_reminders(ledger, REMINDERS_AT_ONCE, lease):
            await self._link.wake(runs)
            placement.postpone_reminders(ledger, runs, lease, time.time() + REMINDER_SECONDS)

    async def _do_periodic_tasks(self, app: AppContext) -> None:
        await super()._do_periodic_tasks(app)
        if time.monotonic() > self._swept + CHECKOUT_SECONDS:
            self._swept = time.monotonic()
            for clone, folder in clones.unused(app):
                await asyncio.to_thread(clones.remove, app, clone, folder)

    async def _execute_placed(self, run: str) -> bool:
        """Execute a run that Temporal sent here. Return False to have it placed again.

        This may wait for a free slot, since Temporal limits each task queue's runs but not their sum.
        """
        deadline = time.monotonic() + _SLOT_SECONDS
        while run not in self._tasks and len(self._tasks) >= self._concurrency:
            if (left := deadline - time.monotonic()) <= 0:
                return False
            await asyncio.wait(self._tasks.values(), timeout=left, return_when=asyncio.FIRST_COMPLETED)
        if run not in self._tasks and self._deadline is None and not self.is_spent:
            with suppress(RetinueError):  # The main loop reports it.
                app = self._with_current_settings()
                if claim := app.ledger.claims.take_if_due(run, by_force=True):
                    self._start(app, claim)
        if task := self._tasks.get(run):
            await asyncio.wait([task])
        return bool(task)

    async def _prepare(self, app: AppContext, claim: Claim) -> ClaimedRun | Run:
        try:
            if (run := app.ledger.stored_run(claim.run)).url:
                await asyncio.to_thread(clones.check_out, app, run)
        except StorageError:
            raise
        except Exception as error:
            return queue.postpone_or_park(app, claim, error)
        return queue.prepare(app, claim)
