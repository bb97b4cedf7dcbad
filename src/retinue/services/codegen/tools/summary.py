"""A generation's report, short enough for a model."""

from collections.abc import Collection

from retinue.codegen.runner import limits
from retinue.codegen.runner.report import Report
from retinue.config.repository import ApiSettings
from retinue.core.ports.tools import Output
from retinue.services.codegen.tools.access import Access
from retinue.services.codegen.tools.locations import describe_locations
from retinue.tools.text import clip, list_names

_LEVELS = ("error", "warning")
_DRIFT = {"added": "Missing", "changed": "Different", "removed": "Stale"}


def summarise(
    access: Access, api: ApiSettings, report: Report, check: bool, formatted: Collection[str]
) -> Output:
    """Summarise a generation. `formatted` lists the extensions for which the user has a formatter."""
    changes = {kind: paths for kind in _DRIFT if (paths := getattr(report.changes, kind))}
    if report.aborted:
        state = "nothing was generated, and the output is as it was"
    elif not changes:
        state = "up to date"
    else:
        state = "out of date" if check else "generated"
    lines = [f"{api.output}: {state}."]
    lines += [
        f"{_DRIFT[kind] if check else kind.title()}: {list_names(paths)}." for kind, paths in changes.items()
    ]
    outdated = [one for one in report.ejected if one.advice][: limits.SHOWN_ITEMS]
    lines += [f"{one.path} {one.advice}" for one in outdated]

    issues = [issue for level in _LEVELS for issue in report.issues if issue.level == level]
    shown = issues[: limits.SHOWN_ITEMS]
    places = describe_locations(access, api, [issue.location for issue in shown])
    for issue in shown:
        parts = (issue.level, places.get(issue.location, ""), issue.message)
        lines.append(": ".join(clip(part, limits.SHOWN_CHARACTERS) for part in parts if part))
    if len(issues) > len(shown):
        lines.append(f"There are {len(issues) - len(shown):,} more issues.")
    if report.failed and not report.aborted:
        lines.append("What has an error is left out of the code, with all that depends on it.")
    kernel = report.confinement
    if report.aborted and kernel and not (kernel.landlock and kernel.seccomp):
        lines.append("On this system, only the user's `retinue generate` can run a generator of their own.")

    notes = []
    if any(path.endswith(tuple(formatted)) for paths in changes.values() for path in paths):
        note = "so files may differ by format alone" if check else "and `retinue generate` would run them"
        notes.append(f"The user's formatters were not run on {api.output}, {note}.")
    text = "\n".join(map(access.clean, lines + notes))
    return Output(text, "generation_failed" if report.failed else None, notes=() if check else tuple(notes))
