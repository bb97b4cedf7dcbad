"""The pages of generators, schemas and generations."""

from starlette.responses import RedirectResponse, Response

from retinue.core.errors import RetinueError
from retinue.core.tokens import TokenScope
from retinue.hosts.http.api import generation as api
from retinue.hosts.http.api.parameters import Number
from retinue.hosts.http.console.pages import PREFIX, Page, link
from retinue.hosts.http.console.provenance import side_by_side
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.routing import Routes
from retinue.services.codegen.registry import configured, history, schemas
from retinue.services.codegen.registry.installed import InstalledGenerator
from retinue.services.codegen.registry.schemas import latest_versions
from retinue.system.threads import run_to_completion

routes = Routes("console")


@routes.get(f"{PREFIX}/generators")
async def generators(ctx: RequestContext, workspace: str | None = None, q: str = "") -> Page:
    installed = await api.list_generators(ctx, workspace)
    words = q.casefold().split()
    found = [one for one in installed if all(word in _searchable(one) for word in words)]
    return Page("generators", {"generators": found, "q": q, "workspace": ctx.app.workspace.id})


@routes.get(f"{PREFIX}/apis")
def apis(ctx: RequestContext, workspace: str | None = None, before: str | None = None) -> Page:
    app = ctx.holder.enter(workspace)
    problem = None
    try:
        configured_apis = configured.configured_apis(app)
    except RetinueError as error:
        configured_apis, problem = {}, str(error)
    latest = {version.name: version for version in latest_versions(app)}
    context = {
        "workspace": app.workspace.id,
        "apis": [
            (name, latest.get(name), configured_apis.get(name))
            for name in sorted({*latest, *configured_apis})
        ],
        "problem": problem,
        "history": api.list_generations(ctx, app.workspace.id, before=before),
    }
    return Page("apis", context)


@routes.get(f"{PREFIX}/apis/{{name}}")
async def api_page(
    ctx: RequestContext,
    name: str,
    workspace: str | None = None,
    old: Number | None = None,
    new: Number | None = None,
    before: str | None = None,
) -> Page:
    app = ctx.holder.enter(workspace)
    versions = schemas.find_versions(app, name)
    later = schemas.find_versions(app, name, new)[0] if new else versions[0]
    earlier = schemas.find_versions(app, name, old or max(1, later.number - 1))[0]
    changes = await schemas.changes_between(app, ctx.server.workers, earlier, later) if versions[1:] else []
    context = {
        "workspace": app.workspace.id,
        "name": name,
        "versions": versions,
        "old": earlier.number,
        "new": later.number,
        "changes": changes,
        "history": api.list_generations(ctx, app.workspace.id, name, before=before),
    }
    return Page("api", context)


@routes.post(f"{PREFIX}/apis/{{name}}/record", TokenScope.RUN)
async def record(ctx: RequestContext, name: str, workspace: str) -> Response:
    manifest = await configured.record_api(ctx.holder.enter(workspace), ctx.server.workers, name)
    return RedirectResponse(link(f"generations/{manifest.trace_id}"), 303)


@routes.get(f"{PREFIX}/generations/{{generation}}")
async def generation_page(ctx: RequestContext, generation: str, file: str | None = None) -> Page:
    found, app = ctx.holder.generation(generation), ctx.app
    manifest = await run_to_completion(history.manifest_of, app, found)
    context = {
        "generation": found,
        "issues": manifest.issues,
        "paths": [],
        "view": None,
        "has_drifted": False,
    }
    if not manifest.aborted:
        artifacts, sources = await history.replay(app, ctx.server.workers, found)
        if paths := [path for path in artifacts.files if artifacts.spans.get(path)]:
            default = max(paths[:50], key=lambda path: len({span.source for span in artifacts.spans[path]}))
            view = await run_to_completion(
                side_by_side, artifacts, sources, file if file in paths else default
            )
            context |= {"paths": paths, "view": view}
        context["has_drifted"] = artifacts.manifest.files != manifest.files
    return Page("generation", context)


def _searchable(generator: InstalledGenerator) -> str:
    schemas = filter(None, (generator.options, generator.model_enrichment, generator.operation_enrichment))
    shapes = [shape for schema in schemas for shape in schema.get("$defs", {}).values()]
    settings = [name for shape in shapes for name in shape.get("properties", ())]
    return " ".join([generator.name, generator.description, generator.origin, *settings]).casefold()
