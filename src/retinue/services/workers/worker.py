"""Executing queued runs, several at a time, and keeping the clock if no other worker does."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from retinue.core.errors import RetinueError, StorageError
from retinue.core.limits import CHANGE_POLL_SECONDS, DRAIN_SECONDS, TICK_SECONDS
from retinue.core.ports.drivers import Attendant
from retinue.core.runs.run import Reason, Run, Stop
from retinue.ledger.claims import CLAIM_LOST, Claim
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.runs import queue
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import ClaimedRun
from retinue.services.workers import schedules
from retinue.system.locks import Lock


class Worker:
    """Its attendant has nobody to ask, so a call that needs approval always parks."""

    def __init__(
        self, app: AppContext, concurrency: int, on_run: Callable[[Run], None], tell: Callable[[str], None]
    ) -> None:
        require_outsider(app, "start a worker")
        app.make_state_folder()
        self._app = app
        self._concurrency = concurrency
        self._on_run = on_run
        self._tell = tell
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._interrupt: asyncio.Future[Stop] = asyncio.get_running_loop().create_future()
        self._clock: Lock | None = None
        self._chores: asyncio.Task[None] | None = None
        self._deadline: float | None = None
        """Set once it drains."""

    def stop(self) -> None:
        """The first time it takes no more runs. The second, or too long after, it puts its runs back."""
        if self._deadline is None:
            self._deadline = time.monotonic() + DRAIN_SECONDS
            self._tell(f"Finishing {len(self._tasks)} runs. Signal again to put them back in the queue.")
        elif not self._interrupt.done():
            self._interrupt.set_result(Stop(Reason.INTERRUPTED, "Its worker was told to stop."))

    async def run(self, *, until_empty: bool = False) -> None:
        ledger, seen, next_tick, complaint = self._app.ledger, (0, 0), 0.0, ""
        while self._deadline is None:
            try:
                if is_tick := time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + TICK_SECONDS
                    await self._tick()
                # A worker's death changes nothing in the ledger, so the claims are looked at with each tick.
                if seen != (seen := (await ledger.wait_for_change(0, 0), len(self._tasks))) or is_tick:
                    await self._fill(is_tick=is_tick)
                if until_empty and not (self._tasks or self._chores or self._has_more()):
                    break
                complaint = ""
            except RetinueError as error:
                if until_empty and not isinstance(error, StorageError) and not self._tasks:
                    raise
                if complaint != (complaint := str(error)):
                    self._tell(f"The queue is held. {complaint}")
                await asyncio.sleep(TICK_SECONDS)
            await asyncio.sleep(CHANGE_POLL_SECONDS)
        if self._chores:
            self._chores.cancel()
            await asyncio.gather(self._chores, return_exceptions=True)
        if self._clock:
            self._clock.release()
        while self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=TICK_SECONDS)
            if self._deadline and time.monotonic() > self._deadline:
                self.stop()

    async def _fill(self, *, is_tick: bool) -> None:
        if len(self._tasks) >= self._concurrency:
            return
        app: AppContext | None = None
        for identifier in self._app.ledger.due_runs(self._concurrency + len(self._tasks), running=is_tick):
            if len(self._tasks) >= self._concurrency or self._deadline is not None:
                return
            app = app or self._with_current_settings()
            if identifier not in self._tasks and (claim := app.ledger.claims.take_if_due(identifier)):
                self._start(app, claim)
                await asyncio.sleep(0)

    def _has_more(self) -> bool:
        return bool(self._app.ledger.due_runs(1, running=True))

    def _start(self, app: AppContext, claim: Claim) -> None:
        self._tasks[claim.run] = asyncio.create_task(self._see_through(app, claim))

    async def _prepare(self, app: AppContext, claim: Claim) -> ClaimedRun | Run:
        return queue.prepare(app, claim)

    async def _see_through(self, app: AppContext, claim: Claim) -> None:
        try:
            with claim:
                work = await self._prepare(app, claim)
                self._on_run(await self._execute(app, work) if isinstance(work, ClaimedRun) else work)
        except Exception as error:
            self._tell(f"Run {claim.run}: {error}")
            # Left as it is, it would be taken again at once, and for ever.
            if not isinstance(error, StorageError) and getattr(error, "code", None) != CLAIM_LOST:
                with suppress(RetinueError):
                    if again := app.ledger.claims.take_if_due(claim.run):
                        self._on_run(queue.set_aside(app, again, error))
        finally:
            del self._tasks[claim.run]

    async def _execute(self, app: AppContext, work: ClaimedRun) -> Run:
        def retry(run: Run) -> float | None:
            return 0 if self._interrupt.done() else queue.retry_delay(app, run)

        try:
            return await execute(app, work, Attendant(), self._interrupt, retry=retry)
        finally:
            await work.driver.close()

    def _with_current_settings(self) -> AppContext:
        """Raises a fault in the user's own settings, which is no run's or schedule's to bear."""
        app = self._app.at(self._app.workspace, afresh=True)
        _ = app.secrets
        return app

    async def _tick(self) -> None:
        """The queue does not wait for chores that take long, as a fetch may."""
        app = self._with_current_settings()
        chores = self._chores = self._chores or asyncio.create_task(self._do_chores(app))
        await asyncio.sleep(0)
        if chores.done():
            self._chores = None
            chores.result()

    async def _do_chores(self, app: AppContext) -> None:
        self._clock = self._clock or Lock.acquire(self._app.folders.state / "clock.lock", 0)
        for schedule in await schedules.fire_due(app, datetime.now(UTC)) if self._clock else ():
            self._tell(f"Schedule {schedule.name}: {schedule.error or f'run {schedule.last_run}'}")
