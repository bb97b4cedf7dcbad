"""Executing queued runs, several at a time, and firing schedules if no other worker on the host does."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from retinue.core.errors import RetinueError, StorageError
from retinue.core.limits import CHANGE_POLL_SECONDS, DRAIN_SECONDS, TICK_SECONDS
from retinue.core.ports.drivers import WorkerAttendant
from retinue.core.runs.budget import Pool, UserBudget
from retinue.core.runs.holds import HoldKind
from retinue.core.runs.run import Reason, Run, State, Stop
from retinue.ledger import holds
from retinue.ledger.claims import CLAIM_LOST, Claim
from retinue.services.context import caps
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.runs import queue
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import ClaimedRun
from retinue.services.workers import schedules
from retinue.system.locks import Lock


class Worker:
    """Executes queued runs. There is no person to ask, so a call that needs approval always parks its run."""

    def __init__(
        self,
        app: AppContext,
        concurrency: int,
        on_run: Callable[[Run], None],
        tell: Callable[[str], None],
        max_cost: float | None = None,
    ) -> None:
        """`on_run` gets each run that the worker is done with, and `tell` gets messages for the user."""
        require_outside_run(app, "start a worker")
        app.make_state_folder()
        self._app = app
        self._concurrency = concurrency
        self._on_run = on_run
        self._tell = tell
        self._pool = Pool(max_cost) if max_cost else None
        self._providers: Sequence[str] = ()
        """The providers whose runs it takes although they are pinned to no host."""
        self._known_budget: UserBudget | None = None
        """The settings when sleeping runs were last woken for them."""
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._interrupt: asyncio.Future[Stop] = asyncio.get_running_loop().create_future()
        self._scheduler_lock: Lock | None = None
        self._periodic_tasks: asyncio.Task[None] | None = None
        self._deadline: float | None = None
        """When the remaining runs are put back in the queue. It is set once the worker is told to stop."""

    def stop(self) -> None:
        """Stop taking runs. A second call, or the end of `DRAIN_SECONDS`, puts the running ones back."""
        if self._deadline is None:
            self._deadline = time.monotonic() + DRAIN_SECONDS
            self._tell(f"Finishing {len(self._tasks)} runs. Signal again to put them back in the queue.")
        elif not self._interrupt.done():
            self._interrupt.set_result(Stop(Reason.INTERRUPTED, "Its worker was told to stop."))

    async def run(self, *, until_empty: bool = False) -> None:
        """Take and execute runs until the worker is stopped or has spent its cap.

        With `until_empty`, it also ends once the queue has nothing left that can go on without a person.
        """
        ledger = self._app.ledger
        seen = (0, 0)
        next_tick = 0.0
        last_error = ""
        while self._deadline is None and not self.is_spent:
            try:
                is_tick = time.monotonic() >= next_tick
                if is_tick:
                    next_tick = time.monotonic() + TICK_SECONDS
                    await self._tick()
                current = (await ledger.wait_for_change(0, 0), len(self._tasks))
                # A worker's death changes nothing in the ledger, so the claims are checked on every tick.
                if current != seen or is_tick:
                    seen = current
                    await self._fill(is_tick=is_tick)
                if until_empty and not (self._tasks or self._periodic_tasks or self._has_more()):
                    break
                last_error = ""
            except RetinueError as error:
                if until_empty and not isinstance(error, StorageError) and not self._tasks:
                    raise
                if str(error) != last_error:
                    last_error = str(error)
                    self._tell(f"The queue is held. {last_error}")
                await asyncio.sleep(TICK_SECONDS)
            await asyncio.sleep(CHANGE_POLL_SECONDS)
        if self._periodic_tasks:
            self._periodic_tasks.cancel()
            await asyncio.gather(self._periodic_tasks, return_exceptions=True)
        if self._scheduler_lock:
            self._scheduler_lock.release()
        while self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=TICK_SECONDS)
            if self._deadline and time.monotonic() > self._deadline:
                self.stop()

    @property
    def is_spent(self) -> bool:
        with suppress(StorageError):  # The main loop reports it.
            return bool(self._pool and caps.left_in(self._app.ledger, self._pool) <= 0)
        return False

    @property
    def leaves_runs(self) -> bool:
        """Whether runs that this worker could take are still in the queue, or wait for a person."""
        states = (State.QUEUED, State.WAITING)
        return any(holds.of_queue(self._app.ledger, state, self._providers) for state in states)

    async def _fill(self, *, is_tick: bool) -> None:
        """Start due runs until every slot is taken."""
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
        ledger = self._app.ledger
        return bool(ledger.due_runs(1, running=True, movable=self._providers)) or any(
            not (hold and hold.needs_person) for hold in holds.of_queue(ledger, State.QUEUED, self._providers)
        )

    def _start(self, app: AppContext, claim: Claim) -> None:
        self._tasks[claim.run] = asyncio.create_task(self._run_claimed(app, claim))

    async def _prepare(self, app: AppContext, claim: Claim) -> ClaimedRun | Run:
        return queue.prepare(app, claim)

    async def _run_claimed(self, app: AppContext, claim: Claim) -> None:
        try:
            with claim:
                prepared = await self._prepare(app, claim)
                if isinstance(prepared, ClaimedRun):
                    self._on_run(await self._execute(app, prepared))
                else:
                    self._on_run(prepared)
        except Exception as error:
            self._tell(f"Run {claim.run}: {error}")
            # Unless it is postponed or parked, the run would be taken again at once, endlessly.
            if not isinstance(error, StorageError) and getattr(error, "code", None) != CLAIM_LOST:
                with suppress(RetinueError):
                    if again := app.ledger.claims.take_if_due(claim.run):
                        self._on_run(queue.postpone_or_park(app, again, error))
        finally:
            del self._tasks[claim.run]

    async def _execute(self, app: AppContext, claimed: ClaimedRun) -> Run:
        def retry(run: Run) -> float | None:
            return 0 if self._interrupt.done() else queue.retry_delay(app, run)

        try:
            return await execute(app, claimed, WorkerAttendant(pool=self._pool), self._interrupt, retry=retry)
        finally:
            await claimed.driver.close()

    def _with_current_settings(self) -> AppContext:
        """Reload the user's settings.

        An error in them is raised here, so that it fails no run or schedule.
        """
        app = self._app.at(self._app.workspace, afresh=True)
        _ = app.secrets
        return app

    async def _tick(self) -> None:
        """Start the periodic tasks unless they are still running. The queue never waits for a slow one."""
        app = self._with_current_settings()
        self._wake_runs(app)
        task = self._periodic_tasks or asyncio.create_task(self._do_periodic_tasks(app))
        self._periodic_tasks = task
        await asyncio.sleep(0)
        if task.done():
            self._periodic_tasks = None
            task.result()

    def _wake_runs(self, app: AppContext) -> None:
        """Wake the runs whose hold may have ended with this worker's start, or with a new daily cap."""
        if self._known_budget is None:
            holds.wake_for_new_worker(app.ledger)
        if self._known_budget != app.config.budget:
            with app.ledger.change():
                holds.wake(app.ledger, HoldKind.DAILY_COST)
            self._known_budget = app.config.budget

    async def _do_periodic_tasks(self, app: AppContext) -> None:
        self._scheduler_lock = self._scheduler_lock or Lock.acquire(self._app.folders.state / "clock.lock", 0)
        if not self._scheduler_lock:
            return
        for schedule in await schedules.fire_due(app, datetime.now(UTC)):
            self._tell(f"Schedule {schedule.name}: {schedule.error or f'run {schedule.last_run}'}")
