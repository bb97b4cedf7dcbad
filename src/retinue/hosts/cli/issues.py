"""Shows the issues of a document or a generation in the terminal, grouped by kind."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from retinue.codegen.runner import limits
from retinue.hosts.cli.output import tell
from retinue.system.terminal import visible_line

if TYPE_CHECKING:
    from retinue.codegen.document.issues import Issue

_SHOWN_OF_A_KIND = 3
# What sets apart the messages of one kind: names, quotations, locations and numbers
_PARTICULARS = r"""`[^`]*`|(?<!\w)'[^']*'|"[^"]*"|\S*/\S*|\d+"""
_FROM_GENERATOR = r"[\w.-]+: "
_IN_OPENAPI = r"/(paths|webhooks|components|definitions|parameters|responses|servers|security)\b"
_ADVICE = (
    "If the schema is wrong and is not yours to edit, correct it with an overlay: "
    "`generate --overlay FILE`, or `overlays` in retinue.toml."
)


def tell_issues(issues: Sequence["Issue"]) -> None:
    """Print errors, then warnings, then notes. The manifest has each issue in full."""
    errors, warnings, notes = (
        [one for one in issues if one.level == level] for level in ("error", "warning", "info")
    )
    # An error that only follows from another comes after the causes.
    errors.sort(key=lambda one: one.message.startswith("Left out, because"))
    groups = [*_kinds(errors), *sorted(_kinds(warnings), key=len, reverse=True)]
    traced: set[str] = set()
    for group in groups[: limits.SHOWN_ITEMS]:
        for line in _kind_lines(group, traced):
            tell(line)
    if omitted := sum(map(len, groups[limits.SHOWN_ITEMS :])):
        tell(f"and {omitted:,} more, which --json lists")
    for line in _note_lines(notes):
        tell(line)
    if any(re.match(_IN_OPENAPI, one.location) and not _is_generators(one) for one in (*errors, *warnings)):
        tell(_ADVICE)


def _kinds(issues: Iterable["Issue"]) -> list[list["Issue"]]:
    return _grouped(issues, lambda one: re.sub(_PARTICULARS, "", _cut(one.message)))


def _grouped(issues: Iterable["Issue"], key: Callable[["Issue"], str]) -> list[list["Issue"]]:
    groups: dict[str, list[Issue]] = {}
    for issue in issues:
        groups.setdefault(key(issue), []).append(issue)
    return list(groups.values())


def _kind_lines(group: list["Issue"], traced: set[str]) -> Iterator[str]:
    """Yield one message with a few of its places, or else a few of the messages that are alike."""
    first, shown = group[0], group[:_SHOWN_OF_A_KIND]
    if len(group) > 1 and all(one.message == first.message for one in group):
        yield _line(first.level, f"{len(group):,} places", first.message)
        yield from (f"    {_line(one.location or 'the document')}" for one in shown)
        rest = "more"
    else:
        yield from (_line(one.level, one.location, one.message) for one in shown)
        rest = "more of this kind"
    if len(group) > len(shown):
        yield f"    and {len(group) - len(shown):,} {rest}, which --json lists"
    for issue in shown:
        frames = issue.traceback.partition("\n")[2].rpartition("\n")[0]
        if frames and frames not in traced and len(traced) < limits.SHOWN_TRACEBACKS:
            traced.add(frames)
            yield from map(_cut, frames.splitlines())


def _note_lines(notes: list["Issue"]) -> Iterator[str]:
    """Yield a line for each kind of item that a generator left out, and one for how the schema was read."""
    omissions = _grouped(filter(_is_generators, notes), lambda one: one.message)
    for first, *others in omissions[: limits.SHOWN_ITEMS]:
        place = f"{first.location} and {len(others):,} more" if others else first.location
        yield _line("info", place, first.message)
    if omitted := sum(map(len, omissions[limits.SHOWN_ITEMS :])):
        yield f"and {omitted:,} more, which --json lists"
    readings = [one for one in notes if not _is_generators(one)]
    if len(readings) == 1:
        yield _line("info", readings[0].location, readings[0].message)
    elif readings:
        common = max(_kinds(readings), key=len)[0]
        summary = f"{len(readings):,} notes on how the schema was read, which --json lists, such as"
        yield _line("info", summary, common.message)


def _is_generators(issue: "Issue") -> bool:
    """Return whether the issue comes from a generator, whose name then starts the message."""
    return bool(re.match(_FROM_GENERATOR, issue.message))


def _line(*parts: str) -> str:
    return visible_line(": ".join(_cut(part) for part in parts if part))


def _cut(text: str) -> str:
    return text if len(text) <= limits.SHOWN_CHARACTERS else text[: limits.SHOWN_CHARACTERS] + "..."
