"""Turning drafts into final schemas, by merging intersections and simplifying unions."""

from collections.abc import Container, Hashable, Iterator, Mapping
from functools import cache, cached_property
from itertools import chain

from msgspec.structs import replace

from retinue.codegen.document.graph import is_cycle, strongly_connected_components
from retinue.codegen.document.issues import Issue
from retinue.codegen.document.model.schemas import (
    CONTAINERS,
    Anything,
    Array,
    Checked,
    Condition,
    Enum,
    Has,
    Nothing,
    Object,
    Ref,
    Schema,
    Union,
)
from retinue.codegen.document.model.values import identity, kind_of
from retinue.codegen.document.read.circularity import same_value_targets
from retinue.codegen.document.read.intersection import KINDS, Intersector, changed, with_members
from retinue.codegen.document.read.overlap import why_formats_overlap, why_inclusive
from retinue.codegen.limits import MERGE_DEPTH

_ALL_KINDS = frozenset({"null", *KINDS.values()})


class Merger(Intersector):
    """Merges the drafts of one document's models."""

    def __init__(
        self, finished: Container[int], references: Mapping[str, list[str]], issues: list[Issue], size: int
    ) -> None:
        super().__init__(issues, size)
        self._finished = finished
        self._references = references
        self._tops: dict[str, Schema] = {}
        # Keeping the draft alive stops its id from being reused.
        self._results: dict[int, tuple[Schema, Schema]] = {}
        self._merging: list[Schema] = []
        self._kinds = cache(self._find_kinds)
        # A branch may be a member of its union and also a test, and then stays one object.
        self._merged_member = cache(self._merge_top)
        self._finished_member = cache(self._finish_parts)

    def add(self, key: str, draft: Schema) -> None:
        """Merge a model's top level. All of `same_value_targets(draft)` must have been added before."""
        top = self._tops[key] = self._merge_top(draft)
        self.shapes[key] = (self.shapes[top.target][0] if isinstance(top, Ref) else key, self.shape(top))

    def final(self, key: str) -> Schema:
        """Return a model's final schema. Every model must have been added before."""
        return self._finish_parts(self._tops[key])

    def final_closed_bases(self) -> Iterator[tuple[str, str, Schema]]:
        """Yield the key, the source's key and the final schema of each model in `Bases.closed`."""
        done = 0
        while pending := list(self._bases.closed.items())[done:]:  # finishing one may add others
            done += len(pending)
            yield from ((key, source, self._finish_parts(copy)) for key, (source, copy) in pending)

    def _merge_top(self, draft: Schema) -> Schema:
        if isinstance(draft, Union):
            return changed(draft, members=tuple(map(self._merged_member, draft.members)))
        if not isinstance(draft, Checked):
            return draft
        merged, others = self._merge_top(draft.schema), []
        notes = draft.notes or merged.notes
        for condition in draft.conditions:
            if condition.keyword != "allOf" or isinstance(condition.operands[0], Has):
                others.append(condition)
                continue
            for part in condition.operands:
                assert not isinstance(part, Has)
                notes = notes or part.notes
                merged = self.intersect(merged, self._merge_top(part))
        if isinstance(merged, Nothing) and not merged.nullable:
            message = "No value fits this schema: its parts contradict each other, so validators refuse all."
            self._issues.append(Issue("warning", draft.at, message))
        if others:
            return Checked(draft.at, draft.nullable, notes, merged, tuple(others))
        return replace(merged, at=draft.at, nullable=merged.nullable or draft.nullable, notes=notes)

    def _finish(self, draft: Schema) -> Schema:
        if type(draft) not in CONTAINERS:
            return draft
        is_compound = isinstance(draft, (Union, Checked))
        if is_compound and self._merging and self._is_endless(draft):
            return self._finish_parts(draft, simplify=False)
        if known := self._results.get(id(draft)):
            return known[1]
        if is_compound:
            self._merging.append(draft)
            result = self._finish_parts(self._merge_top(draft))
            self._merging.pop()
        else:
            result = self._finish_parts(draft)
        self._results[id(draft)] = draft, result
        return result

    def _is_endless(self, draft: Schema) -> bool:
        """Return whether merging the draft would go round a cycle, or nest too deeply.

        Merging through a cycle would never end, and each turn of it multiplies the code.
        """
        outer = [one for one in self._merging if isinstance(one, Checked)]
        if draft in self._merging or (len(outer) >= MERGE_DEPTH and id(draft) not in self._results):
            return True
        if not (outer and isinstance(draft, Checked)):
            return False
        repeated = {*same_value_targets(draft)}.intersection(
            chain.from_iterable(map(same_value_targets, outer))
        )
        return bool(repeated and repeated & self._in_cycles)

    @cached_property
    def _in_cycles(self) -> set[str]:
        edges = self._references
        return {
            key for group in strongly_connected_components(edges) if is_cycle(group, edges) for key in group
        }

    def _finish_parts(self, schema: Schema, *, simplify: bool = True) -> Schema:
        """Finish the parts of a schema whose top level is already merged as far as it can be."""
        finish = self._finish
        match schema:
            case Object(properties=properties):
                if id(properties) not in self._finished:
                    schema = changed(
                        schema, properties={name: finish(part) for name, part in properties.items()}
                    )
                if not (schema.additional or schema.constrained):
                    return schema
                return changed(
                    schema,
                    additional=finish(schema.additional) if schema.additional else None,
                    patterns=tuple((pattern, finish(part)) for pattern, part in schema.patterns),
                    names=finish(schema.names) if schema.names else None,
                )
            case Array() if not (schema.prefix or schema.contains):
                items = finish(schema.items)
                return schema if items is schema.items else replace(schema, items=items)
            case Array():
                contains = tuple(replace(one, schema=finish(one.schema)) for one in schema.contains)
                return changed(
                    schema,
                    items=finish(schema.items),
                    prefix=tuple(map(finish, schema.prefix)),
                    contains=contains,
                )
            case Union():
                finished = with_members(
                    schema, list(map(self._finished_member if simplify else finish, schema.members))
                )
                is_literal = not self._of_conditions.isdisjoint(schema.members)
                return self._simplify_union(finished, is_literal=is_literal) if simplify else finished
            case Checked():
                inner = self._finish_parts(schema.schema) if simplify else finish(schema.schema)
                conditions = tuple(
                    self._finish_condition(one, inner if simplify else None) for one in schema.conditions
                )
                return replace(schema, schema=inner, conditions=conditions)
        return schema

    def _finish_condition(self, condition: Condition, subject: Schema | None) -> Condition:
        def finish(operand: Schema | Has) -> Schema | Has:
            if isinstance(operand, Has):
                return operand
            # An operand's members of other types than the subject's cannot matter.
            if subject and isinstance(operand, Union) and not operand.is_checked:
                kinds = self._kinds(subject)
                relevant = tuple(
                    m for m in operand.members if isinstance(m, Checked) or self._kinds(m) & kinds
                )
                operand = changed(operand, members=relevant, nullable=operand.nullable and "null" in kinds)
            return self._finish(operand)

        return Condition(condition.keyword, tuple(map(finish, condition.operands)))

    def _simplify_union(self, union: Union, *, is_literal: bool) -> Schema:
        """Flatten a union, find its tag, and drop the `oneOf` check if no value can match two members.

        Unless it `is_literal`, the check is also dropped where its author evidently did not mean it.
        """
        members = list(union.members)
        if union.exclusive and not (union.nullable or is_literal) and self._repeats_null(members):
            message = "Several members of `oneOf` allow null, so it is read as nullable."
            self._issues.append(Issue("info", union.at, message))
            union = replace(union, nullable=True)
        kinds = _ALL_KINDS - {"null"} if union.nullable else _ALL_KINDS
        is_ambiguous = union.is_checked and not self._disjoint(members, kinds)
        if is_ambiguous and union.selection:
            message = (
                f"A value may fit several members, so `{union.selection.name}` decides which it must fit."
            )
            self._issues.append(Issue("info", union.at, message))
            return replace(union, nullable=union.nullable or any(member.nullable for member in members))
        if is_ambiguous:
            shapes = [changed(self.shape(member), nullable=False) for member in members]
            shapes = [self.flattened(shape) if isinstance(shape, Object) else shape for shape in shapes]
            reason = why_formats_overlap(shapes)
            if not (reason or is_literal):
                reason = why_inclusive(shapes, self._are_apart)
            if not reason:
                return union
            self._issues.append(Issue("info", union.at, f"`oneOf` is read as `anyOf`: {reason}."))
        nullable = union.nullable
        flat: list[Schema] = []
        for member in members:
            shape = self.shape(member)
            nullable |= member.nullable or (isinstance(shape, Nothing) and shape.nullable)
            if isinstance(member, Union) and not member.is_checked:
                flat += member.members
            elif not isinstance(shape, Nothing):
                flat.append(changed(member, nullable=False))
        if any(isinstance(member, Anything) for member in flat):
            return Anything(union.at, False, union.notes)
        if flat and all(isinstance(member, Enum) for member in flat):
            values = {identity(v): v for member in flat if isinstance(member, Enum) for v in member.values}
            return Enum(union.at, nullable, union.notes, tuple(values.values()))
        if len(flat) > 1:
            return Union(union.at, nullable, union.notes, tuple(flat), False, self._tag(flat))
        (only,) = flat or [Nothing(union.at)]
        return replace(only, at=union.at, nullable=nullable, notes=union.notes or only.notes)

    def _repeats_null(self, members: list[Schema]) -> bool:
        """Return whether several members accept null, and one of them does not just accept every type."""
        with_null = [kinds for kinds in map(self._kinds, members) if "null" in kinds]
        return len(with_null) > 1 and any(kinds != _ALL_KINDS for kinds in with_null)

    def _are_apart(self, a: Schema, b: Schema) -> bool:
        return self._disjoint([a, b], _ALL_KINDS - {"null"})

    def _disjoint(self, members: list[Schema], among: frozenset[str]) -> bool:
        """Return whether it is certain that no value of these types matches two of the members."""
        kinds = [self._kinds(member) for member in members]
        for kind in among:
            of_kind = [
                self.shape(member)
                for member, member_kinds in zip(members, kinds, strict=True)
                if kind in member_kinds
            ]
            if len(of_kind) < 2:
                continue
            if kind == "object":
                are_distinct = bool(self._tag(of_kind))
            else:
                are_distinct = kind != "null" and _are_disjoint([_values(one) for one in of_kind])
            if not are_distinct:
                return False
        return True

    def _find_kinds(self, schema: Schema) -> frozenset[str]:
        """Return the JSON types that the schema may accept."""
        shape = self.shape(schema)
        match shape:
            case Anything():
                return _ALL_KINDS
            case Union():
                kinds = frozenset(chain.from_iterable(map(self._kinds, shape.members)))
            case Checked():
                kinds = self._kinds(shape.schema)
            case Enum():
                kinds = frozenset(map(kind_of, shape.values))
            case _:
                kinds = frozenset([KINDS[type(shape)]] if type(shape) in KINDS else [])
        return kinds | {"null"} if shape.nullable else kinds

    def _tag(self, members: list[Schema]) -> str | None:
        """Return a required property whose string values tell the members apart, if there is one."""
        objects = [self.flattened(shape) for shape in map(self.shape, members) if isinstance(shape, Object)]
        if len(objects) < len(members):
            return None
        for name in objects[0].properties:
            if all(name in one.required for one in objects):
                tags = [self.shape(one.properties[name]) for one in objects]
                strings = all(
                    isinstance(t, Enum) and not t.nullable and {*map(type, t.values)} == {str} for t in tags
                )
                if strings and _are_disjoint([_values(tag) for tag in tags]):
                    return name
        return None


def _values(schema: Schema) -> set[Hashable] | None:
    return set(map(identity, schema.values)) if isinstance(schema, Enum) else None


def _are_disjoint(sets: list[set[Hashable] | None]) -> bool:
    known = [one for one in sets if one is not None]
    return len(known) == len(sets) and len(set().union(*known)) == sum(map(len, known))
