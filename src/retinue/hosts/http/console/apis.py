"""The pages of generators, schemas and generations."""

from starlette.responses import RedirectResponse, Response

from retinue.core.errors import RetinueError
from retinue.core.tokens import Right
from retinue.hosts.http.api import generation as api
from retinue.hosts.http.api.parameters import Number
from retinue.hosts.http.console.pages import PREFIX, Page, link
from retinue.hosts.http.console.provenance import side_by_side
from retinue.hosts.http.context import Visit
from retinue.hosts.http.routing import Routes
from retinue.ledger import registry
from retinue.services.codegen.registry import configured, history, schemas
from retinue.services.codegen.registry.installed import InstalledGenerator
from retinue.system.threads import to_the_end

routes = Routes("console")


@routes.get(f"{PREFIX}/generators")
async def generators(visit: Visit, workspace: str | None = None, q: str = "") -> Page:
    installed, words = await api.list_generators(visit, workspace), q.casefold().split()
    found = [one for one in installed if all(word in _searchable(one) for word in words)]
    return Page("generators", {"generators": found, "q": q, "workspace": visit.site.workspace.id})


@routes.get(f"{PREFIX}/apis")
def apis(visit: Visit, workspace: str | None = None, before: str | None = None) -> Page:
    site, trouble = visit.enter(workspace), None
    try:
        own = configured.configured_apis(site)
    except RetinueError as error:
        own, trouble = {}, str(error)
    latest = {version.name: version for version in registry.latest_versions(site.reader, site.workspace.id)}
    facts = {
        "workspace": site.workspace.id,
        "apis": [(name, latest.get(name), own.get(name)) for name in sorted({*latest, *own})],
        "trouble": trouble,
        "history": api.list_generations(visit, site.workspace.id, before=before),
    }
    return Page("apis", facts)


@routes.get(f"{PREFIX}/apis/{{name}}")
async def api_page(
    visit: Visit,
    name: str,
    workspace: str | None = None,
    old: Number | None = None,
    new: Number | None = None,
    before: str | None = None,
) -> Page:
    site = visit.enter(workspace)
    versions = schemas.find_versions(site, name)
    later = schemas.find_versions(site, name, new)[0] if new else versions[0]
    earlier = schemas.find_versions(site, name, old or max(1, later.number - 1))[0]
    changes = (
        await schemas.changes_between(site, visit.house.workshop, earlier, later) if versions[1:] else []
    )
    facts = {
        "workspace": site.workspace.id,
        "name": name,
        "versions": versions,
        "old": earlier.number,
        "new": later.number,
        "changes": changes,
        "history": api.list_generations(visit, site.workspace.id, name, before=before),
    }
    return Page("api", facts)


@routes.post(f"{PREFIX}/apis/{{name}}/record", Right.RUN)
async def record(visit: Visit, name: str, workspace: str) -> Response:
    manifest = await configured.record_api(visit.enter(workspace), visit.house.workshop, name)
    return RedirectResponse(link(f"generations/{manifest.trace_id}"), 303)


@routes.get(f"{PREFIX}/generations/{{generation}}")
async def generation_page(visit: Visit, generation: str, file: str | None = None) -> Page:
    found, site = visit.generation(generation), visit.site
    manifest = await to_the_end(history.manifest_of, site, found)
    facts = {"generation": found, "issues": manifest.issues, "paths": [], "view": None, "has_drifted": False}
    if not manifest.aborted:
        artifacts, sources = await history.replay(site, visit.house.workshop, found)
        if paths := [path for path in artifacts.files if artifacts.spans.get(path)]:
            usual = max(paths[:50], key=lambda path: len({span.source for span in artifacts.spans[path]}))
            view = await to_the_end(side_by_side, artifacts, sources, file if file in paths else usual)
            facts |= {"paths": paths, "view": view}
        facts["has_drifted"] = artifacts.manifest.files != manifest.files
    return Page("generation", facts)


def _searchable(generator: InstalledGenerator) -> str:
    schemas = filter(None, (generator.options, generator.model_enrichment, generator.operation_enrichment))
    shapes = [shape for schema in schemas for shape in schema.get("$defs", {}).values()]
    settings = [name for shape in shapes for name in shape.get("properties", ())]
    return " ".join([generator.name, generator.description, generator.origin, *settings]).casefold()
