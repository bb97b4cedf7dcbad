"""Generates for a caller, and records the generation with its manifest."""

import os
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.runner.execution import Result
from retinue.codegen.runner.jobs import Generate
from retinue.codegen.runner.ownership import Changes
from retinue.codegen.runner.report import Report, Stamp, report
from retinue.core.errors import StorageError
from retinue.core.schema_registry import Generation, Version
from retinue.ledger import registry
from retinue.services.codegen.registry.documents import load_document, store_document
from retinue.services.codegen.registry.products import Product, StoredManifest
from retinue.services.codegen.registry.worker_pool import WorkerPool, installed_task, is_small
from retinue.services.context.app import AppContext
from retinue.services.context.telemetry import trace_generation
from retinue.system.threads import run_to_completion


async def generate(
    app: AppContext, workers: WorkerPool, task: Generate, sources: Sources, version: Version | None
) -> tuple[Product, Report]:
    name, number = (version.name, version.number) if version else (None, None)
    stamp = Stamp.now(os.urandom(16).hex(), _source(name, number), "", app.environ)
    product, cached = await workers.perform(app, task, sources)

    def record(waits: bool) -> Report:
        done = report(stamp, product.result, Changes(), cached=cached)
        levels = [issue.level for issue in done.issues]
        manifest = product.manifest_digest
        with app.ledger.change(durable=False, waits=waits):
            registry.store_content(
                app.ledger, manifest, lambda: app.secrets.hide_in_file(product.manifest_json)
            )
            generation = Generation(
                id=done.trace_id,
                span_id=done.span_id,
                deployment_id=done.deployment_id,
                region=done.region,
                workspace=app.workspace.id,
                name=name,
                version=number,
                document=version.document if version else store_document(app, sources),
                generators=task.generators,
                settings=msgspec.to_builtins(task.settings),
                start=done.start,
                end=done.end,
                cached=cached,
                files=len(done.files),
                errors=levels.count("error"),
                warnings=levels.count("warning"),
            )
            registry.add_generation(app.ledger, generation, manifest)
        trace_generation(app.environ, done)
        return done

    if cached and is_small(sources):
        with suppress(StorageError):
            return product, record(waits=False)
    return product, await run_to_completion(record, True)


def page_of_generations(
    app: AppContext, name: str | None, limit: int, before: str | None
) -> tuple[list[Generation], str | None]:
    """Return the newest generations before that one, and the next page's `before` if there is one."""
    found = registry.generations(app.reader, app.workspace.id, limit + 1, name, before)
    return found[:limit], found[limit - 1].id if len(found) > limit else None


def manifest_of(app: AppContext, generation: Generation) -> Report:
    """Return a generation's manifest as its caller received it."""
    stored = msgspec.json.decode(registry.manifest_of(app.reader, generation.id), type=StoredManifest)
    stamp = Stamp(
        trace_id=generation.id,
        span_id=generation.span_id,
        deployment_id=generation.deployment_id,
        region=generation.region,
        source=_source(generation.name, generation.version),
        output="",
        start=generation.start,
    )
    result = Result(Artifacts({}, stored.manifest), stored.confinement)
    done = report(stamp, result, Changes(), cached=generation.cached)
    return replace(done, end=generation.end, files=stored.manifest.files)


async def replay(app: AppContext, workers: WorkerPool, generation: Generation) -> tuple[Artifacts, Sources]:
    """Regenerate a generation's files, with maps.

    They are not stored: the same inputs give the same bytes.
    """
    settings = replace(msgspec.convert(generation.settings, EngineSettings), maps=True)
    sources = await run_to_completion(load_document, app, generation.document)
    product, _ = await workers.perform(app, installed_task(app, generation.generators, settings), sources)
    return product.artifacts, sources


def _source(name: str | None, version: int | None) -> str:
    return f"{name}@{version}" if name else "request"
