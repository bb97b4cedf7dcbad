"""Jobs for many callers: each in a fresh confined worker, a few at a time, unless its result is cached."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack, closing

from anyio import to_thread

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.settings import Settings
from retinue.codegen.runner.cache import CacheEntry
from retinue.codegen.runner.catalog import Catalog, read_files
from retinue.codegen.runner.execution import Result, execute
from retinue.codegen.runner.generation import vetted
from retinue.codegen.runner.jobs import Convert, Generate, Task
from retinue.codegen.runner.process import Worker
from retinue.codegen.runner.snapshot import snapshot
from retinue.core.errors import RetinueError, UsageError
from retinue.services.generation import task_of
from retinue.services.site import Site


class BusyError(RetinueError):
    """Too many jobs wait already."""


def installed_task(site: Site, generators: Sequence[str], settings: Settings) -> Generate:
    catalog = Catalog(str(site.workspace.root))
    for name in generators:
        if not catalog.resolve(name):
            raise UsageError("no_generator", f"There is no generator `{name}`.", catalog.suggestion(name))
    return task_of(catalog, generators, settings)


class Workshop:
    def __init__(self, workers: int, backlog: int, seconds: float) -> None:
        self._places = asyncio.Semaphore(workers)
        self._room = workers + backlog
        self._seconds = seconds

    async def perform(self, site: Site, task: Task, sources: Sources) -> tuple[Result, bool]:
        """The result, and whether it came from the cache. Cancelling it ends the worker."""
        guests, entry, result = await to_thread.run_sync(_recall, site, task, sources)
        if result:
            return result, True
        if not self._room:
            raise BusyError("busy", "Too many generations are waiting for a worker.", "Try again soon.")
        self._room -= 1
        try:
            async with self._places:
                if result := await to_thread.run_sync(entry.load):  # an equal job was ahead of it
                    return result, True
                result = await self._execute(task, sources, guests)
                if result.repeatable and not result.artifacts.manifest.aborted:
                    await to_thread.run_sync(entry.store, result)
                return result, False
        finally:
            self._room += 1

    async def _execute(self, task: Task, sources: Sources, guests: dict[str, bytes]) -> Result:
        with ExitStack() as resources:
            folder = resources.enter_context(snapshot(guests)) if guests else ""
            # It dies with the thread that starts it, so that must be this one.
            worker = resources.enter_context(closing(Worker(seconds=self._seconds, guests=folder)))
            job = asyncio.ensure_future(asyncio.to_thread(execute, worker, task, sources))
            try:
                result = await asyncio.shield(job)
            except asyncio.CancelledError:
                worker.interrupt()
                await asyncio.wait([job])
                raise
        return vetted(result) if isinstance(task, Generate) else result


def _recall(site: Site, task: Task, sources: Sources) -> tuple[dict[str, bytes], CacheEntry, Result | None]:
    uses_generators = not isinstance(task, Convert) and task.generators
    guests = read_files(Catalog(str(site.workspace.root)).files(uses_generators)) if uses_generators else {}
    entry = CacheEntry(site.folders.cache / "generated", task, sources, guests)
    if result := entry.load():
        result = vetted(result) if isinstance(task, Generate) else result
    return guests, entry, result
