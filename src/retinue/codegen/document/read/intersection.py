"""The schema of the values that fit two schemas. Where one says it all, it is returned as it is."""

from functools import cache
from itertools import zip_longest
from typing import Any, TypeVar

from msgspec.structs import replace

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
from retinue.codegen.limits import MERGED_MEMBERS

_S = TypeVar("_S", bound=Schema)
SCALARS = (String, Number, Boolean, Enum)
KINDS: dict[type, str] = {
    String: "string",
    Number: "number",
    Boolean: "boolean",
    Array: "array",
    Object: "object",
}


class Intersector:
    """Merges one level at a time. The parts below stay drafts, since they may lead back here."""

    def __init__(self) -> None:
        self.shapes: dict[str, tuple[str, Schema]] = {}
        """For each model: the model that its aliases end in, and that one's merged top level."""
        # Unions may share members, and would then be walked once for each way to them.
        self._accepts_null, self._is_doubtful = cache(self._find_null), cache(self._find_doubt)
        self._width = cache(self._count_members)

    def shape(self, schema: Schema) -> Schema:
        if not isinstance(schema, Ref):
            return schema
        shape = self.shapes[schema.target][1]
        return changed(shape, nullable=True) if schema.nullable else shape

    def _find_null(self, schema: Schema) -> bool:
        """Conditions aside."""
        shape = self.shape(schema)
        if isinstance(shape, Union):
            return shape.nullable or any(map(self._accepts_null, shape.members))
        if isinstance(shape, Checked):
            return shape.nullable or self._accepts_null(shape.schema)
        return shape.nullable or isinstance(shape, Anything)

    def whole(self, schema: Object) -> Object:
        """With its bases' properties."""
        line = [schema]
        while line[-1].base and isinstance(base := self.shape(line[-1].base), Object):
            line.append(base)
        if len(line) == 1:
            return schema
        properties = {name: member for part in reversed(line) for name, member in part.properties.items()}
        return replace(
            schema,
            properties=properties,
            required=frozenset().union(*(part.required for part in line)),
            base=None,
        )

    def intersect(self, a: Schema, b: Schema) -> Schema:
        x, y = self.shape(a), self.shape(b)
        if x is y or isinstance(y, Anything):
            return a
        if isinstance(x, Anything):
            return b
        if isinstance(x, Checked | Union):
            merged = self._within(x, b, fallback=all_of(a.at, a, b))
        elif isinstance(y, Checked | Union):
            merged = self._within(y, a, fallback=all_of(a.at, a, b), swapped=True)
        elif isinstance(x, Object) and isinstance(y, Object):
            merged = self._objects(a, x, b, y)
        else:
            merged = _plain(x, y) or all_of(a.at, a, b)
        return a if merged is x else b if merged is y else merged

    def _within(
        self, outer: Checked | Union, other: Schema, *, fallback: Schema, swapped: bool = False
    ) -> Schema:
        def meet(part: Schema) -> Schema:
            return self.intersect(other, part) if swapped else self.intersect(part, other)

        if isinstance(outer, Union) and outer.nullable and not outer.exclusive and self._is_doubtful(other):
            outer = replace(outer, nullable=False, members=(*outer.members, Nothing(outer.at, True)))
        nullable = outer.nullable and self._accepts_null(other)
        if isinstance(outer, Checked):
            return changed(outer, nullable=nullable, schema=meet(outer.schema))
        # A long union may meet a single schema, unless its own members are as long.
        room = MERGED_MEMBERS * (len(outer.members) if (width := self._width(other)) == 1 else 1)
        if self._width(outer) * width > room:
            return fallback
        members = tuple(m for m in map(meet, outer.members) if not isinstance(m, Nothing) or m.nullable)
        if len(members) > 1:
            return changed(outer, nullable=nullable, members=members)
        (only,) = members or [Nothing(outer.at)]
        return changed(only, nullable=only.nullable or nullable)

    def _find_doubt(self, schema: Schema) -> bool:
        """Whether null may be refused although `_accepts_null` says that it is not."""
        shape = self.shape(schema)
        if shape.nullable:
            return False
        if isinstance(shape, Union):
            return shape.exclusive or any(map(self._is_doubtful, shape.members))
        return isinstance(shape, Checked)

    def _count_members(self, schema: Schema) -> int:
        shape = self.shape(schema)
        return sum(map(self._width, shape.members)) if isinstance(shape, Union) else 1

    def _objects(self, a: Schema, x: Object, b: Schema, y: Object) -> Schema:
        if (x.patterns or y.patterns) and any(
            one.additional and _says_something(other) for one, other in ((x, y), (y, x))
        ):
            return all_of(a.at, a, b)
        left, right = self.whole(x), self.whole(y)
        properties = {
            name: _both(left.properties.get(name, x.additional), right.properties.get(name, y.additional))
            or member
            for name, member in (left.properties | right.properties).items()
        }
        fields: dict[str, Any] = {
            "nullable": x.nullable and y.nullable,
            "properties": properties,
            "required": left.required | right.required,
            "additional": _both(x.additional, y.additional),
            "patterns": x.patterns + y.patterns,
            "names": _both(x.names, y.names),
            "min_properties": max(x.min_properties, y.min_properties),
            "max_properties": _tightest(min, x.max_properties, y.max_properties),
        }
        for original, flat in ((x, left), (y, right)):
            if changed(flat, **fields) is flat:
                return original
        merged = replace(left, at=a.at, notes=None, **fields)
        bases = (a if isinstance(a, Ref) else x.base, b if isinstance(b, Ref) else y.base)
        return next(filter(None, (self._extending(merged, base) for base in bases if base)), merged)

    def _extending(self, merged: Object, base: Ref) -> Object | None:
        """The same as a subtype of `base`, if any type checker would agree that it is one."""
        target, shape = self.shapes[base.target]
        if not isinstance(shape, Object) or shape.nullable or not shape.properties:
            return None
        if shape.additional or shape.constrained or merged.additional or merged.constrained:
            return None
        inherited = self.whole(shape)
        own = {}
        for name, member in merged.properties.items():
            former = inherited.properties.get(name)
            if former is member and (name in merged.required) == (name in inherited.required):
                continue
            narrows = isinstance(former, SCALARS) and isinstance(member, SCALARS)
            if former and not (narrows or (former is member and isinstance(member, Ref | Anything))):
                return None
            own[name] = member
        required = merged.required.intersection(own)
        return replace(merged, properties=own, required=required, base=Ref(base.at, False, None, target))


def changed(schema: _S, /, **fields: Any) -> _S:
    return (
        schema
        if all(getattr(schema, name) == value for name, value in fields.items())
        else replace(schema, **fields)
    )


def _says_something(schema: Object) -> bool:
    return bool(schema.properties or schema.additional or schema.patterns or schema.base)


def _both(a: Schema | None, b: Schema | None) -> Schema | None:
    """For parts. It is `readOnly` or `writeOnly` if either is."""
    merged = _meet(a, b)
    for notes in (one.notes for one in (a, b) if one and one is not merged):
        if merged and notes and (notes.read_only or notes.write_only):
            flags = {flag: True for flag in ("read_only", "write_only") if getattr(notes, flag)}
            merged = changed(merged, notes=replace(merged.notes or notes, **flags))
    return merged


def _meet(a: Schema | None, b: Schema | None) -> Schema | None:
    """It looks through no reference."""
    if a is None or b is None or a is b or isinstance(b, Anything):
        return a or b
    if isinstance(a, Anything):
        return b
    if isinstance(a, Ref) and isinstance(b, Ref) and a.target == b.target:
        return changed(a, nullable=a.nullable and b.nullable)
    if isinstance(a, SCALARS) and isinstance(b, SCALARS) and (merged := _plain(a, b)):
        return merged
    return all_of(b.at, a, b, notes=b.notes or a.notes)


def _plain(x: Schema, y: Schema) -> Schema | None:
    """None where only a check can say it."""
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
                "items": _both(x.items, y.items),
                "prefix": tuple(_both(left or x.items, right or y.items) for left, right in pairs),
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
    return (
        y
        if merged is not x and type(x) is type(y) and changed(y, nullable=nullable, **fields) is y
        else merged
    )


def _fits(value: Any, schema: Schema) -> bool | None:
    """None where it takes more than a comparison to tell."""
    if isinstance(schema, Enum):
        return identity(value) in map(identity, schema.values)
    if KINDS.get(type(schema)) != kind_of(value):
        return False
    match schema:
        case String():
            return schema.min_length <= len(value) <= _or(schema.max_length, len(value)) and (
                None if schema.patterns else True
            )
        case Number():
            return (
                (value % 1 == 0 or not schema.integer)
                and _or(schema.minimum, value) <= value <= _or(schema.maximum, value)
                and (schema.exclusive_minimum is None or value > schema.exclusive_minimum)
                and (schema.exclusive_maximum is None or value < schema.exclusive_maximum)
                and (None if schema.multiples else True)
            )
    return True if isinstance(schema, Boolean) else None


def _or(bound: float | None, otherwise: float) -> float:
    return otherwise if bound is None else bound


def _tightest(choose: Any, a: float | None, b: float | None) -> float | None:
    return choose((bound for bound in (a, b) if bound is not None), default=None)  # type: ignore[no-any-return]
