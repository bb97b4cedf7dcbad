"""Shows the issues of a document or a generation in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from retinue.codegen.runner import limits
from retinue.hosts.cli.output import tell
from retinue.system.terminal import visible_line

if TYPE_CHECKING:
    from retinue.codegen.document.issues import Issue

_LEVELS = ("error", "warning", "info")


def tell_issues(issues: Sequence["Issue"]) -> None:
    traced: set[str] = set()
    # One note, such as why an operation is not supported, may hold for hundreds of items.
    grouped: dict[object, list[Issue]] = {}
    for number, issue in enumerate(sorted(issues, key=lambda issue: _LEVELS.index(issue.level))):
        grouped.setdefault(issue.message if issue.level == "info" else number, []).append(issue)
    groups = list(grouped.values())
    for issue, *others in groups[: limits.SHOWN_ITEMS]:
        place = f"{issue.location} and {len(others):,} more" if others else issue.location
        parts = (_cut(part) for part in (issue.level, place, issue.message) if part)
        tell(visible_line(": ".join(parts)))
        frames = issue.traceback.partition("\n")[2].rpartition("\n")[0]
        if frames and frames not in traced and len(traced) < limits.SHOWN_TRACEBACKS:
            traced.add(frames)
            tell("\n".join(map(_cut, frames.splitlines())))
    if omitted := sum(map(len, groups[limits.SHOWN_ITEMS :])):
        tell(f"and {omitted:,} more, which --json lists")


def _cut(text: str) -> str:
    return text if len(text) <= limits.SHOWN_CHARACTERS else text[: limits.SHOWN_CHARACTERS] + "..."
