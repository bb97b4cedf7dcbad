"""A report for a terminal, and for a pull request."""

import re

from retinue.services.sync import limits
from retinue.services.sync.reporting.outline import Item, Quoted, Section, sections, verdict
from retinue.services.sync.reporting.report import SyncReport
from retinue.system.terminal import visible, visible_line

_CUT = "\n\nThe rest is left out. `retinue sync --json` has it.\n"


def as_text(report: SyncReport) -> str:
    lines: list[str] = []
    for section in [*sections(report), verdict(report)]:
        indent = "" if section.is_heading else "  "
        lines += [""] * bool(lines and section.is_heading) + [indent + _plain(section.title)]
        shown = section.items[: limits.SHOWN_MINOR_ITEMS] if section.is_minor else section.items
        for item in shown:
            lines.append(f"{indent}  {_plain(item.parts)}")
            lines += [f"{indent}      {line}" for line in filter(None, [_plain(item.under)])]
            lines += [f"{indent}    {line}".rstrip() for line in _lines(item.block)]
        if rest := section.left_out + len(section.items) - len(shown):
            lines.append(f"{indent}  and {rest:,} more")
    return "\n".join(lines) + "\n"


def as_markdown(report: SyncReport) -> str:
    """Lists and outputs are shortened alike until it fits a pull request."""
    every = [verdict(report), *sections(report)]
    room = max(limits.REPORTED_CHANGES, *(len(section.items) for section in every))
    while (
        _size(text := "\n\n".join(parts := [_markdown(one, room) for one in every]) + "\n")
        > limits.MARKDOWN_CHARACTERS
    ):
        if room == 1:
            while _size(text := "\n\n".join(parts) + _CUT) > limits.MARKDOWN_CHARACTERS:
                parts.pop()
            break
        room = room * 3 // 4
    return text


def _markdown(section: Section, room: int) -> str:
    title = _spans(section.title)
    lines = [line for item in section.items[:room] for line in _bullet(item, room)]
    if rest := section.left_out + len(section.items[room:]):
        lines.append(f"- and {rest:,} more")
    body = "\n".join(lines)
    if section.is_minor:
        return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
    return f"{'##' if section.is_heading else '###'} {title}\n\n{body}".rstrip()


def _bullet(item: Item, room: int) -> list[str]:
    lines = [f"- {_spans(item.parts)}" + f"<br>{_spans(item.under)}" * bool(item.under)]
    if output := _lines(item.block[-room * limits.REPORTED_CHARACTERS :]):
        fence = _fence("\n".join(output), 3)
        lines += [f"  {line}" for line in (f"{fence}text", *output, fence)]
    return lines


def _spans(parts: tuple[str, ...]) -> str:
    """In a code span nothing is markup, and GitHub makes no mention or link of it."""
    return "".join(_span(visible_line(part)) if isinstance(part, Quoted) else part for part in parts)


def _span(text: str) -> str:
    fence, gap = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{gap}{text or ' '}{gap}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _plain(parts: tuple[str, ...]) -> str:
    return visible_line("".join(parts))


def _lines(block: str) -> list[str]:
    return visible(block.replace("\r\n", "\n").strip("\n")).split("\n") if block.strip() else []


def _size(text: str) -> int:
    """In UTF-16's units, which is the most that anybody counts."""
    return len(text.encode("utf-16-le", "replace")) // 2
