"""Generating code and converting documents, for a user and for a workspace's `[apis.*]`."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from retinue.codegen.engine.manifest import Artifacts
from retinue.codegen.engine.settings import Settings
from retinue.codegen.generators.registry import STOCK
from retinue.codegen.runner.execution import execute
from retinue.codegen.runner.gather import Reach, gather
from retinue.codegen.runner.generation import Runner, Target
from retinue.codegen.runner.jobs import Convert, Generate
from retinue.codegen.runner.places import is_url
from retinue.codegen.runner.process import Worker
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.errors import UsageError, suggest
from retinue.system.folders import Folders


def make_runner(
    start: Path, environ: Mapping[str, str], *, cache: bool, formatters: bool, check: bool, force: bool
) -> Runner:
    folders = Folders.find(environ)
    chosen: Mapping[str, Sequence[str]] = {}
    if formatters and os.path.lexists(folders.config / "config.toml"):  # its reader is slow to import
        from retinue.config.user import UserConfig

        chosen = UserConfig.load(folders.config).formatters
    return Runner(
        trace_id=os.urandom(16).hex(),
        environ=environ,
        cache=folders.cache / "generated" if cache else None,
        formatters=chosen,
        workspace=Workspace.find(start).root,
        check=check,
        force=force,
    )


def named_target(source: str, generators: Sequence[str], output: str, *, maps: bool) -> Target:
    """What the user asks for by name, which may lie anywhere."""
    for name in generators:
        if name not in STOCK:
            raise UsageError("bad_usage", f"There is no generator `{name}`.", suggest(name, STOCK))
    if not output or (os.path.lexists(output) and not os.path.isdir(output)):
        raise UsageError("bad_usage", f"The output `{output}` is not a folder.", "Name a folder with -o.")
    return Target(source, Generate(tuple(sorted(set(generators))), Settings(maps=maps)), output)


def workspace_targets(start: Path, environ: Mapping[str, str], *, maps: bool) -> dict[str, Target]:
    """Every `[apis.*]` of the workspace, by name."""
    from retinue.config.repository import load_apis

    workspace = Workspace.find(start)
    reach = Reach(str(workspace.root), lambda: _is_trusted(workspace, environ))
    targets = {}
    for name, api in load_apis(workspace).items():
        if is_url(api.source) and not reach.is_trusted():
            message = f"`apis.{name}.source` is a URL, which a workspace cannot choose until it is trusted."
            raise UsageError("untrusted", message, f"Read {SETTINGS_FILE}, then run `retinue trust`.")
        source = api.source if is_url(api.source) else _from_here(workspace.root / api.source)
        task = Generate(tuple(sorted(set(api.generators))), api.settings(maps=maps))
        targets[name] = Target(source, task, _from_here((workspace.root / api.output).resolve()), reach)
    if not targets:
        hint = "Add one, or run `retinue generate SCHEMA -g GENERATOR -o OUTPUT`."
        raise UsageError("bad_usage", f"There is no [apis.NAME] in {workspace.root / SETTINGS_FILE}.", hint)
    return targets


def convert_document(source: str, *, as_yaml: bool) -> Artifacts:
    """The document is the file with the empty name."""
    with closing(Worker()) as worker:
        return execute(worker, Convert(as_yaml), gather(source)).artifacts


def _from_here(path: Path) -> str:
    relative = os.path.relpath(path)
    return os.path.join(os.curdir, relative) if relative == "-" else relative


def _is_trusted(workspace: Workspace, environ: Mapping[str, str]) -> bool:
    from retinue.services.site import Site
    from retinue.services.trust import is_trusted

    with Site(workspace.root, environ) as site:
        return is_trusted(site, workspace)
