"""A worker's side of Temporal. It has its own thread, so that no wait for the ledger costs a heartbeat."""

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

from retinue.core.settings.cluster import ClusterSettings
from retinue.ledger import placement
from retinue.ledger.reader import LedgerReader
from retinue.services.cluster.client import connect, explained
from retinue.services.cluster.limits import TEMPORAL_SECONDS
from retinue.services.cluster.workflow import WORKFLOWS, Placement, RunWorkflow

_Result = TypeVar("_Result")


def provider_queue(provider: str) -> str:
    return f"retinue-provider-{provider}"


def host_queue(host: str) -> str:
    return f"retinue-host-{host}"


class TemporalLink:
    def __init__(
        self,
        settings: ClusterSettings,
        environ: Mapping[str, str],
        ledger: LedgerReader,
        slots: Mapping[str, int],
        perform: Callable[[str], Future[bool]],
    ) -> None:
        """It alone uses `ledger`. `slots` has the task queues to serve, and `perform` starts a stretch."""
        self._settings, self._environ, self._ledger = settings, environ, ledger
        self._slots, self._perform = slots, perform
        self._client: Client | None = None
        self._workers: dict[Worker, asyncio.Task[None]] = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def serve(self) -> None:
        """Unless it does already. It can be tried again."""
        if not self._workers or any(task.done() for task in self._workers.values()):
            await self._there(self._serve())

    async def wake(self, runs: Sequence[str]) -> None:
        await self._there(self._wake(runs))

    def drain(self) -> "asyncio.Future[None]":
        """It takes nothing more, and is done once Temporal has heard how its stretches ended."""
        return self._there(self._drain())

    def _there(self, work: Coroutine[Any, Any, _Result]) -> "asyncio.Future[_Result]":
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _serve(self) -> None:
        with explained(self._settings):
            if self._workers:
                await asyncio.wait([asyncio.create_task(self._drain())], timeout=TEMPORAL_SECONDS)
            client = self._client = await connect(self._settings, self._environ, self._ledger.host)
            guide = Worker(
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
                debug_mode=True,  # or a busy interpreter would pass for a deadlock
            )
            performers = (
                Worker(
                    client,
                    task_queue=queue,
                    activities=[self._stretch],
                    max_concurrent_activities=slots,
                    max_heartbeat_throttle_interval=timedelta(seconds=self._settings.heartbeat_seconds / 4),
                    graceful_shutdown_timeout=timedelta(days=1),
                )
                for queue, slots in self._slots.items()
            )
            self._workers = {worker: asyncio.create_task(worker.run()) for worker in (guide, *performers)}

    async def _drain(self) -> None:
        workers, self._workers = self._workers, {}
        stopping = (worker.shutdown() for worker, task in workers.items() if not task.done())
        await asyncio.gather(*stopping, *workers.values(), return_exceptions=True)

    async def _wake(self, runs: Sequence[str]) -> None:
        async def wake(client: Client, run: str) -> None:
            start = {"id": f"retinue-{run}", "task_queue": WORKFLOWS, "start_signal": "wake"}
            await client.start_workflow(RunWorkflow.run, run, **start)  # type: ignore[call-overload]

        assert self._client, "it serves first"
        with explained(self._settings):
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
    async def _stretch(self, run: str) -> bool:
        """If Temporal gives up on it, the run goes on all the same. Only the ledger's epoch can stop that."""
        stretch = asyncio.wrap_future(self._perform(run))
        patience = activity.info().heartbeat_timeout or timedelta(seconds=self._settings.heartbeat_seconds)
        while not (await asyncio.wait([stretch], timeout=patience.total_seconds() / 5))[0]:
            activity.heartbeat()
        return stretch.result()
