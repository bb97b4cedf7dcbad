"""One generation from end to end: gather, read the cache or run the worker, format, and write."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts
from retinue.codegen.runner.execution import Result, collect, submit
from retinue.codegen.runner.gather import FetchScope, gather
from retinue.codegen.runner.inputs import Inputs
from retinue.codegen.runner.jobs import Generate
from retinue.codegen.runner.output import MANIFEST, MAPS, Staging, locked, staged
from retinue.codegen.runner.outputs import Outputs, compared, split
from retinue.codegen.runner.ownership import SNAPSHOT, Changes, is_safe
from retinue.codegen.runner.places import public_name
from retinue.codegen.runner.prefork import fresh_worker, has_preforked_worker
from retinue.codegen.runner.process import WorkerProcess
from retinue.codegen.runner.report import Report, Stamp, report
from retinue.core.errors import ConflictError, NotFoundError, RetinueError

_EARLY_START_BYTES = 1024 * 1024


class Target(Struct, frozen=True):
    """A source, the task to run on it, and the output folder."""

    source: str
    task: Generate
    output: str
    scope: FetchScope | None = None
    plugins: Mapping[str, bytes] = {}
    """The source of the plugins, which are the generators that are not Retinue's, by path."""
    trusted: bool = False
    """Whether the plugins may run where the kernel does not confine them."""
    inputs: Inputs = Inputs()
    prefixes: tuple[str, ...] = ()
    """The paths from the output to the other folders that may be written to, each ending in a slash."""


class Runner(Struct, frozen=True, kw_only=True):
    """Runs generations with the same options. They share a trace id."""

    trace_id: str
    environ: Mapping[str, str]
    cache: Path | None = None
    formatters: Mapping[str, Sequence[str]] = {}
    workspace: Path = Path()
    check: bool = False
    force: bool = False
    on_worker: Callable[[WorkerProcess], None] | None = None
    """A callback for each worker before it gets its job."""
    on_report: Callable[[Report], None] = lambda _: None

    def run(self, target: Target) -> Report:
        stamp = Stamp.now(self.trace_id, public_name(target.source), target.output, self.environ)
        with ExitStack() as workers:
            return self.deliver(target, stamp, *self.attempt(target, workers))

    def deliver(
        self, target: Target, stamp: Stamp, result: Result, cached: bool, expected: Changes | None = None
    ) -> Report:
        """Format and write a result, as the second half of `run`.

        If `expected` is given, make exactly those changes or none.
        """
        done = self._deliver(target, stamp, result, cached, expected)
        self.on_report(done)
        return done

    def _deliver(
        self, target: Target, stamp: Stamp, result: Result, cached: bool, expected: Changes | None
    ) -> Report:
        result, reformatted = self._format(with_safe_paths(result, target.prefixes), target.prefixes)
        if self.check and result.artifacts.manifest.aborted:
            return report(stamp, result, Changes(), cached=cached)
        if self.check:
            with self.compare(target, result.artifacts) as outputs:
                return report(stamp, result, outputs.changes, cached=cached, ejected=outputs.ejected)
        try:
            return self._write(target, stamp, result, reformatted, cached, expected)
        except OSError as error:
            message = f"Cannot write to {stamp.output}: {error.strerror}. It is left as it was."
            result = Result.failure(message, result.confinement)
        with suppress(OSError):
            return self._write(target, stamp, result, set(), cached, None)
        return report(stamp, result, Changes(), cached=cached)

    def compare(self, target: Target, artifacts: Artifacts) -> AbstractContextManager[Outputs]:
        """Lock the target's folders, and compare them with the artifacts."""
        workspace = target.scope.folder if target.scope else str(self.workspace)
        return compared(target.output, target.prefixes, artifacts, workspace)

    def produce(self, target: Target) -> Result:
        """Return the generated files without writing anything, and therefore without a snapshot."""
        target = replace(target, task=replace(target.task, snapshot=False))
        with ExitStack() as workers:
            return self.attempt(target, workers)[0]

    def attempt(self, target: Target, workers: ExitStack) -> tuple[Result, bool]:
        """Return the result and whether it came from the cache, as the first half of `run`."""
        try:
            return self._produce(target, workers)
        except NotFoundError:
            raise
        except RetinueError as error:
            return Result.failure(str(error)), False

    def _produce(self, target: Target, workers: ExitStack) -> tuple[Result, bool]:
        early_worker: WorkerProcess | None = None

        def start(sources: Sources) -> WorkerProcess:
            plugins = ""
            if target.plugins:
                from retinue.codegen.runner.plugin_folder import plugin_folder

                plugins = workers.enter_context(plugin_folder(target.plugins))
            worker = workers.enter_context(closing(fresh_worker(target.task.generators, plugins)))
            if self.on_worker:
                self.on_worker(worker)
            submit(worker, target.task, sources, trusted=target.trusted)
            return worker

        def start_early(root: Sources) -> None:
            """Start the worker before the search for references, since a large root seldom has any."""
            nonlocal early_worker
            if has_preforked_worker() and len(root.files[root.root]) > _EARLY_START_BYTES:
                early_worker = start(root)

        sources = gather(target.source, target.scope, start_early, target.inputs)
        entry = None
        if early_worker and (len(sources.files) > 1 or sources.failures):
            early_worker.close()
            early_worker = None
        if self.cache:
            from retinue.codegen.runner.cache import CacheEntry

            entry = CacheEntry(self.cache, target.task, sources, target.plugins)
            if result := entry.load():
                return result, True
        result = collect(early_worker or start(sources))
        if entry and result.repeatable and not result.artifacts.manifest.aborted:
            entry.store(result)
        return result, False

    def _format(self, result: Result, prefixes: Sequence[str]) -> tuple[Result, set[str]]:
        plain = result.artifacts.files
        if not any(path.endswith(extension) for extension in self.formatters for path in plain):
            return result, set()
        from retinue.codegen.runner.formatting import formatted

        try:
            files = {
                prefix + path: content
                for prefix, group in split(plain, prefixes).items()
                for path, content in formatted(group, self.formatters, self.workspace, self.environ).items()
            }
        except RetinueError as error:
            return Result.failure(str(error), result.confinement), set()
        reformatted = {path for path in files if files[path] != plain[path]}
        return replace(result, artifacts=replace(result.artifacts, files=files)), reformatted

    def _write(
        self,
        target: Target,
        stamp: Stamp,
        result: Result,
        reformatted: set[str],
        cached: bool,
        expected: Changes | None,
    ) -> Report:
        artifacts, root = result.artifacts, target.output
        os.makedirs(root, exist_ok=True)
        if artifacts.manifest.aborted:
            record = report(stamp, result, Changes(), cached=cached)
            with locked(root), staged([root]) as (staging,):
                staging.add(MANIFEST, json.encode(record))
            return record
        with self.compare(target, artifacts) as outputs:
            outputs.refuse_conflicts(force=self.force)
            if expected not in (None, outputs.changes):
                raise ConflictError("output_busy", f"{root} has changed meanwhile.", "Try again.")
            with staged([folder.root for folder in outputs.folders.values()]) as in_order:
                stagings = dict(zip(outputs.folders, in_order, strict=True))
                for prefix, folder in outputs.folders.items():
                    stagings[prefix].add_code(folder, outputs.record(prefix))
                if artifacts.snapshot:
                    stagings[""].update(SNAPSHOT, artifacts.snapshot)
                if target.task.settings.maps:
                    _stage_maps(stagings, artifacts, reformatted, target.prefixes)
                record = report(stamp, result, outputs.changes, cached=cached, ejected=outputs.ejected)
                stagings[""].add(MANIFEST, json.encode(record))
        return record


def _stage_maps(
    stagings: Mapping[str, Staging], artifacts: Artifacts, reformatted: set[str], prefixes: Sequence[str]
) -> None:
    from retinue.codegen.runner.maps import build_maps

    for prefix, group in split(artifacts.files, prefixes).items():
        part = replace(artifacts, files={prefix + path: content for path, content in group.items()})
        for path, content in build_maps(part, reformatted, prefix).items():
            stagings[prefix].add(path, content, MAPS)


def with_safe_paths(result: Result, prefixes: Sequence[str] = ()) -> Result:
    """Return the result, or a failure if a path leaves the output's folders. The worker is not trusted."""
    for group in split(result.artifacts.files, prefixes).values():
        for path in group:
            if not is_safe(path):
                message = f"A generator asked for the path {path!r}, which is not a place for generated code."
                return Result.failure(message, result.confinement)
    return result
