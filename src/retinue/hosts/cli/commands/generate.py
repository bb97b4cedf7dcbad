"""`retinue generate`. The worker starts before the rest is imported, so that both get ready at once."""

import gc
import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from retinue.codegen.generators.registry import STOCK
from retinue.codegen.runner import limits
from retinue.codegen.runner.head_start import anticipate
from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.system.terminal import visible_line

if TYPE_CHECKING:
    from retinue.codegen.document.issues import Issue
    from retinue.codegen.runner.report import Report

_LEVELS = ("error", "warning", "info")


@click.command()
@click.argument("schema", required=False)
@click.option("-g", "--generator", "generators", multiple=True, metavar="NAME", help=f"{', '.join(STOCK)}.")
@click.option("-o", "--output", metavar="FOLDER", help="Where the code goes.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the output is out of date.")
@click.option("--force", is_flag=True, help="Replace files that were edited by hand or not generated.")
@click.option("--maps", is_flag=True, help="Record where each line came from, for `retinue trace`.")
@click.option("--no-cache", is_flag=True, help="Neither use nor keep a cached result.")
@click.option("--no-format", is_flag=True, help="Do not run the formatters of your config.")
@json_option
def generate(
    schema: str | None,
    generators: tuple[str, ...],
    output: str | None,
    check: bool,
    force: bool,
    maps: bool,
    no_cache: bool,
    no_format: bool,
    as_json: bool,
) -> int:
    """Generate code from an OpenAPI document.

    SCHEMA is a path, a URL, or `-` for standard input. With none, every [apis.NAME] of retinue.toml is done.
    """
    if len({schema is None, not generators, output is None}) > 1:
        raise click.UsageError("Give SCHEMA, -g and -o together, or none of them to use retinue.toml.")
    gc.disable()  # what follows makes many objects and no cycles
    anticipate(sys.argv[2:])
    from pathlib import Path

    from retinue.services.generation import make_runner, named_target, workspace_targets

    if schema is None or output is None:
        targets = workspace_targets(Path(), os.environ, maps=maps)
    else:
        targets = {"": named_target(schema, generators, output, maps=maps)}
    runner = make_runner(
        Path(), os.environ, cache=not no_cache, formatters=not no_format, check=check, force=force
    )
    reports = {}
    for name, target in targets.items():
        reports[name] = runner.run(target)
        if not as_json:
            _describe(reports[name], check)
    if as_json:
        emit_json(_combined(reports) if schema is None else reports[""])
    return int(any(each.failed or (check and each.changes) for each in reports.values()))


def tell_issues(issues: Sequence["Issue"]) -> None:
    for issue in sorted(issues, key=lambda issue: _LEVELS.index(issue.level))[: limits.SHOWN_ITEMS]:
        parts = (_cut(part) for part in (issue.level, issue.location, issue.message) if part)
        tell(visible_line(": ".join(parts)))
    if len(issues) > limits.SHOWN_ITEMS:
        tell(f"and {len(issues) - limits.SHOWN_ITEMS:,} more, which --json lists")


def _describe(report: "Report", check: bool) -> None:
    from retinue.codegen.runner.ownership import listed

    tell_issues(report.issues)
    changes = {kind: getattr(report.changes, kind) for kind in report.changes.__struct_fields__}
    if report.aborted:
        state = "nothing was generated"
    elif not report.changes:
        state = f"{_counted(len(report.files), 'file')}, up to date"
    elif check:
        words = {"added": "missing", "changed": "differs", "removed": "stale"}
        for line in listed(f"{words[kind]}: {path}" for kind, paths in changes.items() for path in paths):
            emit(visible_line(line))
        state = "out of date"
    else:
        counts = [f"{len(paths):,} {kind}" for kind, paths in changes.items() if paths]
        state = f"{_counted(len(report.files), 'file')} ({', '.join(counts)})"
    levels = Counter(issue.level for issue in report.issues)
    troubles = [_counted(levels[level], level) for level in ("error", "warning") if levels[level]]
    emit(visible_line(", ".join([f"{report.output}: {state}", *troubles])))


def _combined(reports: dict[str, "Report"]) -> dict[str, object]:
    """Several manifests, with the parts that scripts look at joined above them."""
    every = list(reports.values())
    trace = every[0].trace_id
    return {
        "files": {f"{each.output}/{path}": size for each in every for path, size in each.files.items()},
        "results": {trace: {each.span_id: each.results[trace][each.span_id] for each in every}},
        "issues": [issue for each in every for issue in each.issues],
        "apis": reports,
    }


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _cut(text: str) -> str:
    return text if len(text) <= limits.SHOWN_CHARACTERS else text[: limits.SHOWN_CHARACTERS] + "..."
