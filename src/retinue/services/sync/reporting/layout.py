"""The sections of a report, and how they look in a terminal and in a pull request."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from retinue.core.wording import code_span
from retinue.services.sync import limits
from retinue.system.terminal import visible, visible_line


class Quoted(str):
    """Text from a schema, a repository or a program, which must never be read as markup."""

    __slots__ = ()


class Item(Struct, frozen=True):
    """One entry in a section's list."""

    parts: tuple[str, ...]
    under: tuple[str, ...] = ()
    """The parts of a second line."""
    block: str = ""
    """A command's output, which is shown as a block."""


class Section(Struct, frozen=True):
    title: tuple[str, ...]
    items: list[Item]
    left_out: int = 0
    is_heading: bool = False
    is_minor: bool = False
    """Whether a reader seldom needs the section, so that it is shortened or collapsed."""


def quoted(texts: Iterable[str], separator: str = ", ") -> tuple[str, ...]:
    return tuple(part for text in texts if text for part in (separator, Quoted(text)))[1:]


def text_of(outline: Sequence[Section]) -> str:
    lines: list[str] = []
    for section in outline:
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


def markdown_of(outline: Sequence[Section], command: str) -> str:
    """Render Markdown, with lists and outputs shortened evenly until it fits a pull request."""
    max_items = max(limits.REPORTED_CHANGES, *(len(section.items) for section in outline))
    while True:
        parts = [_markdown(one, max_items) for one in outline]
        text = "\n\n".join(parts) + "\n"
        if _size(text) <= limits.MARKDOWN_CHARACTERS:
            return text
        if max_items == 1:
            break
        max_items = max_items * 3 // 4
    cut = f"\n\nThe rest is left out. `retinue {command} --json` has it.\n"
    while _size("\n\n".join(parts) + cut) > limits.MARKDOWN_CHARACTERS:
        parts.pop()
    return "\n\n".join(parts) + cut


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
