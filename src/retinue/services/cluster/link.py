"""A worker's connection to Temporal. It has its own thread, so that the ledger never delays a heartbeat."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from retinue.core.limits import TEMPORAL_SECONDS
from retinue.core.settings.cluster import ClusterSettings
from retinue.ledger import placement
from retinue.ledger.reader import LedgerReader
from retinue.services.cluster.client import connect, temporal_errors
from retinue.services.cluster.workflow import WORKFLOWS, Placement, RunWorkflow

_Result = TypeVar("_Result")
_BEAT_AFTER = 2 / 3
"""The part of its timeout after which a heartbeat is sent. Temporal Cloud bills each, and a late one costs
little, since the run is offered to its own host first."""


def provider_queue(provider: str) -> str:
    return f"retinue-provider-{provider}"


def host_queue(host: str) -> str:
    return f"retinue-host-{host}"


class TemporalLink:
    """Runs the Temporal workers that serve this host's task queues."""

    def __init__(
        self,
        settings: ClusterSettings,
        environ: Mapping[str, str],
        ledger: LedgerReader,
        slots: Mapping[str, int],
        perform: Callable[[str], Future[bool]],
    ) -> None:
        """Start the link's thread, which must be the only user of `ledger`.

        `slots` gives the concurrency of each task queue to serve. `perform` executes a run until it ends or
        parks.
        """
        self._settings = settings
        self._environ = environ
        self._ledger = ledger
        self._slots = slots
        self._perform = perform
        self._client: Client | None = None
        self._workers: dict[Worker, asyncio.Task[None]] = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def serve(self) -> None:
        """Start serving the task queues, unless they are being served.

        This can be retried after a failure.
        """
        if not self._workers or any(task.done() for task in self._workers.values()):
            await self._in_link_thread(self._serve())

    async def wake(self, runs: Sequence[str]) -> None:
        """Start each run's workflow, or signal it if it is running."""
        await self._in_link_thread(self._wake(runs))

    def drain(self) -> "asyncio.Future[None]":
        """Stop taking runs. The future is done once Temporal knows how the current activities ended."""
        return self._in_link_thread(self._drain())

    def _in_link_thread(self, coroutine: Coroutine[Any, Any, _Result]) -> "asyncio.Future[_Result]":
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

    async def _serve(self) -> None:
        with temporal_errors(self._settings):
            if self._workers:
                await asyncio.wait([asyncio.create_task(self._drain())], timeout=TEMPORAL_SECONDS)
            client = self._client = await connect(self._settings, self._environ, self._ledger.host)
            workflow_worker = Worker(
                client,
                task_queue=WORKFLOWS,
                workflows=[RunWorkflow],
                workflow_runner=UnsandboxedWorkflowRunner(),
                # The worker that has a workflow in its cache may be gone.
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
                activities=[self._place],
                activity_executor=ThreadPoolExecutor(1),
                no_remote_activities=True,
                max_concurrent_activities=1,
                debug_mode=True,  # Otherwise a busy interpreter is taken for a deadlock.
            )
            activity_workers = (
                Worker(
                    client,
                    task_queue=queue,
                    activities=[self._execute],
                    max_concurrent_activities=slots,
                    max_heartbeat_throttle_interval=timedelta(seconds=self._settings.heartbeat_seconds / 4),
                    graceful_shutdown_timeout=timedelta(days=1),
                )
                for queue, slots in self._slots.items()
            )
            self._workers = {
                worker: asyncio.create_task(worker.run()) for worker in (workflow_worker, *activity_workers)
            }

    async def _drain(self) -> None:
        workers, self._workers = self._workers, {}
        stopping = (worker.shutdown() for worker, task in workers.items() if not task.done())
        await asyncio.gather(*stopping, *workers.values(), return_exceptions=True)

    async def _wake(self, runs: Sequence[str]) -> None:
        async def wake(client: Client, run: str) -> None:
            start = {"id": f"retinue-{run}", "task_queue": WORKFLOWS, "start_signal": "wake"}
            await client.start_workflow(RunWorkflow.run, run, **start)  # type: ignore[call-overload]

        assert self._client, "`serve` is called first"
        with temporal_errors(self._settings):
            async with asyncio.timeout(TEMPORAL_SECONDS):
                await asyncio.gather(*(wake(self._client, run) for run in runs))

    @activity.defn(name="place")
    def _place(self, run: str) -> Placement | None:
        if not (found := placement.placement_of(self._ledger, run)):
            return None
        return Placement(
            queue=host_queue(found.host) if found.host else provider_queue(found.provider),
            first=host_queue(found.holder) if found.holder and not found.host else None,
            delay=max(0.0, found.due - time.time()),
            heartbeat_seconds=self._settings.heartbeat_seconds,
        )

    @activity.defn(name="stretch")
    async def _execute(self, run: str) -> bool:
        """Execute a run, with heartbeats. If Temporal gives up, the run goes on until its claim is lost."""
        execution = asyncio.wrap_future(self._perform(run))
        timeout = activity.info().heartbeat_timeout or timedelta(seconds=self._settings.heartbeat_seconds)
        while not (await asyncio.wait([execution], timeout=timeout.total_seconds() * _BEAT_AFTER))[0]:
            activity.heartbeat()
        return execution.result()
