"""Writing a workspace's first `retinue.toml`."""

import asyncio
import os

from msgspec import Struct

from retinue.config.repository import ApiSettings, RepositoryConfig
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import ConflictError
from retinue.services.admin.initialization.installed import InstalledPrograms
from retinue.services.admin.initialization.projects import find_checks, find_projects
from retinue.services.admin.initialization.proposal import propose_apis, settings_text
from retinue.services.admin.initialization.registries import find_registries
from retinue.services.admin.initialization.schemas import FoundSchema, find_schemas
from retinue.services.admin.initialization.tree import read_tree
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.trust import is_trusted, trust_written, unread_files


class Initialized(Struct, frozen=True, kw_only=True):
    """What `retinue init` found and wrote."""

    path: str
    schemas: list[FoundSchema]
    languages: list[str]
    apis: dict[str, ApiSettings]
    checks: dict[str, str]
    registries: list[str]
    """The hosts of the package tools in use, which the user may want to allow."""
    trusted: bool
    untrusted_files: list[str]
    """The files that came with the repository and still need `retinue trust`."""
    notes: list[str]


def initialize(app: AppContext) -> Initialized:
    require_outside_run(app, "run `retinue init`, which trusts the workspace")
    root = app.workspace.root
    path = root / SETTINGS_FILE
    if os.path.lexists(path):
        hint = "Edit it, or delete it to start again. If it came with the repository, read it and run "
        raise ConflictError(
            "settings_exist", f"{path} exists, and is left as it is.", hint + "`retinue trust`."
        )
    RepositoryConfig.load(app.workspace)  # This refuses a misnamed file, which a new one would hide.
    unread = unread_files(app, [])  # This fails on bad settings before anything is written.
    tree = asyncio.run(read_tree(root))
    schemas, projects = find_schemas(tree), find_projects(tree)
    apis = propose_apis(tree, schemas, projects)
    outputs = [api.output for api in apis.values() if "pydantic" in api.generators]
    checks = find_checks(tree, projects, outputs, InstalledPrograms(tree, app.environ))
    file = path.open("x", encoding="utf-8")
    try:
        with file:
            file.write(settings_text(apis, checks))
    except OSError:
        path.unlink()
        raise
    trust_written(app, [path])
    return Initialized(
        path=_shown(str(path)),
        schemas=schemas,
        languages=sorted({project.language for project in projects if project.generators}),
        apis=apis,
        checks=checks,
        registries=find_registries(app, {file.name for file in tree.files}),
        trusted=is_trusted(app, app.workspace),
        untrusted_files=sorted(
            {_shown(os.path.relpath(file, root)) for each in unread.values() for file in each}
        ),
        notes=tree.notes,
    )


def _shown(path: str) -> str:
    return path.encode(errors="replace").decode()
