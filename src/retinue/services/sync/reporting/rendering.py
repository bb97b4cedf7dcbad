"""Renders a report for a terminal, for a pull request and as a commit message."""

import re
from collections.abc import Iterable

from retinue.core.wording import code_span
from retinue.services.sync import limits
from retinue.services.sync.reporting.outline import Item, Quoted, Section, result_section, sections
from retinue.services.sync.reporting.report import SyncReport
from retinue.system.terminal import visible, visible_line

_CUT = "\n\nThe rest is left out. `retinue sync --json` has it.\n"


def as_text(report: SyncReport) -> str:
    lines: list[str] = []
    for section in [*sections(report), result_section(report)]:
        indent = "" if section.is_heading else "  "
        if lines and section.is_heading:
            lines.append("")
        lines.append(indent + _plain(section.title))
        shown = section.items[: limits.SHOWN_MINOR_ITEMS] if section.is_minor else section.items
        for item in shown:
            lines.append(f"{indent}  {_plain(item.parts)}")
            if under := _plain(item.under):
                lines.append(f"{indent}      {under}")
            lines += [f"{indent}    {line}".rstrip() for line in _lines(item.block)]
        if rest := section.left_out + len(section.items) - len(shown):
            lines.append(f"{indent}  and {rest:,} more")
    return "\n".join(lines) + "\n"


def as_markdown(report: SyncReport) -> str:
    """Render a report as Markdown. Lists and outputs are shortened evenly until it fits a pull request."""
    outline = [result_section(report), *sections(report)]
    max_items = max(limits.REPORTED_CHANGES, *(len(section.items) for section in outline))
    while True:
        parts = [_markdown(one, max_items) for one in outline]
        text = "\n\n".join(parts) + "\n"
        if _size(text) <= limits.MARKDOWN_CHARACTERS:
            return text
        if max_items == 1:
            break
        max_items = max_items * 3 // 4
    while _size("\n\n".join(parts) + _CUT) > limits.MARKDOWN_CHARACTERS:
        parts.pop()
    return "\n\n".join(parts) + _CUT


def _markdown(section: Section, max_items: int) -> str:
    title = _spans(section.title)
    lines = [line for item in section.items[:max_items] for line in _bullet(item, max_items)]
    if rest := section.left_out + len(section.items[max_items:]):
        lines.append(f"- and {rest:,} more")
    body = "\n".join(lines)
    if section.is_minor:
        return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
    return f"{'##' if section.is_heading else '###'} {title}\n\n{body}".rstrip()


def _bullet(item: Item, max_items: int) -> list[str]:
    lines = [f"- {_spans(item.parts)}"]
    if item.under:
        lines[0] += f"<br>{_spans(item.under)}"
    if output := _lines(item.block[-max_items * limits.REPORTED_CHARACTERS :]):
        fence = _fence("\n".join(output), 3)
        lines += [f"  {line}" for line in (f"{fence}text", *output, fence)]
    return lines


def _spans(parts: tuple[str, ...]) -> str:
    """Join parts, with quoted ones in code spans, where GitHub sees no markup, mention or link."""
    return "".join(code_span(visible_line(part)) if isinstance(part, Quoted) else part for part in parts)


def _fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def _plain(parts: tuple[str, ...]) -> str:
    return visible_line("".join(parts))


def _lines(block: str) -> list[str]:
    return visible(block.replace("\r\n", "\n").strip("\n")).split("\n") if block.strip() else []


def _size(text: str) -> int:
    """Return the length in UTF-16 code units, which no count of characters exceeds."""
    return len(text.encode("utf-16-le", "replace")) // 2


def commit_message(report: SyncReport, run: str) -> str:
    apis = [api for api in report.apis if api.changed] or report.apis
    names = f"the {apis[0].name} API" if len(apis) == 1 else f"{len(apis)} APIs"
    breaking = sum(api.breaking for api in apis)
    subject = f"Sync with {names}" + (f" ({breaking:,} breaking)" if breaking else "")
    paragraphs = [visible_line(subject)]
    for api in apis:
        lines = [f"{one.sentence} (breaking)" if one.breaks else one.sentence for one in api.changes]
        paragraphs.append(_bullet_list(f"{api.name}:", lines or ["regenerated"], api.left_out.changes))
    if report.edited:
        paragraphs.append(_bullet_list(f"Fixed by {report.agent}:", report.edited, report.more_edited))
    if report.flags:
        flags = (f"{flag.kind.replace('_', ' ')}: {flag.path}" for flag in report.flags)
        paragraphs.append(_bullet_list("To review:", dict.fromkeys(flags)))
    passed = ", ".join(check.name for check in report.checks)
    return "\n\n".join([*paragraphs, f"Passed: {passed}.", *report.notes, f"Retinue-Run: {run}\n"])


def _bullet_list(heading: str, items: Iterable[str], more: int = 0) -> str:
    lines = list(items)
    more += len(lines[limits.SUMMARISED_ITEMS :])
    shown = lines[: limits.SUMMARISED_ITEMS]
    if more:
        shown.append(f"and {more:,} more")
    return "\n".join(map(visible_line, [heading, *(f"- {line}" for line in shown)]))
