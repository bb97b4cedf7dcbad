"""Generating code and converting documents, for a user and for a workspace's `[apis.*]`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from retinue.codegen.engine.manifest import Artifacts
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.generators.registry import OWN_FOLDER, STOCK
from retinue.codegen.runner.execution import execute
from retinue.codegen.runner.gather import FetchScope, gather
from retinue.codegen.runner.generation import Runner, Target
from retinue.codegen.runner.inputs import DocumentPatterns, Inputs
from retinue.codegen.runner.jobs import Convert, Generate
from retinue.codegen.runner.places import is_url
from retinue.codegen.runner.process import WorkerProcess
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.errors import UsageError
from retinue.services.codegen.credentials import UserCredentials
from retinue.services.context.telemetry import trace_generation
from retinue.system.folders import Folders

if TYPE_CHECKING:
    from retinue.codegen.runner.catalog import GeneratorCatalog
    from retinue.config.repository import ApiSettings, SourceCommand

Options = Mapping[str, dict[str, Any]]
"""The options of each generator, by its name."""
CommandRunner = Callable[[str, "SourceCommand"], bytes]
"""Returns the output of the named API's command, under the policy of whoever asks."""


def run_no_command(name: str, source: "SourceCommand") -> bytes:
    """The `CommandRunner` for a caller that only looks at the targets."""
    raise UsageError("denied", f"The command of `{name}` may not run here.")


def make_runner(
    start: Path, environ: Mapping[str, str], *, cache: bool, formatters: bool, check: bool, force: bool
) -> Runner:
    folders = Folders.find(environ)
    chosen: Mapping[str, Sequence[str]] = {}
    if formatters and os.path.lexists(folders.config / "config.toml"):  # Its reader is slow to import.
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
        on_report=partial(trace_generation, environ),
    )


def named_target(
    start: Path,
    environ: Mapping[str, str],
    source: str,
    generators: Sequence[str],
    output: str,
    settings: EngineSettings,
    overlays: Sequence[str] = (),
    documents: Sequence[str] = (),
) -> Target:
    """Return the target for a schema and an output that the user named, which may be anywhere."""
    if not output or (os.path.lexists(output) and not os.path.isdir(output)):
        raise UsageError("bad_usage", f"The output `{output}` is not a folder.", "Name a folder with -o.")
    workspace, inputs = Workspace.find(start), named_inputs(environ, overlays)
    if documents:
        inputs = replace(inputs, documents=DocumentPatterns(tuple(documents), str(start.absolute()), output))
    if set(generators).issubset(STOCK) and not os.path.lexists(workspace.root / OWN_FOLDER):
        return Target(source, Generate(tuple(sorted(set(generators))), settings), output, inputs=inputs)
    from retinue.codegen.runner.catalog import GeneratorCatalog

    catalog = GeneratorCatalog(str(workspace.root))
    for name in generators:
        if not catalog.resolve(name):
            raise UsageError("bad_usage", f"There is no generator `{name}`.", catalog.suggestion(name))
    target = Target(source, task_of(catalog, generators, settings), output, inputs=inputs)
    return _with_plugins(target, catalog, lambda: not catalog.own_files or _is_trusted(workspace, environ))


def workspace_targets(
    start: Path,
    environ: Mapping[str, str],
    run_command: CommandRunner,
    *,
    maps: bool,
    options: Options,
    overlays: Sequence[str] = (),
) -> dict[str, Target]:
    """Return a target for each `[apis.*]` of the workspace, by name.

    `options` override the file's, and `overlays` follow the file's.
    """
    from retinue.codegen.runner.catalog import GeneratorCatalog
    from retinue.config.repository import load_apis

    workspace = Workspace.find(start)
    catalog = GeneratorCatalog(str(workspace.root))
    scope = FetchScope(str(workspace.root), cache(lambda: _is_trusted(workspace, environ)))
    apis = load_apis(workspace, catalog)
    targets = {}
    users = {
        generator: [name for name, api in apis.items() if generator in (*api.generators, *api.options)]
        for generator in options
    }
    for name, api in apis.items():
        if api.needs_trust and not scope.is_trusted():
            key = "overlays" if api.source == api.location and not is_url(api.location) else "source"
            message = f"`apis.{name}.{key}` is {api.needs_trust}, "
            message += "which a workspace cannot choose until it is trusted."
            raise UsageError("untrusted", message, f"Read {SETTINGS_FILE}, then run `retinue trust`.")
        source = api.location if is_url(api.location) else _relative_path(workspace.root / api.location)
        inputs = api_inputs(scope.folder, api, environ)
        inputs = replace(inputs, overlays=(*inputs.overlays, *overlays))
        if not isinstance(api.source, str):
            inputs = replace(inputs, command=partial(run_command, name, api.source))
        # A generator that no API names may be a peer, which only the worker knows.
        given = {each: table for each, table in options.items() if name in (users[each] or apis)}
        settings = replace(api.settings(maps=maps), options=merged(api.options, given))
        output = _relative_path((workspace.root / api.output).resolve())
        task = replace(task_of(catalog, api.generators, settings), snapshot=True)
        target = Target(source, task, output, scope, inputs=inputs, prefixes=_prefixes(api))
        targets[name] = _with_plugins(target, catalog, scope.is_trusted)
    if not targets:
        hint = "Run `retinue init`, add one, or run `retinue generate SCHEMA -g GENERATOR -o OUTPUT`."
        raise UsageError("bad_usage", f"There is no [apis.NAME] in {workspace.root / SETTINGS_FILE}.", hint)
    return targets


def confined_target(
    catalog: "GeneratorCatalog", api: "ApiSettings", scope: FetchScope, inputs: Inputs, *, maps: bool
) -> Target:
    """Return a target with absolute paths, whose user generators run only if the kernel confines them."""
    source = located(scope.folder, api.location)
    output = os.path.realpath(os.path.join(scope.folder, api.output))
    task = task_of(catalog, api.generators, api.settings(maps=maps))
    target = Target(source, task, output, scope, inputs=inputs, prefixes=_prefixes(api))
    return _with_plugins(target, catalog, lambda: False)


def named_inputs(environ: Mapping[str, str], overlays: Sequence[str] = ()) -> Inputs:
    """Return the inputs for a schema that the user named."""
    return Inputs(overlays=tuple(overlays), credentials=UserCredentials(environ))


def api_inputs(root: str, api: "ApiSettings", environ: Mapping[str, str]) -> Inputs:
    """Return the inputs for an `[apis.*]`, but for its command, which the caller must be allowed to run."""
    inputs = named_inputs(environ, [located(root, each) for each in api.overlays])
    if not api.document_patterns:
        return inputs
    return replace(inputs, documents=DocumentPatterns(api.document_patterns, root, located(root, api.output)))


def located(root: str, location: str) -> str:
    """Return a URL as it is, and a path from the workspace's root as an absolute one."""
    return location if is_url(location) else os.path.join(root, location)


def merged(table: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two tables recursively. Values in `overrides` win."""
    both = {key for key in overrides if isinstance(overrides[key], dict) and isinstance(table.get(key), dict)}
    return {
        **table,
        **{key: merged(table[key], overrides[key]) if key in both else overrides[key] for key in overrides},
    }


def task_of(catalog: "GeneratorCatalog", generators: Sequence[str], settings: EngineSettings) -> Generate:
    names = sorted({catalog.resolve(name) or name for name in generators})
    return Generate(tuple(names), settings, tuple(filter(catalog.is_installed, names)))


def _prefixes(api: "ApiSettings") -> tuple[str, ...]:
    return api.layout.prefixes if api.layout else ()


def _with_plugins(target: Target, catalog: "GeneratorCatalog", is_trusted: Callable[[], bool]) -> Target:
    from retinue.codegen.runner.catalog import read_files

    plugins = read_files(catalog.files(target.task.generators))
    return replace(target, plugins=plugins, trusted=is_trusted()) if plugins else target


def convert_document(source: str, inputs: Inputs, *, as_yaml: bool) -> Artifacts:
    """Convert a schema. The result is the artifact whose file name is empty."""
    with closing(WorkerProcess()) as worker:
        return execute(worker, Convert(as_yaml), gather(source, inputs=inputs)).artifacts


def _relative_path(path: Path) -> str:
    relative = os.path.relpath(path)
    return os.path.join(os.curdir, relative) if relative == "-" else relative


def _is_trusted(workspace: Workspace, environ: Mapping[str, str]) -> bool:
    from retinue.services.context.app import AppContext
    from retinue.services.context.trust import is_trusted

    with AppContext(workspace.root, environ) as app:
        return is_trusted(app, workspace)
