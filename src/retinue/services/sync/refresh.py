"""Regenerating every API of a workspace, and saying what that changed."""

from collections.abc import Mapping
from pathlib import Path

from retinue.services.generation import make_runner, workspace_targets
from retinue.services.sync.report import ApiReport, ChangedFile


def refresh(root: Path, environ: Mapping[str, str]) -> list[ApiReport]:
    """Generate every `[apis.*]`, and compare each with how it was when it last settled.

    Raises `UsageError` for bad settings. One API's trouble is its report's `error`.
    """
    runner = make_runner(root, environ, cache=True, formatters=True, check=False, force=False)
    reports = []
    for name, target in workspace_targets(root, environ, maps=False, options={}).items():
        done = runner.run(target)
        error = next((f"{one.location}: {one.message}" for one in done.issues if one.level == "error"), None)
        folder = Path(target.output).resolve().relative_to(root.resolve())
        files = [
            ChangedFile(str(folder / path), kind)
            for kind in ("added", "changed", "removed")
            for path in getattr(done.changes, kind)
        ]
        reports.append(ApiReport(name=name, error=error, compared=False, files=tuple(files)))
    return reports


def settle(root: Path, environ: Mapping[str, str]) -> None:
    """The hand-written code now agrees with the generated, so the next `refresh` compares with that."""


def drift(root: Path, environ: Mapping[str, str]) -> list[str]:
    """What `generate --check` would complain of, a line each."""
    runner = make_runner(root, environ, cache=True, formatters=True, check=True, force=False)
    lines = []
    for target in workspace_targets(root, environ, maps=False, options={}).values():
        done = runner.run(target)
        lines += [f"{one.location}: {one.message}" for one in done.issues if one.level == "error"]
        words = {"added": "missing", "changed": "differs", "removed": "stale"}
        lines += [f"{words[k]}: {done.output}/{path}" for k in words for path in getattr(done.changes, k)]
    return lines
