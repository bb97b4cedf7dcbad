"""Generating, converting, and the history of generations."""

from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta, Struct

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.model.settings import Names, OwnTypes
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.settings import EngineSettings, Filter, Package
from retinue.codegen.limits import SCHEMA_DEPTH
from retinue.codegen.runner.jobs import Convert
from retinue.codegen.runner.maps import build_maps
from retinue.codegen.runner.output import MAPS
from retinue.codegen.runner.report import Report
from retinue.core.errors import UsageError
from retinue.core.schema_registry import Generation
from retinue.core.tokens import TokenScope
from retinue.hosts.http.api.parameters import Id, Limit, Name, Number
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.limits import PAGE_ITEMS, SCHEMA_BODY_BYTES
from retinue.hosts.http.routing import Routes, WithStatus
from retinue.services.codegen.registry import history
from retinue.services.codegen.registry.documents import document_of, load_document
from retinue.services.codegen.registry.installed import InstalledGenerator, installed_generators
from retinue.services.codegen.registry.schemas import find_versions
from retinue.services.codegen.registry.worker_pool import installed_task
from retinue.system.threads import run_to_completion

routes = Routes("generation")
Schema = Annotated[
    str | dict[str, Any],
    Meta(description="OpenAPI or Swagger as JSON or YAML text, or as an object. Or GraphQL SDL."),
]


class Registered(Struct, frozen=True, forbid_unknown_fields=True):
    """A version of a registered schema."""

    name: Name
    version: Number | None = None
    """The version's number. Default: the latest."""


class GenerationSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of a generation, as in an `[apis.NAME]` table."""

    include: tuple[Filter, ...] = ()
    skip: tuple[Filter, ...] = ()
    enrichments: dict[str, dict[str, dict[str, Any]]] = {}
    options: dict[str, dict[str, Any]] = {}
    names: Names = msgspec.field(default_factory=Names)
    types: OwnTypes = msgspec.field(default_factory=OwnTypes)
    package: Package | None = None

    def __post_init__(self) -> None:
        """Refuse values that JSON can hold, but that TOML cannot or a worker cannot be sent."""
        level: list[Any] = [*self.enrichments.values(), *self.options.values()]
        for _ in range(SCHEMA_DEPTH):
            if not level:
                return
            if any(isinstance(each, int) and not -(2**63) <= each < 2**63 for each in level):
                raise ValueError("An integer takes more than 64 bits")
            inner = (
                each.values() if isinstance(each, dict) else each
                for each in level
                if isinstance(each, dict | list)
            )
            level = [value for values in inner for value in values]
        raise ValueError(f"The settings are nested {SCHEMA_DEPTH} levels deep or more")


class Order(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A request to generate code. It has either `schema` or `registered`."""

    schema: Schema | None = None
    registered: Registered | None = None
    generators: Annotated[list[Annotated[str, Meta(max_length=200)]], Meta(min_length=1, max_length=64)]
    settings: GenerationSettings = msgspec.field(default_factory=GenerationSettings)
    maps: bool = False
    workspace: Id | None = None


class Generated(Struct, frozen=True):
    """The result of a generation. `maps` holds the files of `.retinue/maps`, by their path in it."""

    files: dict[str, str]
    manifest: Report
    maps: dict[str, Any] | None


class Conversion(Struct, frozen=True, forbid_unknown_fields=True):
    schema: Schema


class Converted(Struct, frozen=True):
    document: Any
    issues: list[Issue]


class GenerationPage(Struct, frozen=True):
    generations: list[Generation]
    next: str | None


@routes.post(
    "/artifacts",
    TokenScope.RUN,
    {
        200: "The manifest has no error.",
        422: "The manifest has errors. The files are what could be generated.",
    },
    SCHEMA_BODY_BYTES,
)
async def generate(ctx: RequestContext, body: Order) -> WithStatus[Generated]:
    """Generate code. No reference to a file or URL is followed."""
    app = ctx.holder.enter(body.workspace)
    version = None
    task = installed_task(
        app, body.generators, EngineSettings(maps=body.maps, **msgspec.structs.asdict(body.settings))
    )
    if body.schema is not None and not body.registered:
        sources = sources_of(body.schema)
    elif body.schema is None and body.registered:
        version = find_versions(app, body.registered.name, body.registered.version)[0]
        sources = await run_to_completion(load_document, app, version.document)
    else:
        raise UsageError("bad_request", "Give either `schema` or `registered`.")
    product, manifest = await history.generate(app, ctx.server.workers, task, sources, version)
    files = cast(dict[str, str], product.files_as_json)
    maps = None
    if body.maps and not manifest.aborted:
        built = await run_to_completion(build_maps, product.artifacts, set[str]())
        maps = {path.removeprefix(f"{MAPS}/"): msgspec.Raw(content) for path, content in built.items()}
    return WithStatus(422 if manifest.failed else 200, Generated(files, manifest, maps))


@routes.get("/generators")
async def list_generators(ctx: RequestContext, workspace: Id | None = None) -> list[InstalledGenerator]:
    """List the installed generators, with the JSON Schemas of their settings."""
    return await installed_generators(ctx.holder.enter(workspace), ctx.server.workers)


@routes.post(
    "/to-v3-json",
    TokenScope.RUN,
    {200: "It is converted.", 422: "The issues have errors."},
    SCHEMA_BODY_BYTES,
)
async def convert(ctx: RequestContext, body: Conversion) -> WithStatus[Converted]:
    """Convert a document to OpenAPI 3 in JSON."""
    result, _ = await ctx.server.workers.perform(ctx.app, Convert(False), sources_of(body.schema))
    document, issues = result.artifacts.files.get(""), result.artifacts.manifest.issues
    status = 422 if any(issue.level == "error" for issue in issues) else 200
    return WithStatus(status, Converted(msgspec.Raw(document) if document else None, issues))


@routes.get("/generations")
def list_generations(
    ctx: RequestContext,
    workspace: Id | None = None,
    name: Name | None = None,
    limit: Limit = PAGE_ITEMS,
    before: Id | None = None,
) -> GenerationPage:
    """List past generations, newest first: all, or those of one registered schema."""
    return GenerationPage(*history.page_of_generations(ctx.holder.enter(workspace), name, limit, before))


@routes.get("/generations/{generation}")
def get_manifest(ctx: RequestContext, generation: Id) -> Report:
    """Read a past generation's manifest, by its trace id."""
    return history.manifest_of(ctx.app, ctx.holder.generation(generation))


def sources_of(schema: Schema) -> Sources:
    """Return a request's schema as a document. An object is indented, so that it has lines to point at."""
    return document_of(
        schema.encode() if isinstance(schema, str) else msgspec.json.format(msgspec.json.encode(schema))
    )
