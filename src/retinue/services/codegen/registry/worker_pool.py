"""Runs jobs for many callers, a few at a time. Each gets a fresh confined worker unless it is cached."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.runner.cache import CacheEntry
from retinue.codegen.runner.catalog import GeneratorCatalog, read_files
from retinue.codegen.runner.execution import Result, execute
from retinue.codegen.runner.generation import with_safe_paths
from retinue.codegen.runner.jobs import Convert, Generate, Task
from retinue.codegen.runner.plugin_folder import plugin_folder
from retinue.codegen.runner.process import WorkerProcess
from retinue.core.errors import RetinueError, UsageError
from retinue.services.codegen.generation import task_of
from retinue.services.codegen.registry.products import Product, RecentProducts
from retinue.services.context.app import AppContext
from retinue.system.threads import run_to_completion

_SMALL_BYTES = 256 * 1024


class BusyError(RetinueError):
    """Too many jobs are waiting already."""


def is_small(sources: Sources) -> bool:
    """Return whether a document is so small that a thread would cost more than its bookkeeping."""
    return sum(map(len, sources.files.values())) < _SMALL_BYTES


def installed_task(app: AppContext, generators: Sequence[str], settings: EngineSettings) -> Generate:
    catalog = GeneratorCatalog(str(app.workspace.root))
    for name in generators:
        if not catalog.resolve(name):
            raise UsageError(
                "unknown_generator", f"There is no generator `{name}`.", catalog.suggestion(name)
            )
    return task_of(catalog, generators, settings)


class WorkerPool:
    def __init__(self, *, workers: int, backlog: int, seconds: float, memory: int) -> None:
        self._slots = asyncio.Semaphore(workers)
        self._capacity = workers + backlog
        self._seconds = seconds
        self._recent = RecentProducts(memory)

    async def perform(self, app: AppContext, task: Task, sources: Sources) -> tuple[Product, bool]:
        """Return a job's result, and whether it came from the cache. Cancelling ends the worker."""
        identify = partial(_identify, app, task, sources)
        plugins, entry = identify() if is_small(sources) else await run_to_completion(identify)
        if product := await self._cached(task, entry):
            return product, True
        if not self._capacity:
            raise BusyError("busy", "Too many generations are waiting for a worker.", "Try again soon.")
        self._capacity -= 1
        try:
            async with self._slots:
                if product := await self._cached(task, entry):  # An identical job may have run first.
                    return product, True
                result = await self._execute(task, sources, plugins)
                if result.repeatable and not result.artifacts.manifest.aborted:
                    await run_to_completion(entry.store, result)
                return _product(task, result), False
        finally:
            self._capacity += 1

    async def _cached(self, task: Task, entry: CacheEntry) -> Product | None:
        if product := self._recent.get(entry.path.name):
            return product
        if not (result := await run_to_completion(entry.load)):
            return None
        product = _product(task, result)
        self._recent.add(entry.path.name, product)
        return product

    async def _execute(self, task: Task, sources: Sources, plugins: dict[str, bytes]) -> Result:
        with ExitStack() as resources:
            folder = resources.enter_context(plugin_folder(plugins)) if plugins else ""
            # The worker dies with the thread that starts it, so this thread must start it.
            worker = resources.enter_context(closing(WorkerProcess(seconds=self._seconds, plugins=folder)))
            job = asyncio.create_task(run_to_completion(execute, worker, task, sources))
            try:
                return await asyncio.shield(job)
            finally:
                worker.interrupt()
                await asyncio.wait([job])


def _identify(app: AppContext, task: Task, sources: Sources) -> tuple[dict[str, bytes], CacheEntry]:
    generators = () if isinstance(task, Convert) else task.generators
    plugins = read_files(GeneratorCatalog(str(app.workspace.root)).files(generators)) if generators else {}
    return plugins, CacheEntry(app.folders.cache / "generated", task, sources, plugins)


def _product(task: Task, result: Result) -> Product:
    return Product(with_safe_paths(result) if isinstance(task, Generate) else result)
