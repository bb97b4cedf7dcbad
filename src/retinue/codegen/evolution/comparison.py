"""Comparing two snapshots. Each change is reported once, with the operations that it affects."""

from collections import defaultdict
from functools import reduce
from operator import or_

from retinue.codegen.document.graph import strongly_connected_components
from retinue.codegen.evolution.changes import Break, Change, Direction
from retinue.codegen.evolution.constraints import join_abridged
from retinue.codegen.evolution.endpoints import Endpoints
from retinue.codegen.evolution.findings import (
    BOTH,
    NEITHER,
    NOWHERE,
    REQUESTS,
    RESPONSES,
    Anchor,
    ChangeFinding,
    ComparisonPoint,
    Difference,
)
from retinue.codegen.evolution.renames import names_agree, pair_up
from retinue.codegen.evolution.shapes import ApiShape, signature
from retinue.codegen.evolution.walk import SchemaWalk

_MIN_DISTINCTIVE_PARTS = 3
"""The properties or values that two equal models need to count as a rename, whatever their names.

Unrelated models often share a smaller shape, such as an id and a name.
"""
_DIRECTIONS: tuple[Direction, ...] = ("requests", "responses")


def compare(old: ApiShape, new: ApiShape) -> list[Change]:
    """Return the changes between two snapshots, the breaking ones first."""
    return [difference.change for difference in differences(old, new)]


def differences(old: ApiShape, new: ApiShape) -> list[Difference]:
    """Return the changes as `compare` does, each with what ties it to the code that uses it."""
    walk = SchemaWalk(old, new)
    endpoints = Endpoints(walk)
    endpoints.compare()
    _compare_models(walk)
    if old.servers != new.servers:
        point = ComparisonPoint(walk.new_unit(), "servers", "server", NOWHERE)
        endpoints.roots += [(point.unit, "requests", one.id) for one in new.operations if not one.servers]
        detail = f"from {join_abridged(old.servers) or 'none'} to {join_abridged(new.servers) or 'none'}"
        walk.note(
            point, "changed", detail, "/servers", REQUESTS if {*old.servers} - {*new.servers} else NEITHER
        )
    reachability = _Reachability(walk, endpoints.roots)
    groups = defaultdict(list)
    for finding in walk.findings:
        # `allOf` or a shared parameter repeats a change that was written in one place.
        header = _header_of(finding.point)  # one definition may serve under several names
        groups[finding.location, finding.kind, finding.detail, header].append(finding)
    found = [_merge_findings(group, reachability, old) for group in groups.values()]
    return sorted(
        found,
        key=lambda one: (not one.change.breaks, one.change.subject, one.change.detail, one.change.location),
    )


def _compare_models(walk: SchemaWalk) -> None:
    old, new = walk.old.models, walk.new.models
    for name in sorted(old.keys() & new.keys(), reverse=True):
        unit = walk.models(name, name)
        if old[name].names[:1] != new[name].names[:1] and old[name].names and new[name].names:
            point = ComparisonPoint(unit, name, "model", Anchor("names", old[name]), BOTH, (new[name].at,))
            walk.note(point, "renamed", f"now generated as {new[name].names[0]}", new[name].at, code=True)
    walk.finish()
    removed = sorted(old.keys() - new.keys() - walk.renamed.keys())
    added = sorted(new.keys() - old.keys() - {*walk.renamed.values()})
    signatures = {name: signature(old[name]) for name in removed} | {
        name: signature(new[name]) for name in added
    }
    walk.renamed |= pair_up(
        removed,
        added,
        lambda a, b: old[a].names[:1] == new[b].names[:1],
        lambda a, b: (
            signatures[a] == signatures[b]
            and (len(old[a].properties or old[a].values) >= _MIN_DISTINCTIVE_PARTS or names_agree(a, b))
        ),
    )
    for name, other in list(walk.renamed.items()):
        walk.models(name, other)
    walk.finish()
    for name in sorted(old.keys() - new.keys()):
        if other := walk.renamed.get(name, ""):
            point = ComparisonPoint(
                walk.models(name, other), name, "model", Anchor("names", old[name]), BOTH, (new[other].at,)
            )
            walk.note(
                point,
                "renamed",
                f"renamed to {other}",
                new[other].at,
                code=old[name].names[:1] != new[other].names[:1],
            )
        else:
            point = ComparisonPoint(walk.new_unit(), name, "model", Anchor("names", old[name]))
            walk.note(point, "removed", walk.removal_detail(name), old[name].at, code=True)
    for name in sorted(new.keys() - old.keys() - {*walk.renamed.values()}):
        point = ComparisonPoint(
            walk.new_unit(), name, "model", Anchor("names", new[name]), BOTH, (new[name].at,)
        )
        walk.note(point, "added", walk.addition_detail(name), new[name].at)


class _Reachability:
    """The operations that reach each unit in each direction, as a bit set."""

    def __init__(self, walk: SchemaWalk, roots: list[tuple[int, Direction, str]]) -> None:
        self._ids = sorted({name for _, _, name in roots})
        bits = {name: 1 << index for index, name in enumerate(self._ids)}
        self.of = {direction: [0] * len(walk.edges) for direction in _DIRECTIONS}
        for unit, direction, name in roots:
            self.of[direction][unit] |= bits[name]
        self._spread(walk, "responses")
        for unit, arguments in walk.arguments:
            self.of["requests"][arguments] |= self.of["responses"][unit]
        self._spread(walk, "requests")

    def names(self, bits: int) -> tuple[str, ...]:
        return tuple(name for name, bit in zip(self._ids, f"{bits:b}"[::-1], strict=False) if bit == "1")

    def _spread(self, walk: SchemaWalk, direction: Direction) -> None:
        reached = self.of[direction]
        edges = {
            str(unit): [str(target) for target, sent in successors.items() if direction in sent]
            for unit, successors in enumerate(walk.edges)
        }
        for group in reversed(strongly_connected_components(edges)):
            bits = reduce(or_, (reached[int(unit)] for unit in group))
            for unit in group:
                for each in (unit, *edges[unit]):
                    reached[int(each)] |= bits


def _merge_findings(group: list[ChangeFinding], reachability: _Reachability, old: ApiShape) -> Difference:
    """Merge the findings about one change into a single difference."""
    breaks, operations = set[Break](), 0
    for finding in group:
        for direction in finding.point.directions:
            if bits := reachability.of[direction][finding.point.unit]:
                operations |= bits
                breaks |= finding.breaks & {direction}
    if not breaks and any(_breaks_code(one, is_sent=bool(operations)) for one in group):
        breaks.add("code")

    def is_inherited(finding: ChangeFinding) -> tuple[bool, str]:
        homes = finding.point.homes
        return not (homes and f"{finding.location}/".startswith(f"{homes[0]}/")), finding.point.label

    first = min(group, key=is_inherited)
    subject = first.point.label
    if first.point.part == "parameter" and len({one.point.label for one in group}) > 1 and not old.graphql:
        subject = " ".join(subject.split(" ")[-3:])  # several operations share it, so drop the operation's id
    elif first.point.part == "header" and len({one.point.label for one in group}) > 1:
        subject = f"response header {_header_of(first.point)}"
    change = Change(
        kind=first.kind,
        part=first.point.part,
        subject=subject,
        detail=first.detail,
        location=first.location,
        breaks=tuple(sorted(breaks)),
        operations=reachability.names(operations),
    )
    homes = frozenset(home for one in group for home in one.point.homes)
    return Difference(change, frozenset(one.point.anchor for one in group), homes)


def _header_of(point: ComparisonPoint) -> str:
    return point.label.rpartition(" header ")[2] if point.part == "header" else ""


def _breaks_code(finding: ChangeFinding, *, is_sent: bool) -> bool:
    if finding.breaks_code or (finding.kind in ("removed", "renamed") and finding.point.part == "property"):
        return True
    # A model that no operation reaches is never sent, but code may still use its definition.
    harmless = RESPONSES if finding.kind == "added" else NEITHER
    return not is_sent and bool(finding.breaks & finding.point.directions - harmless)
