"""A report as text or Markdown, cut to fit one screen."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple
from unicodedata import east_asian_width

from retinue.core.runs.run import short
from retinue.core.runs.usage import cost_text
from retinue.core.wording import abridged, code_span, counted, money
from retinue.hosts.cli.wording import clock, denials, held
from retinue.services.history.report import HEADINGS, PeriodReport, ReportItem
from retinue.services.history.standings import Heading
from retinue.system.terminal import visible_line

_TITLES: dict[Heading, str] = {
    "needs_you": "Needs you",
    "ready": "Ready to land",
    "failed": "Failed",
    "under_way": "Under way",
    "landed": "Landed",
    "finished": "Also finished",
}
_STATUSES = {
    "approval": "asks for approval",
    "input": "asks",
    "blocked": "is blocked",
    "reconciliation": "has a call in doubt",
    "skipped": "skipped until the plan is run again",
    "queued": "queued for a worker",
    "pending": "not started yet",
    "merged": "merged by hand",
    "opened": "pull request",
    "deleted": "its branch is gone",
}
_SHARES = {"needs_you": 4, "ready": 2, "failed": 2}
_DETAIL_LINES = {"needs_you": 3, "failed": 2}
_NAMED_TASKS = 4
_MARKDOWN_CHARACTERS = 300
_REST = "to see all, add --full"


class _Entry(NamedTuple):
    """What is said of one item. `subject` and `detail` are users' text."""

    run: str
    subject: str
    figures: str
    status: str
    detail: str
    command: str | None
    is_brief: bool
    """Whether it is all on one line."""
    detail_lines: int
    """The most lines that its status and detail may take on a screen."""
    stands_for: int


def as_text(report: PeriodReport, screen: tuple[int, int] | None, *, with_workspaces: bool) -> str:
    """`screen` is its columns and lines. A command is never cut."""
    columns = screen[0] if screen else None
    lines = [_opening(report)]
    for heading, entries, rest in _sections(report, screen, with_workspaces):
        title = f"{_TITLES[heading]} ({report.counts[heading]:,})"
        lines += ["", f"{title}: {rest:,} not shown; {_REST}" if rest else title]
        lines += [line for entry in entries for line in _lines(entry, columns)]
    return "\n".join(lines)


def as_markdown(report: PeriodReport, screen: tuple[int, int] | None, *, with_workspaces: bool) -> str:
    def quoted(text: str) -> str:
        return code_span(_cut(text, _MARKDOWN_CHARACTERS if screen else None))

    lines = [_opening(report).replace("~", "\\~").replace("$", "\\$")]
    for heading, entries, rest in _sections(report, screen, with_workspaces):
        lines += ["", f"## {_TITLES[heading]} ({report.counts[heading]:,})", ""]
        for entry in entries:
            said = ": ".join(filter(None, [entry.status, entry.detail and quoted(entry.detail)]))
            figures = entry.figures.replace("~", "\\~").replace("$", "\\$")
            lines.append(f"- {entry.run} {quoted(entry.subject)}" + (f" ({figures})" if figures else ""))
            lines += [f"  - {each}" for each in (said, entry.command and code_span(entry.command)) if each]
        if rest:
            lines.append(f"- {rest:,} not shown; {_REST}")
    return "\n".join(lines)


def _opening(report: PeriodReport) -> str:
    cost = report.cost
    parts = [f"{money(cost.cost, is_estimate=bool(cost.estimated_cost))} billed"] if cost.cost else []
    if cost.unpriced_tokens:
        parts.append(counted(cost.unpriced_tokens, "unpriced token"))
    if cost.login_cost:
        parts.append(f"{money(cost.login_cost, is_estimate=bool(cost.estimated_login_cost))} by login")
    elif cost.login_tokens:
        parts.append(f"{counted(cost.login_tokens, 'token')} by login")
    figures = ", ".join(filter(None, [*(parts or ["nothing billed"]), denials(report.denied_calls)]))
    calm = "" if report.needs_you else " Nothing needs you."
    return f"Since {clock(report.since)}: {figures}.{calm}"


def _sections(
    report: PeriodReport, screen: tuple[int, int] | None, with_workspaces: bool
) -> Iterator[tuple[Heading, list[_Entry], int]]:
    """Yield each section with the entries that fit, and the number of tasks and runs that do not."""
    sections = {
        heading: [_entry(heading, item, with_workspaces) for item in getattr(report, heading)]
        for heading in HEADINGS
        if report.counts[heading]
    }
    shown = _fitting(sections, screen[0], screen[1] - 1 - 2 * len(sections)) if screen else sections
    for heading, entries in shown.items():
        yield heading, entries, report.counts[heading] - sum(entry.stands_for for entry in entries)


def _fitting(
    sections: Mapping[Heading, Sequence[_Entry]], columns: int, room: int
) -> dict[Heading, list[_Entry]]:
    """Share out the lines. Each section's first entry comes first, and what needs a person gets most."""
    turns = []
    for order, (heading, entries) in enumerate(sections.items()):
        used = 0
        for entry in entries:
            height = len(_lines(entry, columns))
            turns.append((used / _SHARES.get(heading, 1), order, heading, entry, height))
            used += height
    shown: dict[Heading, list[_Entry]] = {heading: [] for heading in sections}
    full = set()
    for _, _, heading, entry, height in sorted(turns):
        if heading in full or height > room:
            full.add(heading)
        else:
            shown[heading].append(entry)
            room -= height
    return shown


def _entry(heading: Heading, item: ReportItem, with_workspaces: bool) -> _Entry:
    status = held(item.hold) if item.hold else _STATUSES.get(item.status, item.status)
    is_unstarted = item.status in ("pending", "skipped")
    if item.runs or is_unstarted:
        subject = counted(item.count, "task" if len(item.names) == item.count else "run")
        subject += f": {', '.join(abridged(item.names, _NAMED_TASKS))}" if item.names else ""
    else:
        subject = f"{item.names[0] if item.names else item.agent}: {item.title}"
    if with_workspaces and not item.runs:
        subject = f"[{os.path.basename(item.workspace)}] {subject}"
    if item.status == "landed":
        status = ""
    elif item.status == "verified":
        status = "verified" if item.detail else ""
    has_spent = item.usage.tokens != 0
    figures = [cost_text(item.usage) if has_spent else "", denials(item.denied_calls)]
    # It is always `retinue show`, and its line is better spent on another failure.
    command = None if heading == "failed" else item.next
    return _Entry(
        run=short(item.run),
        subject=_one_line(subject),
        figures=", ".join(filter(None, figures)),
        status=status,
        detail=_one_line(item.detail or ""),
        command=command and visible_line(command),
        is_brief=not (item.detail or item.hold) and (heading == "ready" or not command),
        detail_lines=_DETAIL_LINES.get(heading, 1),
        stands_for=item.count,
    )


def _lines(entry: _Entry, columns: int | None) -> list[str]:
    start, indent = f"  {entry.run}  ", " " * 12
    notes = [entry.status, entry.figures] if entry.is_brief else [entry.figures]
    end = f"  ({', '.join(filter(None, notes))})" if any(notes) else ""
    if entry.is_brief and entry.command:
        start = f"  {entry.command}  "
    first = start + _cut(entry.subject, columns and columns - _width(start + end)) + end
    if entry.is_brief:
        return [first]
    said = ": ".join(filter(None, [entry.status, entry.detail]))
    wrapped = _wrapped(said, max(columns - len(indent), 12), entry.detail_lines) if columns else [said]
    return [first, *(indent + each for each in (*wrapped, entry.command) if each)]


def _wrapped(text: str, columns: int, most: int) -> list[str]:
    if most == 1 or _width(text) <= columns:
        return [_cut(text, columns)]
    fitting = _cut(text, columns)[:-1]
    line = fitting.rpartition(" ")[0] or fitting
    return [line, *_wrapped(text[len(line) :].lstrip(), columns, most - 1)]


def _one_line(text: str) -> str:
    return visible_line(" ".join(text.split()))


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(each) in "WF") for each in text)


def _cut(text: str, columns: int | None) -> str:
    if columns is None or _width(text) <= (columns := max(columns, 12)):
        return text
    widths = accumulate(map(_width, text[:columns]))
    return text[: sum(width < columns for width in widths)] + "…"
