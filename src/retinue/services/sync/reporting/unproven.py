"""Turns doubts into the report's unproven places, except those that a comment marks as checked."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import get_args

from msgspec.structs import replace

from retinue.services.sync import limits
from retinue.services.sync.reporting.changes import shortened
from retinue.services.sync.reporting.report import ApiReport, UnprovenPlace
from retinue.services.sync.uses.removed import Doubt, DoubtKind
from retinue.services.sync.uses.sources import SourceFiles
from retinue.services.sync.uses.values import Place

_MARK = re.compile(r"(?:#|//|/\*|<!--) *retinue: *checked +([^\s,*]+(?: *, *[^\s,*]+)*)")


def with_unproven(report: ApiReport, doubts: Iterable[Doubt], sources: SourceFiles) -> ApiReport:
    lines: dict[Place, list[Doubt]] = defaultdict(list)
    for doubt in doubts:
        lines[doubt.place].append(doubt)
    unmarked: dict[Place, list[Doubt]] = {}
    for place in sorted(lines):
        marked = _marked_names(place, sources)
        if left := [one for one in lines[place] if one.removed.name not in marked]:
            unmarked[place] = left
    shown = list(unmarked)[: limits.REPORTED_USES]
    return replace(
        report,
        unproven=tuple(_unproven(place, unmarked[place], sources) for place in shown),
        marked=len(lines) - len(unmarked),
        left_out=replace(report.left_out, unproven=len(unmarked) - len(shown)),
    )


def _marked_names(place: Place, sources: SourceFiles) -> set[str]:
    """Return the names that a comment marks on a line, or by itself on the line above."""
    above = sources.line(place.path, place.line - 1).lstrip("{") if place.line > 1 else ""
    marks = (_MARK.search(sources.line(place.path, place.line)), _MARK.match(above))
    return {name.strip() for mark in marks if mark for name in mark[1].split(",")}


def _unproven(place: Place, doubts: list[Doubt], sources: SourceFiles) -> UnprovenPlace:
    changes = sorted({one.removed.change.sentence for one in doubts})
    return UnprovenPlace(
        path=shortened(place.path),
        line=place.line,
        text=shortened(sources.line(place.path, place.line)),
        kind=min((one.kind for one in doubts), key=get_args(DoubtKind).index),
        changes=tuple(map(shortened, changes[: limits.REPORTED_PLACE_CHANGES])),
        more_changes=len(changes[limits.REPORTED_PLACE_CHANGES :]),
    )
