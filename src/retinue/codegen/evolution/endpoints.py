"""Matching the operations of two snapshots, and comparing everything around their schemas."""

import re
from collections.abc import Callable, Hashable

from msgspec.structs import replace

from retinue.codegen.evolution.access import SecurityComparison
from retinue.codegen.evolution.changes import Direction, Part
from retinue.codegen.evolution.constraints import join_abridged
from retinue.codegen.evolution.findings import (
    BOTH,
    NEITHER,
    NOWHERE,
    REQUESTS,
    RESPONSES,
    Anchor,
    ComparisonPoint,
)
from retinue.codegen.evolution.renames import pair_up, renamed_properties
from retinue.codegen.evolution.shapes import Contents, OperationShape, SchemaShape, signature
from retinue.codegen.evolution.walk import NO_ARGUMENTS, SchemaWalk

# The name of a path parameter. Any segments that follow it, as in `{name=shelves/*}`, belong to the route.
_PLACEHOLDER = re.compile(r"(?<=\{)([^{}=]*)(?:=\*(?=\}))?(?=[^{}]*\})")


class Endpoints:
    """Compares the operations of two snapshots, and adds its findings to a `SchemaWalk`."""

    def __init__(self, walk: SchemaWalk) -> None:
        self._walk = walk
        self._access = SecurityComparison(walk)
        self.roots: list[tuple[int, Direction, str]] = []
        """A (unit, direction, operation id) triple for each unit that an operation sends directly."""

    def compare(self) -> None:
        walk = self._walk
        self.roots += self._access.compare_schemes()
        for name in walk.new.roots.values():
            if name in walk.old.models and name in walk.new.models:
                self.roots.append((walk.models(name, name), "responses", name))
        pairs = _match_operations(walk.old.compared_operations, walk.new.compared_operations)
        for old in walk.old.compared_operations:
            if new := pairs.get(old):
                self._compare_pair(old, new)
            else:
                walk.note(
                    self._point(old, old, "requests"), "removed", walk.removal_detail(old.route), old.at, BOTH
                )
        kept = set(pairs.values())
        for new in (one for one in walk.new.compared_operations if one not in kept):
            detail = "added" if new.id == new.route or walk.new.graphql else f"added, as {new.route}"
            walk.note(
                self._point(new, new, "requests"), "added", walk.addition_detail(new.route, detail), new.at
            )

    def _point(self, old: OperationShape, new: OperationShape, direction: Direction) -> ComparisonPoint:
        if new.webhook:  # here the API makes the request
            direction = "requests" if direction == "responses" else "responses"
        unit = self._walk.new_unit()
        self.roots.append((unit, direction, new.id))
        return ComparisonPoint(unit, old.id, "operation", Anchor("names", old), BOTH, (new.at,))

    def _compare_pair(self, old: OperationShape, new: OperationShape) -> None:
        note, point = self._walk.note, self._point(old, new, "requests")
        call = replace(point, anchor=Anchor("calls", old))
        if old.name != new.name:
            detail = f"renamed to {new.id}" if old.id != new.id else f"now generated as {new.name}"
            note(point, "renamed", detail, new.at, BOTH if self._walk.new.graphql else NEITHER, code=True)
        elif old.member != new.member:
            note(call, "renamed", f"now generated as {new.member or new.name}", new.at, code=True)
        if _route_key(old) != _route_key(new) and not (self._walk.new.graphql and old.method == new.method):
            note(call, "moved", f"moved from {old.route} to {new.route}", new.at, BOTH)
        elif old.tag != new.tag:
            note(call, "moved", f"moved from the tag {old.tag} to {new.tag}", new.at, code=True)
        if new.deprecated and not old.deprecated:
            note(call, "deprecated", "deprecated", new.at)
        self._servers(call, old, new)
        self._access.compare_requirements(call, old, new)
        self._parameters(call, old, new)
        self._body(_within(call, "body", "argument" if self._walk.new.graphql else "body"), old, new)
        self._responses(replace(self._point(old, new, "responses"), anchor=call.anchor), old, new)

    def _servers(self, point: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        if old.servers != new.servers:
            before, after = old.servers or self._walk.old.servers, new.servers or self._walk.new.servers
            if before != after:
                detail = f"servers from {join_abridged(before) or 'none'} to {join_abridged(after) or 'none'}"
                breaks = REQUESTS if {*before} - {*after} else NEITHER
                self._walk.note(replace(point, part="server"), "changed", detail, new.at, breaks)

    def _parameters(self, point: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        walk = self._walk
        old_parameters, new_parameters = _by_place(old), _by_place(new)
        pairs = {key: key for key in old_parameters if key in new_parameters}
        if _route_key(old) == _route_key(new):  # path parameters are matched by position
            names = zip(_PLACEHOLDER.findall(old.path), _PLACEHOLDER.findall(new.path), strict=True)
            pairs |= {
                ("path", a): ("path", b)
                for a, b in names
                if ("path", a) in old_parameters and ("path", b) in new_parameters
            }
        for place in old.parameters.keys() & new.parameters.keys():
            tables = (
                {name: one for (at, name), (_, one) in table.items() if at == place}
                for table in (old_parameters, new_parameters)
            )
            pairs = {(place, a): (place, b) for a, b in renamed_properties(*tables).items()} | pairs
        removed, added = old_parameters.keys() - pairs.keys(), new_parameters.keys() - pairs.values()
        pairs |= pair_up(sorted(removed), sorted(added), lambda a, b: a[1].lower() == b[1].lower())
        for key, (name, before) in old_parameters.items():
            here = replace(
                _within(point, "parameter", f"{key[0]} parameter {name}"), anchor=Anchor("touches", before)
            )
            if key not in pairs:
                walk.note(here, "removed", "removed", before.at, BOTH)
                continue
            (place, _), (new_name, after) = pairs[key], new_parameters[pairs[key]]
            if place != key[0]:
                walk.note(here, "moved", f"moved to the {place}", after.at, BOTH)
            elif pairs[key] != key:
                walk.note(
                    here,
                    "renamed",
                    f"renamed to {new_name}",
                    after.at,
                    NEITHER if place == "path" else BOTH,
                    code=True,
                )
            walk.property(here, before, after, Anchor("omits", old, name))
        for key in sorted(new_parameters.keys() - pairs.values()):
            name, after = new_parameters[key]
            anchor = Anchor("omits", old, name) if after.required else NOWHERE
            here = replace(_within(point, "parameter", f"{key[0]} parameter {name}"), anchor=anchor)
            detail, breaks = ("added, and required", REQUESTS) if after.required else ("added", NEITHER)
            walk.note(here, "added", detail, after.at, breaks)

    def _body(self, point: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        walk = self._walk
        if walk.new.graphql:
            before, after = (next(iter(one.body.values()), NO_ARGUMENTS) for one in (old, new))
            inside = replace(point, homes=(new.at,))
            walk.properties(inside, before, after, "parameter", f"{point.label} ", old)
        elif old.body and not new.body:
            walk.note(point, "removed", "removed", f"{old.at}/requestBody", BOTH)
        elif new.body and not old.body:
            detail, breaks = ("added, and required", REQUESTS) if new.body_required else ("added", NEITHER)
            walk.note(point, "added", detail, f"{new.at}/requestBody", breaks)
        elif new.body:
            if new.body_required and not old.body_required:
                omitting = replace(point, anchor=Anchor("omits", old, "body"))
                walk.note(omitting, "required", "now required", f"{new.at}/requestBody", REQUESTS)
            elif old.body_required and not new.body_required:
                walk.note(point, "optional", "now optional", f"{new.at}/requestBody", RESPONSES)
            self._contents(point, old.body, new.body, f"{new.at}/requestBody")
            if walk.is_detailed:
                self._encodings(point, old, new)

    def _encodings(self, point: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        before, after = (
            {name for one in operation.body.values() for name in api.resolve(one).properties}
            for api, operation in ((self._walk.old, old), (self._walk.new, new))
        )
        for name in sorted(before & after):
            if old.encodings.get(name) != new.encodings.get(name):
                here = replace(point, part="property")
                detail = f"field {name} now written as {new.encodings.get(name, 'usual')}"
                self._walk.note(here, "changed", detail, f"{new.at}/requestBody", REQUESTS)

    def _responses(self, point: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        note, old_responses, new_responses = self._walk.note, old.responses, new.responses
        pairs = {status: status for status in old_responses if status in new_responses}
        pairs |= pair_up(
            old_responses.keys() - pairs, new_responses.keys() - pairs, lambda a, b: a[:1] == b[:1] == "2"
        )
        for status in [*old_responses, *sorted(new_responses.keys() - pairs.values())]:
            here = _within(point, "status", "result" if self._walk.new.graphql else f"response {status}")
            at = f"{new.at}/responses/{pairs.get(status, status)}"
            breaks = RESPONSES if status.startswith("2") else NEITHER
            if status not in old_responses:
                note(here, "added", "added", at, breaks)
            elif status not in pairs:
                note(here, "removed", "removed", f"{old.at}/responses/{status}", breaks)
            else:
                if pairs[status] != status:
                    note(here, "changed", f"now has the status {pairs[status]}", at, breaks)
                self._contents(
                    replace(here, part="body"), old_responses[status], new_responses[pairs[status]], at
                )
                if self._walk.is_detailed:
                    self._headers(here, old.headers.get(status), new.headers.get(pairs[status]))

    def _headers(self, point: ComparisonPoint, old: SchemaShape | None, new: SchemaShape | None) -> None:
        walk = self._walk
        before, after = (
            {name.lower(): (name, shape) for name, shape in (one.properties if one else {}).items()}
            for one in (old, new)
        )
        for key, (name, shape) in (after | before).items():
            here = _within(point, "header", f"header {name}")
            if key not in after:
                walk.note(here, "removed", "removed", shape.at, BOTH)
            elif key not in before:
                walk.note(here, "added", "added", shape.at, REQUESTS if shape.required else NEITHER)
            else:
                walk.property(here, shape, after[key][1], NOWHERE)

    def _contents(
        self, point: ComparisonPoint, old_contents: Contents, new_contents: Contents, at: str
    ) -> None:
        walk, here = self._walk, replace(point, part="media_type")
        pairs = {kind: kind for kind in old_contents if kind in new_contents}
        removed, added = sorted(old_contents.keys() - pairs), sorted(new_contents.keys() - pairs)
        pairs |= pair_up(
            removed,
            added,
            lambda a, b: _base_type(a) == _base_type(b),
            lambda a, b: len(removed) == len(added) == 1,
        )
        for kind, before in old_contents.items():
            if kind not in pairs:
                walk.note(here, "removed", f"media type {kind} removed", at, BOTH)
                continue
            if _base_type(kind) != _base_type(pairs[kind]):
                walk.note(here, "changed", f"media type from {kind} to {pairs[kind]}", at, BOTH)
            after = new_contents[pairs[kind]]
            walk.shapes(replace(point, homes=(*point.homes, after.at)), before, after)
        for kind in sorted(new_contents.keys() - pairs.values()):
            walk.note(here, "added", f"media type {kind} added", at)


def _within(point: ComparisonPoint, part: Part, words: str) -> ComparisonPoint:
    return replace(point, label=f"{point.label} {words}", part=part)


def _match_operations(
    old_operations: tuple[OperationShape, ...], new_operations: tuple[OperationShape, ...]
) -> dict[OperationShape, OperationShape]:
    """Pair old operations with new ones, trying the strongest kind of evidence first."""
    keys: list[Callable[[OperationShape], Hashable]] = [
        lambda one: (one.id, _route_key(one)),
        lambda one: (one.webhook, one.id),
        _route_key,
        lambda one: (one.about, one.method, _schemas(one)) if one.about else None,
        lambda one: (one.method, _schemas(one)) if _is_distinctive(one) else None,
    ]
    pairs: dict[OperationShape, OperationShape] = {}
    for key in keys:
        taken = set(pairs.values())
        groups: dict[Hashable, tuple[list[OperationShape], list[OperationShape]]] = {}
        for side, operations in enumerate((old_operations, new_operations)):
            for one in operations:
                if one in pairs or one in taken:
                    continue
                if found := key(one):
                    groups.setdefault(found, ([], []))[side].append(one)
        pairs |= {olds[0]: news[0] for olds, news in groups.values() if len(olds) == len(news) == 1}
    return pairs


def _route_key(operation: OperationShape) -> tuple[bool, str, str]:
    return operation.webhook, operation.method, _PLACEHOLDER.sub("", operation.path)


def _schemas(operation: OperationShape) -> tuple[bytes, ...]:
    return tuple(signature(shape) for _, shape in operation.parts_but_headers())


def _is_distinctive(operation: OperationShape) -> bool:
    """Return whether an operation responds with a model, so that equal schemas suggest the same operation."""
    successes = [
        one
        for status, contents in operation.responses.items()
        if status[:1] == "2"
        for one in contents.values()
    ]
    return any((one.items or one).ref for one in successes)


def _by_place(operation: OperationShape) -> dict[tuple[str, str], tuple[str, SchemaShape]]:
    return {
        (place, name.lower() if place == "header" else name): (name, shape)
        for place, group in operation.parameters.items()
        for name, shape in group.properties.items()
    }


def _base_type(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()
