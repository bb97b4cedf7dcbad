"""A workspace's own `[apis.*]`, brought into the registry."""

from retinue.codegen.runner.catalog import Catalog
from retinue.codegen.runner.gather import Reach, gather
from retinue.codegen.runner.report import Report
from retinue.config.repository import Api, load_apis
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import NotFoundError, UsageError
from retinue.services.codegen.generation import confined_target
from retinue.services.codegen.registry import history, schemas
from retinue.services.codegen.registry.worker_pool import Workshop
from retinue.services.context.app import Site
from retinue.system.threads import to_the_end


def configured_apis(site: Site) -> dict[str, Api]:
    root = site.workspace.root
    return load_apis(site.workspace, Catalog(str(root))) if (root / SETTINGS_FILE).exists() else {}


async def record_api(site: Site, workshop: Workshop, name: str) -> Report:
    """Store its schema as it is now, and generate from that. Nothing is fetched, and no file is written."""
    if not (api := configured_apis(site).get(name)):
        raise NotFoundError("api_not_found", f"{SETTINGS_FILE} has no [apis.{name}].")
    root = str(site.workspace.root)
    target = confined_target(Catalog(root), api, Reach(root, lambda: False), maps=False)
    if "://" in api.source:
        raise UsageError("unsupported", "The server fetches nothing.", "Upload that schema instead.")
    sources = await to_the_end(gather, target.source, target.reach)
    upload = await schemas.add_version(site, workshop, name, sources, allow_errors=True)
    if not upload.version:
        why = " ".join(issue.message for issue in upload.issues if issue.level == "error")
        raise UsageError("bad_schema", f"{api.source} cannot be read. {why}")
    return (await history.generate(site, workshop, target.task, sources, upload.version))[1]
