"""Intersecting two schemas. If one of them already implies the other, it is returned unchanged."""

from collections.abc import Sequence
from functools import cache
from itertools import compress, zip_longest
from typing import Any, TypeVar

from msgspec.structs import replace

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Boolean,
    Checked,
    Enum,
    Nothing,
    Number,
    Object,
    Ref,
    Schema,
    String,
    Union,
    all_of,
)
from retinue.codegen.document.model.values import identity, kind_of
from retinue.codegen.document.read.bases import SCALARS, Bases
from retinue.codegen.limits import COPIED_PROPERTIES, MERGED_MEMBERS

_S = TypeVar("_S", bound=Schema)
KINDS: dict[type, str] = {
    String: "string",
    Number: "number",
    Boolean: "boolean",
    Array: "array",
    Object: "object",
}


class _TooLargeError(Exception):
    """Raised when multiplying out unions would pass a limit."""


class Intersector:
    """Intersects schemas one level at a time. The parts below stay drafts, since they may be recursive."""

    def __init__(self, issues: list[Issue], size: int) -> None:
        """`size` is the number of subschemas in the document, which bounds what may be copied."""
        self._issues = issues
        self._allowance = COPIED_PROPERTIES * (size + 10)
        self._copied = 0
        self._costs: dict[Schema, int] = {}
        self._is_distributing = False
        self._of_conditions: set[Schema] = set()
        """The members of each `oneOf` that was written as conditions, and got its types by intersection."""
        self.shapes: dict[str, tuple[str, Schema]] = {}
        """For each model, the key that its chain of aliases ends in, and that model's merged top level."""
        self._bases = Bases(self.shapes, self.flattened)
        # Unions may share members, which would otherwise be walked once for each path to them.
        self._accepts_null = cache(self._check_accepts_null)
        self._may_refuse_null = cache(self._check_may_refuse_null)
        self._width = cache(self._count_members)

    def shape(self, schema: Schema) -> Schema:
        """Return the merged top level of a reference's target, or any other schema as it is."""
        if not isinstance(schema, Ref):
            return schema
        shape = self.shapes[schema.target][1]
        return changed(shape, nullable=True) if schema.nullable else shape

    def _check_accepts_null(self, schema: Schema) -> bool:
        """Return whether the schema accepts null, ignoring its conditions."""
        shape = self.shape(schema)
        if isinstance(shape, Union):
            return shape.nullable or any(map(self._accepts_null, shape.members))
        if isinstance(shape, Checked):
            return shape.nullable or self._accepts_null(shape.schema)
        return shape.nullable or isinstance(shape, Anything)

    def flattened(self, schema: Object) -> Object:
        """Return the object with its bases' properties merged in."""
        chain = [schema]
        while chain[-1].base and isinstance(base := self.shape(chain[-1].base), Object):
            chain.append(base)
        if len(chain) == 1:
            return schema
        properties = {name: member for part in reversed(chain) for name, member in part.properties.items()}
        return replace(
            schema,
            properties=properties,
            required=frozenset().union(*(part.required for part in chain)),
            base=None,
        )

    def intersect(self, a: Schema, b: Schema) -> Schema:
        x, y = self.shape(a), self.shape(b)
        if x is y or isinstance(y, Anything):
            return a
        if isinstance(x, Anything):
            return b
        if isinstance(x, Checked | Union):
            merged = self._distribute_within_limits(x, b, swapped=False) or self._unmerged(a, b)
        elif isinstance(y, Checked | Union):
            merged = self._distribute_within_limits(y, a, swapped=True) or self._unmerged(a, b)
        elif isinstance(x, Object) and isinstance(y, Object):
            merged = self._objects(a, x, b, y)
            if isinstance(merged, Object) and merged not in (x, y) and not self._afford(merged, a):
                merged = self._unmerged(a, b)
        else:
            merged = intersect_plain(x, y) or all_of(a.at, a, b)
        if merged is x:
            return a
        return b if merged is y else merged

    def _unmerged(self, a: Schema, b: Schema) -> Schema:
        message = "Merging this would multiply the code, so it is checked in full but may be typed in part."
        self._issues.append(Issue("info", a.at, message))
        return all_of(a.at, a, b)

    def _afford(self, merged: Object, replaced: Schema) -> bool:
        """Count the properties of a new object as copied, unless that passes the allowance."""
        cost = 1 + len(merged.properties)
        total = self._copied + cost - self._costs.get(replaced, 0)
        is_closed = _is_never(merged.additional)
        # Closed objects begin to extend their parents at half of the allowance, so they may use the rest.
        if self._is_distributing and total > self._allowance // (1 if is_closed and merged.base else 2):
            raise _TooLargeError
        # Unmerged, a closed parent would refuse its child's properties.
        if total > self._allowance and not is_closed:
            return False
        self._costs.pop(replaced, None)
        self._copied, self._costs[merged] = total, cost
        return True

    def _distribute_within_limits(
        self, outer: Checked | Union, other: Schema, *, swapped: bool
    ) -> Schema | None:
        """Return the result of `_distribute`, or None if it or any part of it would be too large."""
        if self._is_distributing or isinstance(outer, Checked):
            return self._distribute(outer, other, swapped=swapped)
        copied, self._is_distributing = self._copied, True
        try:
            return self._distribute(outer, other, swapped=swapped)
        except _TooLargeError:
            self._copied = copied
            return None
        finally:
            self._is_distributing = False

    def _distribute(self, outer: Checked | Union, other: Schema, *, swapped: bool) -> Schema:
        """Intersect `other` with each part of `outer`."""

        def intersect(part: Schema) -> Schema:
            return self.intersect(other, part) if swapped else self.intersect(part, other)

        if (
            isinstance(outer, Union)
            and outer.nullable
            and not outer.is_checked
            and self._may_refuse_null(other)
        ):
            outer = replace(outer, nullable=False, members=(*outer.members, Nothing(outer.at, True)))
        nullable = outer.nullable and self._accepts_null(other)
        if isinstance(outer, Checked):
            inner = intersect(outer.schema)
            if isinstance(inner, Checked) and inner is not outer.schema and not inner.nullable:
                outer, inner = replace(outer, conditions=outer.conditions + inner.conditions), inner.schema
            return changed(outer, nullable=nullable, schema=inner)
        # A long union may be intersected with a single schema, unless its own members are long too.
        width = self._width(other)
        max_width = MERGED_MEMBERS * (len(outer.members) if width == 1 else 1)
        if self._width(outer) * width > max_width:
            raise _TooLargeError
        merged = with_members(outer, list(map(intersect, outer.members)))
        if outer.exclusive and any(map(self._is_condition, outer.members)):
            self._of_conditions.update(merged.members)
        if len(merged.members) > 1:
            return changed(merged, nullable=nullable)
        (only,) = merged.members or [Nothing(outer.at)]
        return changed(only, nullable=only.nullable or nullable)

    def _is_condition(self, member: Schema) -> bool:
        return member in self._of_conditions or isinstance(self.shape(member), Anything | Union | Checked)

    def _check_may_refuse_null(self, schema: Schema) -> bool:
        """Return whether a condition or a `oneOf` may refuse null, even if `_accepts_null` is true."""
        shape = self.shape(schema)
        if shape.nullable:
            return False
        if isinstance(shape, Union):
            return shape.is_checked or any(map(self._may_refuse_null, shape.members))
        return isinstance(shape, Checked)

    def _count_members(self, schema: Schema) -> int:
        shape = self.shape(schema)
        return sum(map(self._width, shape.members)) if isinstance(shape, Union) else 1

    def _objects(self, a: Schema, x: Object, b: Schema, y: Object) -> Schema:
        if (x.patterns or y.patterns) and any(
            one.additional and _constrains_properties(other) for one, other in ((x, y), (y, x))
        ):
            return all_of(a.at, a, b)
        left, right = self.flattened(x), self.flattened(y)
        left_rest, right_rest = self._rest(left, right), self._rest(right, left)
        properties = {
            name: _intersect_parts(
                left.properties.get(name, left_rest), right.properties.get(name, right_rest)
            )
            or member
            for name, member in (left.properties | right.properties).items()
        }
        fields: dict[str, Any] = {
            "nullable": x.nullable and y.nullable,
            "properties": properties,
            "required": left.required | right.required,
            "additional": _intersect_parts(x.additional, y.additional),
            "patterns": x.patterns + y.patterns,
            "names": _intersect_parts(x.names, y.names),
            "min_properties": max(x.min_properties, y.min_properties),
            "max_properties": _tightest(min, x.max_properties, y.max_properties),
        }
        for original, flat in ((x, left), (y, right)):
            if changed(flat, **fields) is flat:
                return original
        merged = replace(left, at=a.at, notes=None, **fields)
        bases = [*filter(None, (a if isinstance(a, Ref) else x.base, b if isinstance(b, Ref) else y.base))]
        if _is_never(merged.additional) and self._copied + len(properties) > self._allowance // 2:
            return self._bases.extending_closed(merged, bases) or merged
        return next(filter(None, (self._bases.extending(merged, base) for base in bases)), merged)

    def _rest(self, schema: Object, other: Object) -> Schema | None:
        """Return what `schema` asks of the properties that only `other` lists.

        NSwag and Swashbuckle close both a parent and its child, and mean their sum. But a closed schema that
        picks some of an open one's properties means what it says, as does `unevaluatedProperties`.
        """
        rest, refused = schema.additional, other.properties.keys() - schema.properties.keys()
        if not (refused and _is_never(rest) and rest and rest.at.endswith("/additionalProperties")):
            return rest
        is_pick = schema.properties and other.properties.keys() > schema.properties.keys()
        if is_pick and not other.additional and refused.isdisjoint(other.required):
            return rest
        message = "`additionalProperties: false` is read as allowing the properties that it is combined with."
        self._issues.append(Issue("info", rest.at.removesuffix("/additionalProperties"), message))
        return None


def changed(schema: _S, /, **fields: Any) -> _S:
    """Return the schema with `fields` replaced, or the same object if none of them differs."""
    if all(getattr(schema, name) == value for name, value in fields.items()):
        return schema
    return replace(schema, **fields)


def with_members(union: Union, members: Sequence[Schema]) -> Union:
    """Return a union with each member replaced, and without those that accept nothing."""
    kept = [not _is_never(member) for member in members]
    selection = union.selection
    if selection:
        selection = replace(selection, selectors=tuple(compress(selection.selectors, kept)))
    return changed(union, members=tuple(compress(members, kept)), selection=selection)


def _is_never(schema: Schema | None) -> bool:
    return isinstance(schema, Nothing) and not schema.nullable


def _constrains_properties(schema: Object) -> bool:
    return bool(schema.properties or schema.additional or schema.patterns or schema.base)


def _intersect_parts(a: Schema | None, b: Schema | None) -> Schema | None:
    """Intersect two properties or items. The result is `readOnly` or `writeOnly` if either of them is."""
    merged = _intersect_unresolved(a, b)
    for notes in (one.notes for one in (a, b) if one and one is not merged):
        if merged and notes and (notes.read_only or notes.write_only):
            flags = {flag: True for flag in ("read_only", "write_only") if getattr(notes, flag)}
            merged = changed(merged, notes=replace(merged.notes or notes, **flags))
    return merged


def _intersect_unresolved(a: Schema | None, b: Schema | None) -> Schema | None:
    """Intersect two schemas without following references."""
    if a is None or b is None or a is b or isinstance(b, Anything):
        return a or b
    if isinstance(a, Anything):
        return b
    if _is_never(a) or _is_never(b):
        return a if _is_never(a) else b
    if isinstance(a, Ref) and isinstance(b, Ref) and a.target == b.target:
        return changed(a, nullable=a.nullable and b.nullable)
    if isinstance(a, SCALARS) and isinstance(b, SCALARS) and (merged := intersect_plain(a, b)):
        return merged
    return all_of(b.at, a, b, notes=b.notes or a.notes)


def intersect_plain(x: Schema, y: Schema) -> Schema | None:
    """Intersect two scalars or arrays. Return None if only a generated check can express the result."""
    nullable = x.nullable and y.nullable
    if isinstance(y, Enum) and not isinstance(x, Enum):
        x, y = y, x
    fields: dict[str, Any]
    match x, y:
        case Enum(), _:
            fits = [_fits(value, y) for value in x.values]
            if None in fits:
                return None
            fields = {"values": tuple(value for value, fit in zip(x.values, fits, strict=True) if fit)}
            if not fields["values"]:
                return Nothing(x.at, nullable, x.notes)
        case String(), String():
            fields = {
                "min_length": max(x.min_length, y.min_length),
                "max_length": _tightest(min, x.max_length, y.max_length),
                "patterns": tuple(dict.fromkeys(x.patterns + y.patterns)),
            }
        case Number(), Number():
            fields = {
                name: _tightest(max if "min" in name else min, getattr(x, name), getattr(y, name))
                for name in ("minimum", "maximum", "exclusive_minimum", "exclusive_maximum")
            }
            fields |= {
                "integer": x.integer or y.integer,
                "format": y.format if y.format == "int64" else x.format or y.format,
                "multiples": tuple(dict.fromkeys(x.multiples + y.multiples)),
            }
        case Array(), Array():
            pairs = zip_longest(x.prefix, y.prefix)
            fields = {
                "items": _intersect_parts(x.items, y.items),
                "prefix": tuple(_intersect_parts(left or x.items, right or y.items) for left, right in pairs),
                "min_items": max(x.min_items, y.min_items),
                "max_items": _tightest(min, x.max_items, y.max_items),
                "unique": x.unique or y.unique,
                "contains": x.contains + y.contains,
            }
        case Boolean(), Boolean():
            fields = {}
        case _:
            return Nothing(x.at, nullable)
    merged = changed(x, nullable=nullable, **fields)
    if merged is not x and type(x) is type(y) and changed(y, nullable=nullable, **fields) is y:
        return y
    return merged


def _fits(value: Any, schema: Schema) -> bool | None:
    """Return whether the schema accepts the value, or None if comparisons alone cannot tell."""
    if isinstance(schema, Enum):
        return identity(value) in map(identity, schema.values)
    if KINDS.get(type(schema)) != kind_of(value):
        return False
    match schema:
        case String():
            if not schema.min_length <= len(value) <= _or(schema.max_length, len(value)):
                return False
            return None if schema.patterns else True
        case Number():
            in_range = (
                (value % 1 == 0 or not schema.integer)
                and _or(schema.minimum, value) <= value <= _or(schema.maximum, value)
                and (schema.exclusive_minimum is None or value > schema.exclusive_minimum)
                and (schema.exclusive_maximum is None or value < schema.exclusive_maximum)
            )
            if not in_range:
                return False
            return None if schema.multiples else True
    return True if isinstance(schema, Boolean) else None


def _or(bound: float | None, otherwise: float) -> float:
    return otherwise if bound is None else bound


def _tightest(choose: Any, a: float | None, b: float | None) -> float | None:
    return choose((bound for bound in (a, b) if bound is not None), default=None)  # type: ignore[no-any-return]
