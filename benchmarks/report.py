"""Figures, their targets, and the Markdown that shows them."""

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

RETINUE = "Retinue"


@dataclass(frozen=True)
class Target:
    """A bound on a row's result."""

    least: float = 0
    most: float = float("inf")

    def holds(self, value: float) -> bool:
        return self.least <= value <= self.most


@dataclass(frozen=True)
class Result:
    value: float
    unit: str
    meaning: str = ""


@dataclass(frozen=True)
class Row:
    label: str
    samples: Mapping[str, Sequence[float]]
    """By column. Less is better."""
    result: Result | None = None
    target: Target | None = None

    @property
    def missed(self) -> bool:
        return bool(self.result and self.target and not self.target.holds(self.result.value))


def lead(label: str, samples: Mapping[str, Sequence[float]], target: Target | None = None) -> Row:
    """A row whose result is the best peer's median over Retinue's."""
    ours, best = _ours_and_best(samples)
    return Row(label, samples, Result(best / ours, "x", "less"), target)


def overhead(label: str, samples: Mapping[str, Sequence[float]], target: Target | None = None) -> Row:
    """A row whose result is Retinue's median over a floor's."""
    ours, floor = _ours_and_best(samples)
    return Row(label, samples, Result(ours / floor, "x", "the floor"), target)


def absolute(label: str, samples: Mapping[str, Sequence[float]], unit: str, target: Target) -> Row:
    """A row whose result is Retinue's own median."""
    return Row(label, samples, Result(median(samples[RETINUE]), unit), target)


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Row]
    note: str = ""

    @property
    def missed(self) -> list[str]:
        return [row.label for row in self.rows if row.missed]

    def markdown(self, *, judged: bool) -> str:
        columns = list(dict.fromkeys(name for row in self.rows for name in row.samples))
        lines = [["Figure", *columns, "Result", "Target"], ["---", *["---:"] * len(columns), "---", "---"]]
        for row in self.rows:
            figures = [_summary(row.samples.get(name, ())) for name in columns]
            lines.append([row.label, *figures, _result(row), _target(row, judged)])
        table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        return "\n\n".join(filter(None, [f"### {self.title}", table, self.note]))


def describe_machine() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}.\n"
        "A cell is the median, then the range and the number of samples."
    )


def tell(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def _ours_and_best(samples: Mapping[str, Sequence[float]]) -> tuple[float, float]:
    others = (median(values) for name, values in samples.items() if name != RETINUE)
    return median(samples[RETINUE]), min(others)


def _summary(values: Sequence[float]) -> str:
    if not values:
        return ""
    low, high = _number(min(values)), _number(max(values))
    spread = "" if low == high else f"{low}-{high}, "
    return f"{_number(median(values))} ({spread}n={len(values)})"


def _result(row: Row) -> str:
    return f"{_number(row.result.value)}{row.result.unit} {row.result.meaning}".strip() if row.result else ""


def _target(row: Row, judged: bool) -> str:
    if not (row.target and row.result):
        return ""
    bound = f"at least {row.target.least:g}" if row.target.least else f"at most {row.target.most:g}"
    verdict = "not judged" if not judged else "**missed**" if row.missed else "met"
    return f"{bound}{row.result.unit}: {verdict}"


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
