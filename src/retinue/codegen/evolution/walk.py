"""Comparing two schemas side by side. Each pair of models is visited once, so recursion ends."""

from msgspec.structs import replace

from retinue.codegen.evolution.changes import Kind, Part
from retinue.codegen.evolution.constraints import constraints, describe, retyping
from retinue.codegen.evolution.discriminators import selection_changes
from retinue.codegen.evolution.findings import (
    BOTH,
    NEITHER,
    NOWHERE,
    REQUESTS,
    RESPONSES,
    Anchor,
    ChangeFinding,
    ComparisonPoint,
    Directions,
)
from retinue.codegen.evolution.renames import folded, matched_members, pair_up, renamed_properties, resemble
from retinue.codegen.evolution.shapes import ApiShape, OperationShape, SchemaShape, value_text
from retinue.core.errors import RetinueError

COMPARED_PAIRS = 500_000
"""The pairs of schemas that one comparison may follow references into. Past it, the comparison fails."""

NO_ARGUMENTS = SchemaShape("object")
_ANY = SchemaShape("any")
_ONLY = {"responses": "read-only", "requests": "write-only"}


class SchemaWalk:
    """Compares the schemas of two snapshots.

    It works in numbered units, each a pair of models or a part of an operation. The edges between units later
    show which operations a finding affects.
    """

    def __init__(self, old: ApiShape, new: ApiShape, *, is_trial: bool = False) -> None:
        """A trial walk only finds out whether one model can replace another."""
        self.old, self.new = old, new
        self.is_detailed = min(old.edition, new.edition) >= 1
        """Whether both snapshots have what edition 1 added."""
        self.findings: list[ChangeFinding] = []
        self.edges: list[dict[int, Directions]] = []
        """For each unit, the units that it leads to, and in which directions."""
        self.arguments: list[tuple[int, int]] = []
        """Pairs of a unit and the unit for the arguments of one of its GraphQL fields."""
        self.renamed: dict[str, str] = {}
        self._is_trial = is_trial
        self._units: dict[tuple[SchemaShape, SchemaShape], int] = {}
        self._pending: list[tuple[ComparisonPoint, SchemaShape, SchemaShape]] = []
        self._trials: dict[tuple[SchemaShape, SchemaShape], Directions] = {}

    def new_unit(self) -> int:
        if len(self.edges) >= COMPARED_PAIRS:
            message = f"The two versions have over {COMPARED_PAIRS:,} pairs of schemas to compare."
            raise RetinueError("too_large", message, "Narrow the API with `include`.")
        self.edges.append({})
        return len(self.edges) - 1

    def note(
        self,
        point: ComparisonPoint,
        kind: Kind,
        detail: str,
        at: str,
        breaks: Directions = NEITHER,
        *,
        code: bool = False,
    ) -> None:
        """Record a finding. `code` says that it removes a generated name."""
        self.findings.append(ChangeFinding(point, kind, detail, at, breaks, code))

    def removal_detail(self, name: str) -> str:
        """Say why the newer version lacks a model or a route."""
        return "left out, because its schema is broken" if name in self.new.broken else "removed"

    def addition_detail(self, name: str, usual: str = "added") -> str:
        """Say why the older version lacks a model or a route."""
        return "not compared, because its older schema is broken" if name in self.old.broken else usual

    def models(self, old_name: str, new_name: str) -> int:
        """Queue two models for comparison, and return their unit."""
        old, new = self.old.models[old_name], self.new.models[new_name]
        return self._enter(ComparisonPoint(0, old_name, "model", Anchor("holds", old)), old, new)

    def finish(self) -> None:
        """Compare all the pairs that are queued."""
        while self._pending:
            point, old, new = self._pending.pop()
            if point.part == "model" and not self._is_trial:
                self._annotations(point, old, new)
                self._nullability(point, old.null, new.null, new.at)
            self._contents(point, old, new)

    def shapes(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        if not (old.ref and self._is_same_model(old.ref, new.ref)):
            before, after = self.old.chain(old), self.new.chain(new)
            self._nullability(point, any(one.null for one in before), any(one.null for one in after), new.at)
        elif not any(one.null for one in self.new.chain(new)[1:]):
            self._nullability(point, old.null, new.null, new.at)
        self._contents(point, old, new)

    def properties(
        self,
        point: ComparisonPoint,
        old: SchemaShape,
        new: SchemaShape,
        part: Part,
        prefix: str,
        taker: SchemaShape | OperationShape | None = None,
    ) -> None:
        """Compare two objects' properties. If they are GraphQL arguments, `taker` is the field."""
        old_properties, new_properties = old.properties, new.properties
        renamed = renamed_properties(old_properties, new_properties)
        for name, before in old_properties.items():
            after = new_properties.get(renamed.get(name, name))
            sent = point.directions & (
                _sent(self.old, before) | (_sent(self.new, after) if after else NEITHER)
            )
            here = ComparisonPoint(
                point.unit, prefix + name, part, Anchor("touches", before), sent, point.homes
            )
            if after is None:
                self.note(here, "removed", "removed", before.at, BOTH)
                continue
            if name in renamed:
                self.note(
                    replace(here, anchor=Anchor("touches", before, renamed[name])),
                    "renamed",
                    f"renamed to {renamed[name]}",
                    after.at,
                    BOTH,
                )
            elif before.spelling != after.spelling:
                self.note(here, "renamed", f"now generated as {after.spelling or name}", after.at, code=True)
            self.property(here, before, after, Anchor("omits", taker or old, name))
        # A GraphQL result has only what was selected. Inputs are closed.
        is_selected = self.new.graphql and part == "property" and not _is_closed(new)
        for name in sorted(new_properties.keys() - old_properties.keys() - set(renamed.values())):
            after = new_properties[name]
            sent = point.directions & _sent(self.new, after)
            required = after.required and not is_selected
            anchor = Anchor("omits", taker or old, name) if required and "requests" in sent else NOWHERE
            here = ComparisonPoint(point.unit, prefix + name, part, anchor, sent, point.homes)
            # A client refuses a property that its closed object does not know.
            breaks = (REQUESTS if required else NEITHER) | (RESPONSES if _is_closed(old) else NEITHER)
            self.note(here, "added", "added, and required" if required else "added", after.at, breaks)

    def property(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape, omission: Anchor) -> None:
        before, after = _sent(self.old, old), _sent(self.new, new)
        if before != after:
            detail = f"now {_ONLY[min(after)]}" if after != BOTH else f"no longer {_ONLY[min(before)]}"
            self.note(point, "changed", detail, new.at, (before - after) | (after - before) & _needed(new))
        point = replace(point, directions=point.directions & before & after)
        if new.required and not old.required:
            self.note(replace(point, anchor=omission), "required", "now required", new.at, REQUESTS)
        elif old.required and not new.required:
            self.note(point, "optional", "now optional", new.at, RESPONSES)
        if old.style != new.style:
            self.note(point, "changed", f"now written as {new.style or 'usual'}", new.at, REQUESTS)
        if old.arguments or new.arguments:
            unit = self.new_unit()
            self.arguments.append((point.unit, unit))
            inside = replace(point, unit=unit, directions=BOTH)
            old_arguments, new_arguments = (one.arguments or NO_ARGUMENTS for one in (old, new))
            self.properties(
                inside, old_arguments, new_arguments, "parameter", f"{point.label} argument ", old
            )
        self._annotations(point, old, new)
        if self.new.graphql and old.required != new.required:
            self._contents(point, old, new)  # one `!` says both that it is required and that it is not null
        else:
            self.shapes(point, old, new)

    def _annotations(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        if new.deprecated and not old.deprecated:
            self.note(point, "deprecated", "deprecated", new.at)
        if old.default != new.default:
            self.note(
                point, "changed", f"default from {old.default or 'none'} to {new.default or 'none'}", new.at
            )

    def _nullability(self, point: ComparisonPoint, before: bool, after: bool, at: str) -> None:
        if after and not before:
            self.note(point, "nullable", "may now be null", at, RESPONSES)
        elif before and not after:
            self.note(point, "not_nullable", "may no longer be null", at, REQUESTS)

    def _is_same_model(self, old_name: str, new_name: str) -> bool:
        """Return whether two names mean one model. A removed one that resembles an added one was renamed."""
        old, new = self.old.models, self.new.models
        is_unmatched = (
            new_name and old_name not in new and new_name not in old and old_name not in self.renamed
        )
        if is_unmatched and new_name not in self.renamed.values() and resemble(old[old_name], new[new_name]):
            self.renamed[old_name] = new_name
        return new_name == self.renamed.get(old_name, old_name)

    def _enter(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> int:
        if (old, new) not in self._units:
            self._units[old, new] = unit = self.new_unit()
            self._pending.append((replace(point, unit=unit, directions=BOTH, homes=(new.at,)), old, new))
        return self._units[old, new]

    def _follow(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        """Compare two shapes in a unit of their own, since a reference may lead back here."""
        self._link(
            point,
            self._enter(replace(point, part="property" if point.part == "model" else point.part), old, new),
        )

    def _link(self, point: ComparisonPoint, unit: int) -> None:
        edges = self.edges[point.unit]
        edges[unit] = edges.get(unit, NEITHER) | point.directions

    def _contents(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        if old.ref and self._is_same_model(old.ref, new.ref):
            if not self._is_trial:
                self._link(point, self.models(old.ref, new.ref))
            return
        before, after = self.old.resolve(old), self.new.resolve(new)
        if (before.type == "union") != (after.type == "union"):
            self._members(point, before.members or (old,), after.members or (new,))
        elif before.type != after.type:
            detail = f"retyped from {describe(old)} to {describe(new)}"
            self.note(point, "retyped", detail, new.at, retyping(before, after))
        elif old.ref and new.ref and not self._is_trial:
            detail = f"retyped from {old.ref} to {new.ref}"
            self.note(point, "retyped", detail, new.at, self._trial(point, before, after))
        elif old.ref or new.ref:
            self._follow(point, before, after)
        else:
            self._same_type(point, old, new)

    def _trial(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> Directions:
        """Return the directions that break if the model `new` replaces the model `old`."""
        if (old, new) not in self._trials:
            walk = SchemaWalk(self.old, self.new, is_trial=True)
            walk.renamed = dict(self.renamed)
            walk._enter(point, old, new)
            walk.finish()
            self._trials[old, new] = NEITHER.union(
                *(one.breaks & one.point.directions for one in walk.findings)
            )
        return self._trials[old, new]

    def _same_type(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        for kind, detail, breaks in constraints(old, new):
            self.note(point, kind, detail, new.at, breaks)
        if old.type == "enum":
            self._values(point, old, new)
        elif old.type == "union":
            pairs = self._members(point, old.members, new.members)
            for kind, detail, breaks in selection_changes(old, new, pairs) if self.is_detailed else ():
                self.note(replace(point, part="member"), kind, detail, new.at, breaks)
        elif old.items and new.items:
            for index in range(max(len(old.prefix), len(new.prefix))):
                before, after = ((*one.prefix[index:], one.items or _ANY)[0] for one in (old, new))
                self.shapes(replace(point, label=f"{point.label}[{index}]"), before, after)
            self.shapes(replace(point, label=f"{point.label}[]"), old.items, new.items)
        elif old.type == "object":
            point = replace(point, homes=(*point.homes, new.at))
            self.properties(point, old, new, "property", f"{point.label}.")
            if _is_closed(new) and not _is_closed(old):
                self.note(point, "tightened", "tightened: takes no other properties", new.at, REQUESTS)
            elif _is_closed(old) and not _is_closed(new):
                self.note(point, "loosened", "loosened: takes other properties", new.at, RESPONSES)
            elif old.others or new.others:
                before, after = (one.others or SchemaShape("any", at=one.at) for one in (old, new))
                self.shapes(replace(point, label=f"{point.label}.*"), before, after)

    def _values(self, point: ComparisonPoint, old: SchemaShape, new: SchemaShape) -> None:
        old_values, new_values = ({value_text(value) for value in one.values} for one in (old, new))
        removed, added = sorted(old_values - new_values), sorted(new_values - old_values)
        renamed = pair_up(removed, added, lambda a, b: a[0] == '"' and folded(a) == folded(b))
        for text in removed:
            here = replace(point, part="value", anchor=Anchor("spells", old, text))
            if text in renamed:
                self.note(here, "renamed", f"value {text} renamed to {renamed[text]}", new.at, BOTH)
            else:
                self.note(here, "removed", f"value {text} removed", new.at, REQUESTS)
        for text in sorted({*added} - {*renamed.values()}):
            self.note(replace(point, part="value"), "added", f"value {text} added", new.at, RESPONSES)

    def _members(
        self,
        point: ComparisonPoint,
        old_members: tuple[SchemaShape, ...],
        new_members: tuple[SchemaShape, ...],
    ) -> dict[SchemaShape, SchemaShape]:
        """Compare the members of two unions, and return those that both have."""
        pairs, here = (
            matched_members(self.old, self.new, old_members, new_members),
            replace(point, part="member"),
        )
        for member in old_members:
            if (other := pairs.get(member)) is None:
                self.note(here, "removed", f"may no longer be {describe(member)}", member.at, REQUESTS)
            elif member.ref != other.ref:
                self._follow(point, member, other)
            else:
                self._contents(point, member, other)
        for member in sorted({*new_members} - {*pairs.values()}, key=lambda one: one.at):
            self.note(here, "added", f"may now be {describe(member)}", member.at, RESPONSES)
        return pairs


def _sent(snapshot: ApiShape, shape: SchemaShape) -> Directions:
    """Return the directions in which a property is sent, given `readOnly` and `writeOnly`."""
    return next((frozenset({one.only}) for one in snapshot.chain(shape) if one.only), BOTH)


def _needed(shape: SchemaShape) -> Directions:
    return REQUESTS if shape.required else NEITHER


def _is_closed(shape: SchemaShape) -> bool:
    return shape.others is not None and shape.others.type == "nothing"
