"""Phrases that many messages share."""

import re
from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in `1 file` or `2 files`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def money(cost: float | None, *, is_estimate: bool = False) -> str:
    if cost is None:
        return "unknown"
    amount = f"${cost:.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"
    return f"~{amount}" if is_estimate else amount


def code_span(text: str) -> str:
    """Return a line as Markdown in which nothing is read as markup, a mention or a link."""
    fence = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", text))])
    gap = " " if "`" in text else ""
    return f"{fence}{gap}{text or ' '}{gap}{fence}"


def abridged(items: Sequence[str], limit: int) -> list[str]:
    """Return the first `limit` items, followed by a count of the others if there are any."""
    if len(items) <= limit:
        return list(items)
    return [*items[:limit], f"and {len(items) - limit:,} more"]
