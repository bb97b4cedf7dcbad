"""Regenerating every API of a workspace, and saying what that changed."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from retinue.codegen.document.issues import Issue
from retinue.codegen.runner.generation import Runner, Target
from retinue.codegen.runner.places import public_name
from retinue.codegen.runner.report import Report, Stamp
from retinue.config.workspace import Workspace
from retinue.core.errors import RetinueError
from retinue.services.codegen.generation import make_runner, workspace_targets
from retinue.services.sync import baseline, limits
from retinue.services.sync.git import Git
from retinue.services.sync.reporting.impact import assess
from retinue.services.sync.reporting.report import ApiReport
from retinue.services.sync.uses.sources import SourceFiles


def refresh(root: Path, environ: Mapping[str, str]) -> list[ApiReport]:
    """Generate every `[apis.*]`, and compare each with how it was when it last settled.

    Raises `UsageError` for bad settings. One API's trouble is its report's `error`.
    """
    root = Workspace.find(root).root.resolve()
    runner = make_runner(root, environ, cache=True, formatters=True, check=False, force=False)
    targets = workspace_targets(root, environ, maps=False, options={})
    outcomes = {name: _regenerate(runner, target) for name, target in targets.items()}
    # Only now is it known which files are generated.
    sources, reports = cache(lambda: SourceFiles(root, environ)), []
    for name, (done, error) in outcomes.items():
        output = targets[name].output
        report = ApiReport(name=name)
        if before := baseline.kept(output):
            after = baseline.current(output)
            report = assess(name, _from(root, output), before, after, done.mappings if done else [], sources)
            if (before.snapshot, before.files) == (after.snapshot, after.files):
                baseline.settle(output)
        reports.append(replace(report, error=error))
    return reports


def settle(root: Path, environ: Mapping[str, str]) -> None:
    """The hand-written code now agrees with the generated, so the next `refresh` compares with that."""
    for target in workspace_targets(root, environ, maps=False, options={}).values():
        baseline.settle(target.output)


def drift(root: Path, environ: Mapping[str, str]) -> list[str]:
    """What `generate --check` would complain of, a line each."""
    root = Workspace.find(root).root.resolve()
    runner = make_runner(root, environ, cache=True, formatters=True, check=True, force=False)
    lines = []
    for target in workspace_targets(root, environ, maps=False, options={}).values():
        try:
            done = runner.run(target)
        except (RetinueError, OSError) as error:
            lines.append(str(error))
            continue
        lines += _errors(_source(runner, target), done.issues)
        folder = _from(root, target.output)
        for kind, word in (("added", "missing"), ("changed", "differs"), ("removed", "stale")):
            lines += [f"{word}: {folder}{path}" for path in getattr(done.changes, kind)]
    return lines


def _regenerate(runner: Runner, target: Target) -> tuple[Report | None, str | None]:
    """The manifest, and what went wrong."""
    stamp = Stamp.now(runner.trace_id, public_name(target.source), target.output, runner.environ)
    try:
        with ExitStack() as workers:
            result, cached = runner.attempt(target, workers)
            if not result.artifacts.manifest.aborted:
                git = Git(Path(target.output), runner.environ)
                baseline.keep(target.output, result.artifacts.snapshot, git)
            done = runner.deliver(target, stamp, result, cached)
    except RetinueError as error:
        return None, str(error)[: limits.ERROR_CHARACTERS]
    except OSError as error:
        return None, f"Cannot write to {stamp.output}: {error.strerror}."
    errors = _errors(_source(runner, target), done.issues)
    shown = [line[: limits.ERROR_CHARACTERS] for line in errors[: limits.REPORTED_ERRORS]]
    if len(errors) > len(shown):
        shown.append(f"and {len(errors) - len(shown):,} more, which `retinue generate --json` lists")
    return done, "\n".join(shown) or None


def _errors(source: str, issues: Sequence[Issue]) -> list[str]:
    places = (
        (one, f"{source}#{one.location}" if one.location.startswith("/") else one.location or source)
        for one in issues
    )
    return [f"{place}: {issue.message}" for issue, place in places if issue.level == "error"]


def _source(runner: Runner, target: Target) -> str:
    return (
        public_name(target.source)
        if "://" in target.source
        else os.path.relpath(target.source, runner.workspace)
    )


def _from(root: Path, output: str) -> str:
    """What comes before a path below the output, to make it one from the root."""
    return f"{os.path.relpath(os.path.realpath(output), root)}/".removeprefix("./")
