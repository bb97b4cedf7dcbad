"""Phrases that many messages share."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in `1 file` or `2 files`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"


def abridged(items: Sequence[str], limit: int) -> list[str]:
    """Return the first `limit` items, followed by a count of the others if there are any."""
    if len(items) <= limit:
        return list(items)
    return [*items[:limit], f"and {len(items) - limit:,} more"]
