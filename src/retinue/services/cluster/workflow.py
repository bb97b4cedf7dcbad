"""A run's workflow. It knows only the run's id, and asks the ledger for the rest.

Workers of any version replay it, so a change to its steps needs a new name.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError

UNSERVED_SECONDS = 3600.0
"""How long a run waits in a task queue, before the ledger is asked whether it still needs a worker."""
WORKFLOWS = "retinue"
"""The task queue that every worker serves."""
_FOREVER = timedelta(days=3650)
_PAUSE_SECONDS = 1.0


@dataclass
class Placement:
    """Where and when the workflow should have its run executed."""

    queue: str
    first: str | None
    """The task queue of the host that holds the run. It may be healthy, and have lost only Temporal."""
    delay: float
    heartbeat_seconds: float


@workflow.defn(name="retinue.run.1")
class RunWorkflow:
    """Sends one run to workers until it needs none."""

    def __init__(self) -> None:
        self._is_woken = False

    @workflow.signal
    def wake(self) -> None:
        self._is_woken = True

    @workflow.run
    async def run(self, run: str) -> None:
        """Place the run again and again, until it ends or waits for a person."""
        while not workflow.info().is_continue_as_new_suggested():
            self._is_woken = False
            placement: Placement | None = await workflow.execute_local_activity(
                "place",
                run,
                result_type=Placement | None,  # type: ignore[arg-type]
                start_to_close_timeout=timedelta(minutes=2),
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=5)),
            )
            if placement is None:
                if not self._is_woken:
                    return
            elif placement.delay > 0:
                await self._sleep(placement.delay)
            elif not await _perform(run, placement):
                await self._sleep(_PAUSE_SECONDS)
        workflow.continue_as_new(run)

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self._is_woken, timeout=seconds)


async def _perform(run: str, placement: Placement) -> bool:
    """Return whether a worker executed the run.

    The activity is never retried, since the placement may change.
    """
    tries = [(placement.first, placement.heartbeat_seconds), (placement.queue, UNSERVED_SECONDS)]
    for queue, timeout in tries:
        with suppress(ActivityError):
            if queue and await workflow.execute_activity(
                "stretch",
                run,
                task_queue=queue,
                schedule_to_start_timeout=timedelta(seconds=timeout),
                start_to_close_timeout=_FOREVER,
                heartbeat_timeout=timedelta(seconds=placement.heartbeat_seconds),
                retry_policy=RetryPolicy(maximum_attempts=1),
                # A run that has lost its worker goes before those that have not begun.
                priority=Priority(priority_key=2) if placement.first else Priority(),
            ):
                return True
    return False
