"""The registry of schemas."""

from msgspec import Struct

from retinue.codegen.evolution.changes import Change
from retinue.core.schema_registry import Version
from retinue.core.tokens import TokenScope
from retinue.hosts.http.api.generation import Schema, sources_of
from retinue.hosts.http.api.parameters import Id, Name, Number
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.limits import SCHEMA_BODY_BYTES
from retinue.hosts.http.routing import Routes, WithStatus
from retinue.services.codegen.registry import schemas
from retinue.services.codegen.registry.documents import load_document, text_of

routes = Routes("schemas")


class NewVersion(Struct, frozen=True, forbid_unknown_fields=True):
    schema: Schema
    allow_errors: bool = False
    workspace: Id | None = None


class StoredSchema(Struct, frozen=True):
    """One version of a schema. If it came from a workspace, `files` are those that it refers to."""

    version: Version
    schema: str
    files: dict[str, str]


@routes.get("/schemas")
def list_schemas(ctx: RequestContext, workspace: Id | None = None) -> list[Version]:
    """List the registered schemas, each by its latest version."""
    return schemas.latest_versions(ctx.holder.enter(workspace))


@routes.post(
    "/schemas/{name}/versions",
    TokenScope.RUN,
    {
        201: "It is a new version.",
        200: "It equals the latest version.",
        422: "It is not valid, and not stored.",
    },
    SCHEMA_BODY_BYTES,
)
async def add_version(ctx: RequestContext, name: Name, body: NewVersion) -> WithStatus[schemas.Upload]:
    """Check a schema, and store it as the next version of that name.

    With `allow_errors`, a schema is stored even if some of its operations or models are broken.
    """
    app, workers = ctx.holder.enter(body.workspace), ctx.server.workers
    upload = await schemas.add_version(
        app, workers, name, sources_of(body.schema), allow_errors=body.allow_errors
    )
    if upload.is_new:
        return WithStatus(201, upload)
    return WithStatus(200 if upload.version else 422, upload)


@routes.get("/schemas/{name}/versions")
def list_versions(ctx: RequestContext, name: Name, workspace: Id | None = None) -> list[Version]:
    """List a schema's versions, newest first."""
    return schemas.find_versions(ctx.holder.enter(workspace), name)


@routes.get("/schemas/{name}/versions/{version}")
def get_version(
    ctx: RequestContext, name: Name, version: Number, workspace: Id | None = None
) -> StoredSchema:
    """Read one version."""
    (found,) = schemas.find_versions(ctx.holder.enter(workspace), name, version)
    sources = load_document(ctx.app, found.document)
    files = {path: text_of(content) for path, content in sources.files.items()}
    return StoredSchema(found, files.pop(sources.root), files)


@routes.get("/schemas/{name}/changes")
async def list_changes(
    ctx: RequestContext, name: Name, old: Number, new: Number, workspace: Id | None = None
) -> list[Change]:
    """List what changed between two versions, the breaking changes first."""
    app = ctx.holder.enter(workspace)
    before, after = (schemas.find_versions(app, name, number)[0] for number in (old, new))
    return await schemas.changes_between(app, ctx.server.workers, before, after)
