"""The registry: named schemas, whose versions are checked as they arrive and never change."""

import re
from datetime import UTC, datetime

from msgspec import Struct

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.evolution.changes import Change
from retinue.codegen.evolution.comparison import compare
from retinue.codegen.evolution.shapes import ApiShape
from retinue.codegen.evolution.storage import load
from retinue.codegen.runner.jobs import Generate
from retinue.core.errors import ConflictError, NotFoundError, UsageError
from retinue.core.limits import SCHEMA_VERSIONS
from retinue.core.schema_registry import Version
from retinue.ledger import registry
from retinue.services.codegen.registry.documents import load_document, store_document
from retinue.services.codegen.registry.worker_pool import WorkerPool
from retinue.services.context.app import AppContext
from retinue.system.threads import run_to_completion

NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
_SNAPSHOT_TASK = Generate((), EngineSettings(), snapshot=True)


class Upload(Struct, frozen=True):
    """The result of adding a version."""

    version: Version | None
    """The stored version, or None if the issues kept it out."""
    is_new: bool
    """Whether a version was added. It is false if the latest one already has this content."""
    issues: list[Issue]


async def add_version(
    app: AppContext, workers: WorkerPool, name: str, sources: Sources, *, allow_errors: bool
) -> Upload:
    """Validate a schema, and store it as a new version.

    `allow_errors` accepts errors that lose only some items.
    """
    if not re.fullmatch(NAME, name):
        hint = "Use up to 64 letters, digits, `.`, `_` and `-`."
        raise UsageError("bad_name", f"{name[:100]!r} cannot be a schema's name.", hint)
    shape, issues = await _read(app, workers, sources)
    if not shape or (not allow_errors and any(issue.level == "error" for issue in issues)):
        return Upload(None, False, issues)

    def store() -> Upload:
        with app.ledger.change():
            document = store_document(app, sources)
            earlier = registry.versions(app.ledger, app.workspace.id, name)
            if earlier and earlier[0].document == document:
                return Upload(earlier[0], False, issues)
            if len(earlier) >= SCHEMA_VERSIONS:
                message = f"`{name}` has {SCHEMA_VERSIONS:,} versions, which is the limit."
                raise ConflictError("too_many_versions", message, "Continue under another name.")
            version = Version(
                workspace=app.workspace.id,
                name=name,
                number=len(earlier) + 1,
                document=document,
                size=sum(map(len, sources.files.values())),
                operations=len(shape.operations),
                models=len(shape.models),
                created=datetime.now(UTC),
            )
            registry.add_version(app.ledger, version)
            return Upload(version, True, issues)

    return await run_to_completion(store)


def latest_versions(app: AppContext) -> list[Version]:
    """Return the latest version of each of the workspace's registered schemas."""
    return registry.latest_versions(app.reader, app.workspace.id)


def find_versions(app: AppContext, name: str, number: int | None = None) -> list[Version]:
    """Return a schema's versions, newest first, or only the one with `number`."""
    if found := registry.versions(app.reader, app.workspace.id, name, number):
        return found
    what = f"version {number} of `{name}`" if number else f"schema `{name}`"
    raise NotFoundError("schema_not_found", f"The registry has no {what}.")


async def changes_between(app: AppContext, workers: WorkerPool, old: Version, new: Version) -> list[Change]:
    shapes = []
    for version in (old, new):
        sources = await run_to_completion(load_document, app, version.document)
        shape, issues = await _read(app, workers, sources)
        if not shape:
            why = " ".join(issue.message for issue in issues[:1])
            raise ConflictError("unreadable_version", f"Version {version.number} cannot be read now. {why}")
        shapes.append(shape)
    return await run_to_completion(compare, shapes[0], shapes[1])


async def _read(
    app: AppContext, workers: WorkerPool, sources: Sources
) -> tuple[ApiShape | None, list[Issue]]:
    artifacts = (await workers.perform(app, _SNAPSHOT_TASK, sources))[0].artifacts
    return await run_to_completion(load, artifacts.snapshot), artifacts.manifest.issues
