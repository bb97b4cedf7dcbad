"""Comparing operations: which is which, and what changed around their schemas."""

import re
from collections.abc import Callable, Hashable

from msgspec.structs import replace

from retinue.codegen.evolution.changes import Direction, Part
from retinue.codegen.evolution.constraints import listed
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

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Endpoints:
    def __init__(self, walk: SchemaWalk) -> None:
        self._walk = walk
        self.roots: list[tuple[int, Direction, str]] = []
        """Units, each with the direction in which an operation sends it, and that operation's id."""

    def compare(self) -> None:
        walk = self._walk
        pairs = _matched(walk.old.operations, walk.new.operations)
        for old in walk.old.operations:
            if new := pairs.get(old):
                self._both(old, new)
            else:
                walk.note(self._site(old, old, "requests"), "removed", walk.why_gone(old.route), old.at, BOTH)
        kept = set(pairs.values())
        for new in (one for one in walk.new.operations if one not in kept):
            words = "added" if new.id == new.route or walk.new.graphql else f"added, as {new.route}"
            walk.note(self._site(new, new, "requests"), "added", words, new.at)

    def _site(self, old: OperationShape, new: OperationShape, direction: Direction) -> ComparisonPoint:
        if new.webhook:  # here the API makes the request
            direction = "requests" if direction == "responses" else "responses"
        self.roots.append((unit := self._walk.new_unit(), direction, new.id))
        return ComparisonPoint(unit, old.id, "operation", Anchor("names", old), BOTH, (new.at,))

    def _both(self, old: OperationShape, new: OperationShape) -> None:
        note, site = self._walk.note, self._site(old, new, "requests")
        call = replace(site, anchor=Anchor("calls", old))
        if old.name != new.name:
            words = f"renamed to {new.id}" if old.id != new.id else f"now generated as {new.name}"
            note(site, "renamed", words, new.at, BOTH if self._walk.new.graphql else NEITHER, code=True)
        if _address(old) != _address(new) and not (self._walk.new.graphql and old.method == new.method):
            note(call, "moved", f"moved from {old.route} to {new.route}", new.at, BOTH)
        elif old.tag != new.tag:
            note(call, "moved", f"moved from the tag {old.tag} to {new.tag}", new.at, code=True)
        if new.deprecated and not old.deprecated:
            note(call, "deprecated", "deprecated", new.at)
        self._access(call, old, new)
        self._parameters(call, old, new)
        self._body(_within(call, "body", "argument" if self._walk.new.graphql else "body"), old, new)
        self._responses(replace(self._site(old, new, "responses"), anchor=call.anchor), old, new)

    def _access(self, site: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        if old.servers != new.servers:
            before, after = old.servers or self._walk.old.servers, new.servers or self._walk.new.servers
            if before != after:
                words = f"servers from {listed(before) or 'none'} to {listed(after) or 'none'}"
                breaks = REQUESTS if {*before} - {*after} else NEITHER
                self._walk.note(replace(site, part="server"), "changed", words, new.at, breaks)
        was, now = _needs(old), _needs(new)
        if was != now:
            still_works = all(
                any(
                    all(key in held and {*scopes} <= {*held[key]} for key, scopes in one.items())
                    for one in new.security or [{}]
                )
                for held in old.security or [{}]
            )
            words = f"needs {now}, where it needed {was}"
            self._walk.note(
                replace(site, part="security"), "changed", words, new.at, NEITHER if still_works else REQUESTS
            )

    def _parameters(self, site: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        walk = self._walk
        ours, theirs = _by_place(old), _by_place(new)
        pairs = {key: key for key in ours if key in theirs}
        if _address(old) == _address(new):  # a path's parameters go by position
            names = zip(_PLACEHOLDER.findall(old.path), _PLACEHOLDER.findall(new.path), strict=True)
            pairs |= {
                ("path", a): ("path", b) for a, b in names if ("path", a) in ours and ("path", b) in theirs
            }
        for place in old.parameters.keys() & new.parameters.keys():
            tables = (
                {name: one for (at, name), (_, one) in table.items() if at == place}
                for table in (ours, theirs)
            )
            pairs = {(place, a): (place, b) for a, b in renamed_properties(*tables).items()} | pairs
        gone, come = ours.keys() - pairs.keys(), theirs.keys() - pairs.values()
        pairs |= pair_up(sorted(gone), sorted(come), lambda a, b: a[1].lower() == b[1].lower())
        for key, (name, before) in ours.items():
            here = replace(
                _within(site, "parameter", f"{key[0]} parameter {name}"), anchor=Anchor("touches", before)
            )
            if key not in pairs:
                walk.note(here, "removed", "removed", before.at, BOTH)
                continue
            (place, _), (new_name, after) = pairs[key], theirs[pairs[key]]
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
        for key in sorted(theirs.keys() - pairs.values()):
            name, after = theirs[key]
            anchor = Anchor("omits", old, name) if after.required else NOWHERE
            here = replace(_within(site, "parameter", f"{key[0]} parameter {name}"), anchor=anchor)
            words, breaks = ("added, and required", REQUESTS) if after.required else ("added", NEITHER)
            walk.note(here, "added", words, after.at, breaks)

    def _body(self, site: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        walk = self._walk
        if walk.new.graphql:
            before, after = (next(iter(one.body.values()), NO_ARGUMENTS) for one in (old, new))
            start = len(walk.findings)
            walk.properties(replace(site, homes=(new.at,)), before, after, "parameter", f"{site.label} ")
            for index, found in enumerate(walk.findings[start:], start):
                if found.site.anchor.how == "omits":  # it is the call that lacks it
                    anchor = replace(found.site.anchor, what=old)
                    walk.findings[index] = replace(found, site=replace(found.site, anchor=anchor))
        elif old.body and not new.body:
            walk.note(site, "removed", "removed", f"{old.at}/requestBody", BOTH)
        elif new.body and not old.body:
            words, breaks = ("added, and required", REQUESTS) if new.body_required else ("added", NEITHER)
            walk.note(site, "added", words, f"{new.at}/requestBody", breaks)
        elif new.body:
            if new.body_required and not old.body_required:
                omitting = replace(site, anchor=Anchor("omits", old, "body"))
                walk.note(omitting, "required", "now required", f"{new.at}/requestBody", REQUESTS)
            elif old.body_required and not new.body_required:
                walk.note(site, "optional", "now optional", f"{new.at}/requestBody", RESPONSES)
            self._contents(site, old.body, new.body, f"{new.at}/requestBody")

    def _responses(self, site: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        note, ours, theirs = self._walk.note, old.responses, new.responses
        pairs = {status: status for status in ours if status in theirs}
        pairs |= pair_up(ours.keys() - pairs, theirs.keys() - pairs, lambda a, b: a[:1] == b[:1] == "2")
        for status in [*ours, *sorted(theirs.keys() - pairs.values())]:
            here = _within(site, "status", "result" if self._walk.new.graphql else f"response {status}")
            at = f"{new.at}/responses/{pairs.get(status, status)}"
            breaks = RESPONSES if status.startswith("2") else NEITHER
            if status not in ours:
                note(here, "added", "added", at, breaks)
            elif status not in pairs:
                note(here, "removed", "removed", f"{old.at}/responses/{status}", breaks)
            else:
                if pairs[status] != status:
                    note(here, "changed", f"now has the status {pairs[status]}", at, breaks)
                self._contents(replace(here, part="body"), ours[status], theirs[pairs[status]], at)

    def _contents(self, site: ComparisonPoint, ours: Contents, theirs: Contents, at: str) -> None:
        walk, here = self._walk, replace(site, part="media_type")
        pairs = {kind: kind for kind in ours if kind in theirs}
        gone, come = sorted(ours.keys() - pairs), sorted(theirs.keys() - pairs)
        pairs |= pair_up(
            gone, come, lambda a, b: _bare(a) == _bare(b), lambda a, b: len(gone) == len(come) == 1
        )
        for kind, before in ours.items():
            if kind not in pairs:
                walk.note(here, "removed", f"media type {kind} removed", at, BOTH)
                continue
            if _bare(kind) != _bare(pairs[kind]):
                walk.note(here, "changed", f"media type from {kind} to {pairs[kind]}", at, BOTH)
            after = theirs[pairs[kind]]
            walk.shapes(replace(site, homes=(*site.homes, after.at)), before, after)
        for kind in sorted(theirs.keys() - pairs.values()):
            walk.note(here, "added", f"media type {kind} added", at)


def _within(site: ComparisonPoint, part: Part, words: str) -> ComparisonPoint:
    return replace(site, label=f"{site.label} {words}", part=part)


def _matched(
    ours: tuple[OperationShape, ...], theirs: tuple[OperationShape, ...]
) -> dict[OperationShape, OperationShape]:
    keys: list[Callable[[OperationShape], Hashable]] = [
        lambda one: (one.id, _address(one)),
        lambda one: (one.webhook, one.id),
        _address,
        lambda one: one.about and (one.about, one.method, _schemas(one)),
        lambda one: _is_distinctive(one) and (one.method, _schemas(one)),
    ]
    pairs: dict[OperationShape, OperationShape] = {}
    for key in keys:
        taken, groups = (
            set(pairs.values()),
            dict[Hashable, tuple[list[OperationShape], list[OperationShape]]](),
        )
        for side, endpoints in enumerate((ours, theirs)):
            for one in endpoints:
                if one not in pairs and one not in taken and (found := key(one)):
                    groups.setdefault(found, ([], []))[side].append(one)
        pairs |= {olds[0]: news[0] for olds, news in groups.values() if len(olds) == len(news) == 1}
    return pairs


def _address(endpoint: OperationShape) -> tuple[bool, str, str]:
    return endpoint.webhook, endpoint.method, _PLACEHOLDER.sub("{}", endpoint.path)


def _schemas(endpoint: OperationShape) -> tuple[bytes, ...]:
    return tuple(signature(shape) for _, shape in endpoint.parts())


def _is_distinctive(endpoint: OperationShape) -> bool:
    """Whether it answers with a model. Two that take and give the same models are then one."""
    answers = [
        one
        for status, contents in endpoint.responses.items()
        if status[:1] == "2"
        for one in contents.values()
    ]
    return any((one.items or one).ref for one in answers)


def _by_place(endpoint: OperationShape) -> dict[tuple[str, str], tuple[str, SchemaShape]]:
    return {
        (place, name.lower() if place == "header" else name): (name, shape)
        for place, group in endpoint.parameters.items()
        for name, shape in group.properties.items()
    }


def _needs(endpoint: OperationShape) -> str:
    def words(alternative: dict[str, tuple[str, ...]]) -> str:
        parts = (
            f"{key} ({', '.join(scopes)})" if scopes else key for key, scopes in sorted(alternative.items())
        )
        return " and ".join(parts) or "no credential"

    return " or ".join(sorted(set(map(words, endpoint.security or [{}]))))


def _bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()
