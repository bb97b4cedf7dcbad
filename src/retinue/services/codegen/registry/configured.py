"""Records a workspace's own `[apis.*]` in the registry."""

from msgspec.structs import replace

from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.gather import FetchScope, gather
from retinue.codegen.runner.report import Report
from retinue.config.repository import ApiSettings, load_apis
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import NotFoundError, UsageError
from retinue.services.codegen.generation import api_inputs, confined_target
from retinue.services.codegen.registry import history, schemas
from retinue.services.codegen.registry.worker_pool import WorkerPool
from retinue.services.context.app import AppContext
from retinue.system.threads import run_to_completion


def configured_apis(app: AppContext) -> dict[str, ApiSettings]:
    root = app.workspace.root
    return load_apis(app.workspace, GeneratorCatalog(str(root))) if (root / SETTINGS_FILE).exists() else {}


async def record_api(app: AppContext, workers: WorkerPool, name: str) -> Report:
    """Store an API's current schema, and generate from it. Nothing is fetched, and no file is written."""
    if not (api := configured_apis(app).get(name)):
        raise NotFoundError("api_not_found", f"{SETTINGS_FILE} has no [apis.{name}].")
    root = str(app.workspace.root)
    if api.needs_trust:
        message = "The server fetches nothing, and runs no command."
        raise UsageError("unsupported", message, "Upload that schema instead.")
    scope, inputs = FetchScope(root, lambda: False), api_inputs(root, api, app.environ)
    api = replace(api, outputs={})  # A stored generation is one folder.
    target = confined_target(GeneratorCatalog(root), api, scope, inputs, maps=False)
    sources = await run_to_completion(gather, target.source, scope, None, inputs)
    upload = await schemas.add_version(app, workers, name, sources, allow_errors=True)
    if not upload.version:
        why = " ".join(issue.message for issue in upload.issues if issue.level == "error")
        raise UsageError("bad_schema", f"{api.location} cannot be read. {why}")
    return (await history.generate(app, workers, target.task, sources, upload.version))[1]
