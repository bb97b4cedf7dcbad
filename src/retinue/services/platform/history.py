"""Generating for a caller, and keeping the manifest."""

import os

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.engine.settings import Settings
from retinue.codegen.runner.execution import Result
from retinue.codegen.runner.jobs import Confinement, Generate
from retinue.codegen.runner.ownership import Changes
from retinue.codegen.runner.report import Report, Stamp, report
from retinue.core.digests import digest
from retinue.core.registry import Generation, Version
from retinue.ledger import registry
from retinue.services.platform.documents import keep_document, load_document
from retinue.services.platform.workshop import Workshop, installed_task
from retinue.services.site import Site
from retinue.services.telemetry import trace_generation


class _Kept(msgspec.Struct, frozen=True):
    """The part of a manifest that equal generations share."""

    manifest: Manifest
    confinement: Confinement | None


async def generate(
    site: Site, workshop: Workshop, task: Generate, sources: Sources, version: Version | None
) -> tuple[Artifacts, Report]:
    name, number = (version.name, version.number) if version else (None, None)
    stamp = Stamp.now(os.urandom(16).hex(), _source(name, number), "", site.environ)
    result, cached = await workshop.perform(site, task, sources)

    def record() -> Report:
        done = report(stamp, result, Changes(), cached=cached)
        kept = msgspec.json.encode(_Kept(result.artifacts.manifest, result.confinement))
        levels, manifest = [issue.level for issue in done.issues], digest(kept)
        with site.ledger.change(durable=False) as position:
            registry.keep(site.ledger, manifest, lambda: site.secrets.hide_in_file(kept))
            generation = Generation(
                id=done.trace_id,
                span_id=done.span_id,
                deployment_id=done.deployment_id,
                region=done.region,
                workspace=site.workspace.id,
                name=name,
                version=number,
                document=version.document if version else keep_document(site, sources),
                generators=task.generators,
                settings=msgspec.to_builtins(task.settings),
                start=done.start,
                end=done.end,
                cached=cached,
                files=len(done.files),
                errors=levels.count("error"),
                warnings=levels.count("warning"),
            )
            registry.add_generation(site.ledger, position, generation, manifest)
        trace_generation(site.environ, done)
        return done

    return result.artifacts, await to_thread.run_sync(record)


def manifest_of(site: Site, generation: Generation) -> Report:
    """As its caller got it."""
    kept = msgspec.json.decode(registry.manifest_of(site.reader, generation.id), type=_Kept)
    stamp = Stamp(
        trace_id=generation.id,
        span_id=generation.span_id,
        deployment_id=generation.deployment_id,
        region=generation.region,
        source=_source(generation.name, generation.version),
        output="",
        start=generation.start,
    )
    result = Result(Artifacts({}, kept.manifest), kept.confinement)
    done = report(stamp, result, Changes(), cached=generation.cached)
    return replace(done, end=generation.end, files=kept.manifest.files)


async def replay(site: Site, workshop: Workshop, generation: Generation) -> tuple[Artifacts, Sources]:
    """Its files with their maps. They are not stored, since the same inputs give the same bytes."""
    settings = replace(msgspec.convert(generation.settings, Settings), maps=True)
    sources = await to_thread.run_sync(load_document, site, generation.document)
    result, _ = await workshop.perform(site, installed_task(site, generation.generators, settings), sources)
    return result.artifacts, sources


def _source(name: str | None, version: int | None) -> str:
    return f"{name}@{version}" if name else "request"
