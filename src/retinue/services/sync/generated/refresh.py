"""Regenerates every API of a workspace, and reports what that changed."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from retinue.codegen.document.issues import Issue
from retinue.codegen.runner.gather import gather_documents
from retinue.codegen.runner.generation import Runner, Target
from retinue.codegen.runner.outputs import folder_at, recorded
from retinue.codegen.runner.ownership import ejected_paths
from retinue.codegen.runner.places import public_name
from retinue.codegen.runner.report import Report, Stamp
from retinue.config.workspace import Workspace
from retinue.core.errors import RetinueError
from retinue.core.permissions.policy import Policy
from retinue.services.codegen.fetching import under_deny_rules
from retinue.services.codegen.generation import CommandRunner, make_runner, run_no_command, workspace_targets
from retinue.services.context.git import Git
from retinue.services.sync import limits
from retinue.services.sync.generated import baseline
from retinue.services.sync.reporting.impact import assess
from retinue.services.sync.reporting.report import ApiReport
from retinue.services.sync.uses.sources import SourceFiles


def refresh(
    root: Path, environ: Mapping[str, str], policy: Policy, run_command: CommandRunner = run_no_command
) -> list[ApiReport]:
    """Generate every `[apis.*]`, and compare each with its baseline.

    Raises `UsageError` for bad settings. A failure of one API becomes its report's `error`.
    """
    root = Workspace.find(root).root.resolve()
    runner = make_runner(root, environ, cache=True, formatters=True, check=False, force=False)
    targets = _targets(root, environ, policy, run_command)
    outcomes = {name: _regenerate(runner, target) for name, target in targets.items()}
    # Only now is it known which files are generated.
    sources = cache(lambda: SourceFiles(root, environ))
    reports = []
    for name, (manifest, error) in outcomes.items():
        output, ejected = targets[name].output, manifest.ejected if manifest else []
        folder = _output_prefix(root, output)
        report = ApiReport(name=name)
        if before := _earlier(output):
            after = baseline.current(output)
            report = assess(
                name,
                folder,
                before,
                after,
                manifest.mappings if manifest else [],
                sources,
                partial(_documents, targets[name]),
                targets[name].task.settings.layout,
            )
            if (before.snapshot, before.files) == (after.snapshot, after.files):
                baseline.accept(output)
        outdated = [replace(one, path=os.path.normpath(folder + one.path)) for one in ejected if one.advice]
        left_out = replace(report.left_out, ejected=len(outdated[limits.REPORTED_FILES :]))
        reports.append(
            replace(report, error=error, ejected=tuple(outdated[: limits.REPORTED_FILES]), left_out=left_out)
        )
    return reports


def search_again(root: Path, environ: Mapping[str, str], reports: Sequence[ApiReport]) -> list[ApiReport]:
    """Return the reports with the unproven places that the hand-written code has now."""
    root = Workspace.find(root).root.resolve()
    targets = workspace_targets(root, environ, run_no_command, maps=False, options={})
    sources = cache(lambda: SourceFiles(root, environ))
    updated = []
    for report in reports:
        output, layout = targets[report.name].output, targets[report.name].task.settings.layout
        if before := _earlier(output):
            now = assess(
                report.name,
                _output_prefix(root, output),
                before,
                baseline.current(output),
                [],
                sources,
                layout=layout,
            )
            if now.compared and now.breaking == report.breaking:  # Edited records close no place.
                left_out = replace(report.left_out, unproven=now.left_out.unproven)
                report = replace(report, unproven=now.unproven, marked=now.marked, left_out=left_out)
        updated.append(report)
    return updated


def accept_baselines(root: Path, environ: Mapping[str, str]) -> None:
    """Accept the generated code as the baseline for the next `refresh`, once the hand-written code agrees."""
    for target in workspace_targets(root, environ, run_no_command, maps=False, options={}).values():
        baseline.accept(target.output)


def drift(
    root: Path, environ: Mapping[str, str], policy: Policy, run_command: CommandRunner = run_no_command
) -> list[str]:
    """Return a line for each problem that `generate --check` would report."""
    root = Workspace.find(root).root.resolve()
    runner = make_runner(root, environ, cache=True, formatters=True, check=True, force=False)
    lines = []
    for target in _targets(root, environ, policy, run_command).values():
        try:
            manifest = runner.run(target)
        except (RetinueError, OSError) as error:
            lines.append(str(error))
            continue
        lines += _errors(_source(runner, target), manifest.issues)
        folder = _output_prefix(root, target.output)
        for kind, word in (("added", "missing"), ("changed", "differs"), ("removed", "stale")):
            lines += [
                f"{word}: {os.path.normpath(folder + path)}" for path in getattr(manifest.changes, kind)
            ]
    return lines


def _earlier(output: str) -> baseline.Baseline | None:
    """Return an output's baseline, without the files that have since become hand-written."""
    if not (before := baseline.load(output)):
        return None
    own = {prefix + path for prefix in recorded(output) for path in ejected_paths(folder_at(output, prefix))}
    return replace(before, files={path: digest for path, digest in before.files.items() if path not in own})


def _targets(
    root: Path, environ: Mapping[str, str], policy: Policy, run_command: CommandRunner
) -> dict[str, Target]:
    targets = workspace_targets(root, environ, run_command, maps=False, options={})
    return {
        name: replace(target, scope=target.scope and under_deny_rules(target.scope, policy))
        for name, target in targets.items()
    }


def _regenerate(runner: Runner, target: Target) -> tuple[Report | None, str | None]:
    """Generate one target, and return its manifest and its errors."""
    stamp = Stamp.now(runner.trace_id, public_name(target.source), target.output, runner.environ)
    try:
        with ExitStack() as workers:
            result, cached = runner.attempt(target, workers)
            if not result.artifacts.manifest.aborted:
                git = Git(Path(target.output), runner.environ)
                baseline.save(target.output, result.artifacts.snapshot, git)
            manifest = runner.deliver(target, stamp, result, cached)
    except RetinueError as error:
        return None, str(error)[: limits.ERROR_CHARACTERS]
    except OSError as error:
        return None, f"Cannot write to {stamp.output}: {error.strerror}."
    errors = _errors(_source(runner, target), manifest.issues)
    shown = [line[: limits.ERROR_CHARACTERS] for line in errors[: limits.REPORTED_ERRORS]]
    if len(errors) > len(shown):
        shown.append(f"and {len(errors) - len(shown):,} more, which `retinue generate --json` lists")
    return manifest, "\n".join(shown) or None


def _documents(target: Target) -> dict[str, bytes]:
    """Return the files with the user's GraphQL operations. Generating reports those that cannot be read."""
    patterns = target.inputs and target.inputs.documents
    try:
        return gather_documents(patterns, target.scope) if patterns else {}
    except RetinueError:
        return {}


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


def _output_prefix(root: Path, output: str) -> str:
    """Return the prefix that turns a path below the output into a path from the root."""
    return f"{os.path.relpath(os.path.realpath(output), root)}/".removeprefix("./")
