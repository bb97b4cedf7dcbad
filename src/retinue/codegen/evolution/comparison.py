"""What changed between two snapshots: each change once, with the operations that it reaches."""

from collections import defaultdict
from functools import reduce
from operator import or_

from retinue.codegen.document.model.graph import cycles_in_order
from retinue.codegen.evolution.changes import Break, Change, Direction
from retinue.codegen.evolution.constraints import listed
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

_TELLING_PARTS = 3
"""Unrelated models often share a smaller shape, such as an id and a name."""
_DIRECTIONS: tuple[Direction, ...] = ("requests", "responses")


def compare(old: ApiShape, new: ApiShape) -> list[Change]:
    """The breaking ones first."""
    return [difference.change for difference in differences(old, new)]


def differences(old: ApiShape, new: ApiShape) -> list[Difference]:
    walk = SchemaWalk(old, new)
    endpoints = Endpoints(walk)
    endpoints.compare()
    _models(walk)
    if old.servers != new.servers:
        site = ComparisonPoint(walk.new_unit(), "servers", "server", NOWHERE)
        endpoints.roots += [(site.unit, "requests", one.id) for one in new.operations if not one.servers]
        words = f"from {listed(old.servers) or 'none'} to {listed(new.servers) or 'none'}"
        walk.note(
            site, "changed", words, "/servers", REQUESTS if {*old.servers} - {*new.servers} else NEITHER
        )
    reach, groups = _Reach(walk, endpoints.roots), defaultdict(list)
    for finding in walk.findings:
        # What `allOf` or a shared parameter puts in several places was written in one.
        groups[finding.location, finding.kind, finding.detail].append(finding)
    found = [_joined(group, reach, old) for group in groups.values()]
    return sorted(
        found,
        key=lambda one: (not one.change.breaks, one.change.subject, one.change.detail, one.change.location),
    )


def _models(walk: SchemaWalk) -> None:
    old, new = walk.old.models, walk.new.models
    for name in sorted(old.keys() & new.keys(), reverse=True):
        walk.models(name, name)
    walk.finish()
    gone, come = (
        sorted(old.keys() - new.keys() - walk.renamed.keys()),
        sorted(new.keys() - old.keys() - {*walk.renamed.values()}),
    )
    marks = {name: signature(old[name]) for name in gone} | {name: signature(new[name]) for name in come}
    walk.renamed |= pair_up(
        gone,
        come,
        lambda a, b: old[a].names[:1] == new[b].names[:1],
        lambda a, b: (
            marks[a] == marks[b]
            and (len(old[a].properties or old[a].values) >= _TELLING_PARTS or names_agree(a, b))
        ),
    )
    for name, other in list(walk.renamed.items()):
        walk.models(name, other)
    walk.finish()
    for name in sorted(old.keys() - new.keys()):
        if other := walk.renamed.get(name, ""):
            site = ComparisonPoint(
                walk.models(name, other), name, "model", Anchor("names", old[name]), BOTH, (new[other].at,)
            )
            walk.note(
                site,
                "renamed",
                f"renamed to {other}",
                new[other].at,
                code=old[name].names[:1] != new[other].names[:1],
            )
        else:
            site = ComparisonPoint(walk.new_unit(), name, "model", Anchor("names", old[name]))
            walk.note(site, "removed", walk.why_gone(name), old[name].at, code=True)
    for name in sorted(new.keys() - old.keys() - {*walk.renamed.values()}):
        site = ComparisonPoint(
            walk.new_unit(), name, "model", Anchor("names", new[name]), BOTH, (new[name].at,)
        )
        walk.note(site, "added", "added", new[name].at)


class _Reach:
    """For each direction and unit, the operations that lead there, as the bits of a number."""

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
            str(unit): [str(target) for target, sent in onward.items() if direction in sent]
            for unit, onward in enumerate(walk.edges)
        }
        for group in reversed(cycles_in_order(edges)):
            bits = reduce(or_, (reached[int(unit)] for unit in group))
            for unit in group:
                for each in (unit, *edges[unit]):
                    reached[int(each)] |= bits


def _joined(group: list[ChangeFinding], reach: _Reach, old: ApiShape) -> Difference:
    breaks, operations = set[Break](), 0
    for finding in group:
        for direction in finding.site.directions:
            if bits := reach.of[direction][finding.site.unit]:
                operations |= bits
                breaks |= finding.breaks & {direction}
    if not breaks and any(_breaks_code(one, is_sent=bool(operations)) for one in group):
        breaks.add("code")

    def is_borrowed(finding: ChangeFinding) -> tuple[bool, str]:
        homes = finding.site.homes
        return not (homes and f"{finding.location}/".startswith(f"{homes[0]}/")), finding.site.label

    first = min(group, key=is_borrowed)
    subject = first.site.label
    if first.site.part == "parameter" and len({one.site.label for one in group}) > 1 and not old.graphql:
        subject = " ".join(subject.split(" ")[-3:])  # it is no one operation's
    change = Change(
        kind=first.kind,
        part=first.site.part,
        subject=subject,
        detail=first.detail,
        location=first.location,
        breaks=tuple(sorted(breaks)),
        operations=reach.names(operations),
    )
    homes = frozenset(home for one in group for home in one.site.homes)
    return Difference(change, frozenset(one.site.anchor for one in group), homes)


def _breaks_code(finding: ChangeFinding, *, is_sent: bool) -> bool:
    if finding.breaks_code or (finding.kind in ("removed", "renamed") and finding.site.part == "property"):
        return True
    # What no operation reaches is on no wire, though code may use its definition.
    harmless = RESPONSES if finding.kind == "added" else NEITHER
    return not is_sent and bool(finding.breaks & finding.site.directions - harmless)
