"""Renders a report for a terminal, for a pull request and as a commit message."""

from collections.abc import Iterable

from retinue.services.sync import limits
from retinue.services.sync.reporting.layout import markdown_of, text_of
from retinue.services.sync.reporting.outline import result_section, sections
from retinue.services.sync.reporting.report import SyncReport
from retinue.system.terminal import visible_line


def as_text(report: SyncReport) -> str:
    return text_of([*sections(report), result_section(report)])


def as_markdown(report: SyncReport) -> str:
    return markdown_of([result_section(report), *sections(report)], "sync")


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
    if places := [f"{one.path}:{one.line}" for api in report.apis for one in api.unproven]:
        paragraphs.append(_bullet_list("Accepted without proof:", places, report.unproven - len(places)))
    passed = ", ".join(check.name for check in report.checks)
    return "\n\n".join([*paragraphs, f"Passed: {passed}.", *report.notes, f"Retinue-Run: {run}\n"])


def _bullet_list(heading: str, items: Iterable[str], more: int = 0) -> str:
    lines = list(items)
    more += len(lines[limits.SUMMARISED_ITEMS :])
    shown = lines[: limits.SUMMARISED_ITEMS]
    if more:
        shown.append(f"and {more:,} more")
    return "\n".join(map(visible_line, [heading, *(f"- {line}" for line in shown)]))
