"""`retinue generate`. The worker starts before the rest is imported, so that both get ready at once."""

import gc
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from retinue.codegen.generators.registry import STOCK
from retinue.codegen.runner.prefork import prefork_worker
from retinue.core.errors import RetinueError, UsageError
from retinue.hosts.cli.issues import tell_issues
from retinue.hosts.cli.output import emit, emit_json, json_option, report_error, tell
from retinue.system.terminal import visible_line

if TYPE_CHECKING:
    from retinue.codegen.runner.generation import Target
    from retinue.codegen.runner.report import Report
    from retinue.config.repository import SourceCommand

_GENERATORS = f"{', '.join(STOCK)}, one of your own, or an installed module."
_INSTALL = {"pypi": "pip install", "npm": "npm install"}
_SEPARATORS = {"pypi": "", "npm": "@", "maven": ":"}


@click.command()
@click.argument("schemas", nargs=-1, metavar="[SCHEMA]")
@click.option("-g", "--generator", "generators", multiple=True, metavar="NAME", help=_GENERATORS)
@click.option("-o", "--output", metavar="FOLDER", help="Where the code goes.")
@click.option(
    "--option", "options", multiple=True, metavar="GENERATOR.KEY=VALUE", help="Set an option. Repeatable."
)
@click.option(
    "--overlay", "overlays", multiple=True, metavar="FILE", help="Apply an OpenAPI overlay first. Repeatable."
)
@click.option(
    "--documents", multiple=True, metavar="PATTERN", help="Files with your GraphQL operations. Repeatable."
)
@click.option("--package", metavar="NAME@VERSION", help="Make the output a package for PyPI or npm.")
@click.option("--watch", is_flag=True, help="Generate again whenever an input changes, until Ctrl-C.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the output is out of date.")
@click.option("--force", is_flag=True, help="Replace files that were edited by hand or not generated.")
@click.option("--maps", is_flag=True, help="Record where each line came from, for `retinue trace`.")
@click.option("--no-cache", is_flag=True, help="Neither use nor keep a cached result.")
@click.option("--no-format", is_flag=True, help="Do not run the formatters of your config.")
@json_option
def generate(
    schemas: tuple[str, ...],
    generators: tuple[str, ...],
    output: str | None,
    options: tuple[str, ...],
    overlays: tuple[str, ...],
    documents: tuple[str, ...],
    package: str | None,
    watch: bool,
    check: bool,
    force: bool,
    maps: bool,
    no_cache: bool,
    no_format: bool,
    as_json: bool,
) -> int:
    """Generate code from an OpenAPI or GraphQL schema.

    SCHEMA is a path, a URL, a GraphQL endpoint, or `-` for standard input. Without it, every [apis.NAME] of
    retinue.toml is generated.
    """
    schema = _one_schema(schemas)
    if len({schema is None, not generators, output is None}) > 1:
        raise click.UsageError("Give SCHEMA, -g and -o together, or none of them to use retinue.toml.")
    name, _, version = (package or "").rpartition("@")
    if package is not None and not (name and version):
        raise click.UsageError("--package takes NAME@VERSION, such as acme-shop@1.0.0 or @acme/shop@1.0.0.")
    if package and schema is None:
        raise click.UsageError("--package goes with SCHEMA. In retinue.toml, set `package` for the API.")
    if documents and schema is None:
        raise click.UsageError("--documents goes with SCHEMA. In retinue.toml, set `documents` for the API.")
    if watch and "-" in (schema, *overlays):
        raise click.UsageError("Standard input cannot be watched. Give a path.")
    gc.disable()  # What follows makes many objects and no cycles.
    prefork_worker(sys.argv[2:])
    from pathlib import Path

    from retinue.codegen.engine.settings import EngineSettings, Package
    from retinue.services.codegen.generation import make_runner, named_target, workspace_targets

    given = {}
    if options:
        from retinue.hosts.cli.commands.generate_options import parse_options

        given = parse_options(options)

    def plan() -> dict[str, "Target"]:
        if schema is None or output is None:
            return workspace_targets(
                Path(), os.environ, _run_command, maps=maps, options=given, overlays=overlays
            )
        settings = EngineSettings(
            options=given, package=Package(name, version) if package else None, maps=maps
        )
        return {
            "": named_target(Path(), os.environ, schema, generators, output, settings, overlays, documents)
        }

    def run(targets: dict[str, "Target"]) -> int:
        runner = make_runner(
            Path(), os.environ, cache=not no_cache, formatters=not no_format, check=check, force=force
        )
        reports = {}
        for api, target in targets.items():
            reports[api] = runner.run(target)
            if not as_json:
                _describe(reports[api], check)
            if not (as_json or check or watch):
                _name_libraries(reports[api], is_package=target.task.settings.package is not None)
        if as_json:
            emit_json(_combined(reports) if schema is None else reports[""])
        return int(any(each.failed or (check and each.changes) for each in reports.values()))

    return _watch(plan, run, as_json) if watch else run(plan())


def _run_command(name: str, source: "SourceCommand") -> bytes:
    from pathlib import Path

    from retinue.services.admission.authority import user_policy
    from retinue.services.codegen.commands import run_outside_run
    from retinue.services.context.app import AppContext

    with AppContext(Path()) as app:
        return run_outside_run(app.workspace, app.environ, name, source, user_policy(app))


def _one_schema(schemas: tuple[str, ...]) -> str | None:
    if len(schemas) < 2:
        return next(iter(schemas), None)
    named = ", ".join(schemas[:3])
    if len(schemas) > 3:
        named += ", ..."
    if all(map(os.path.exists, schemas)):
        pattern = os.path.join(os.path.dirname(schemas[0]), f"*{os.path.splitext(schemas[0])[1]}")
        hint = f"If the shell expanded a pattern of GraphQL files, put it in quotes: '{pattern}'. "
        hint += "Each OpenAPI document needs a command, or an [apis.NAME] in retinue.toml, of its own."
    else:
        hint = "Each generator takes a -g of its own, and a path with spaces needs quotes."
    raise UsageError("bad_usage", f"There can be one SCHEMA, and there are {len(schemas)}: {named}.", hint)


def _watch(
    plan: Callable[[], dict[str, "Target"]], run: Callable[[dict[str, "Target"]], int], as_json: bool
) -> int:
    from pathlib import Path

    from retinue.services.codegen.watch import rounds

    gc.enable()
    try:
        for number, planned in enumerate(rounds(Path(), plan)):
            try:
                if isinstance(planned, RetinueError):
                    raise planned
                run(planned)
            except RetinueError as error:
                if error.code == "output_failed" or (error.code == "bad_usage" and not number):
                    raise
                report_error(error, as_json=as_json)
            if not number:
                tell("Watching for changes. Ctrl-C ends it.")
    except KeyboardInterrupt:
        pass
    return 0


def _describe(report: "Report", check: bool) -> None:
    from retinue.codegen.runner.ownership import abridged_lines
    from retinue.core.wording import counted

    tell_issues(report.issues)
    outdated = [one for one in report.ejected if one.advice]
    for line in abridged_lines(f"{_joined(report, one.path)} {one.advice}" for one in outdated):
        tell(visible_line(line))
    changes = {kind: getattr(report.changes, kind) for kind in report.changes.__struct_fields__}
    if report.aborted:
        state = "nothing was generated"
    elif not report.changes:
        state = f"{counted(len(report.files), 'file')}, up to date"
    elif check:
        labels = {"added": "missing", "changed": "differs", "removed": "stale"}
        for line in abridged_lines(
            f"{labels[kind]}: {_joined(report, path) if path.startswith('../') else path}"
            for kind, paths in changes.items()
            for path in paths
        ):
            emit(visible_line(line))
        state = "out of date"
    else:
        counts = [f"{len(paths):,} {kind}" for kind, paths in changes.items() if paths]
        state = f"{counted(len(report.files), 'file')} ({', '.join(counts)})"
    levels = Counter(issue.level for issue in report.issues)
    problems = [counted(levels[level], level) for level in ("error", "warning") if levels[level]]
    emit(visible_line(", ".join([f"{report.output}: {state}", *problems])))


def _joined(report: "Report", path: str) -> str:
    """Return a path from the output, which may lead to another folder, as one from the current folder."""
    return os.path.relpath(f"{report.output}/{path}") if path.startswith("../") else f"{report.output}/{path}"


def _name_libraries(report: "Report", *, is_package: bool) -> None:
    """Say what the output needs, for each registry. A package declares those of PyPI and npm itself."""
    lines: dict[str, list[str]] = {}
    for library in report.libraries:
        if not (is_package and library.registry in _INSTALL):
            separator = _SEPARATORS.get(library.registry, " ")
            lines.setdefault(library.registry, []).append(f'"{library.name}{separator}{library.versions}"')
    for registry, libraries in lines.items():
        tell(visible_line(f"  needs: {_INSTALL.get(registry, f'from {registry}')} {' '.join(libraries)}"))


def _combined(reports: dict[str, "Report"]) -> dict[str, object]:
    """Return several manifests, with the parts that scripts read merged at the top level."""
    manifests = list(reports.values())
    trace = manifests[0].trace_id
    return {
        "files": {_joined(each, path): size for each in manifests for path, size in each.files.items()},
        "results": {trace: {each.span_id: each.results[trace][each.span_id] for each in manifests}},
        "issues": [issue for each in manifests for issue in each.issues],
        "apis": reports,
    }
