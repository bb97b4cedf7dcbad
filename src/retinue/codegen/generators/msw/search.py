"""Values that fit a schema: the fullest first, and then others for a union or a condition to choose from."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

from msgspec import UNSET

from retinue.codegen.authoring import (
    Anything,
    Array,
    Boolean,
    Checked,
    Document,
    Enum,
    File,
    Has,
    Model,
    Number,
    Object,
    Ref,
    Schema,
    String,
    Union,
    identity,
)
from retinue.codegen.generators.msw import limits
from retinue.codegen.generators.msw.drawing import drawn
from retinue.codegen.generators.msw.examples import Untyped, written
from retinue.codegen.generators.msw.judging import Judge, item_schema, member_schemas
from retinue.codegen.generators.msw.scalars import numbers, strings


class Place(NamedTuple):
    name: str
    """Of the nearest property, for strings to be made of."""
    lean: bool = False
    """Only what is required."""
    trail: tuple[str, ...] = ()
    """The references that led here, which must not be followed again."""


class Known(Protocol):
    def fitting(self, model: Model) -> list[Any]:
        """The model's own sample, if it fits."""
        ...

    def size(self, value: Any) -> int: ...


class Search:
    def __init__(self, document: Document, known: Known, cycle: str | None) -> None:
        """Models outside the `cycle` have their samples in `known`."""
        self._document, self._known, self._cycle = document, known, cycle
        self._judge = Judge(document)

    def first(self, schema: Schema, place: Place) -> Any:
        """UNSET if there is none."""
        return next(self.values(schema, place), UNSET)

    def values(self, schema: Schema, place: Place) -> Iterator[Any]:
        self._judge.spend()
        if schema.nullable and place.lean and isinstance(schema, Ref | Object | Union):
            yield None
        if not place.lean or isinstance(schema, String | Number | Boolean | Enum):
            yield from written(self._document, schema)
        match schema:
            case String() | Number() | Boolean() | Enum():
                yield from self._fitting(schema, _scalars(schema, place.name))
            case Ref():
                yield from self._referred(self._document.models[schema.target], schema.target, place)
            case Object() if inner := self._entered(schema, place):
                objects = self._objects(schema, inner)
                yield from self._fitting(schema, objects) if schema.constrained else objects
            case Array():
                arrays = self._arrays(schema, place)
                yield from self._fitting(schema, arrays) if schema.unique or schema.contains else arrays
            case Union() if schema.exclusive:
                yield from self._fitting(
                    schema, chain(self._of_each(schema.members, place), self._told_apart(schema, place))
                )
            case Union():
                yield from self._of_each(schema.members, place)
            case Checked():
                yield from self._fitting(schema, self._conditional(schema, place))
            case File():
                yield b"sample"
            case Anything():
                yield from ({}, place.name, 1, True, [], None, 1.5, *range(2, limits.CANDIDATES))
        if schema.nullable:
            yield None

    def _fitting(self, schema: Schema, guesses: Iterable[Any]) -> Iterator[Any]:
        return (guess for guess in guesses if self._judge.fits(schema, guess))

    def _some(self, schema: Schema, place: Place) -> Iterator[Any]:
        return islice(self.values(schema, place), limits.CANDIDATES)

    def _of_each(self, schemas: Iterable[Schema], place: Place) -> Iterator[Any]:
        """The first value of each, then the second, and so on. When lean, what ends a recursion leads."""
        ordered = sorted(schemas, key=lambda one: place.lean and isinstance(one, Ref))
        sources = [self._some(schema, place) for schema in ordered]
        while sources:
            if (value := next(source := sources.pop(0), UNSET)) is not UNSET:
                sources.append(source)
                yield value

    def _referred(self, model: Model, key: str, place: Place) -> Iterator[Any]:
        is_circular = model.cycle is not None and model.cycle == self._cycle
        if not is_circular and not isinstance(model.schema, String | Number | Enum):
            if not (shared := self._known.fitting(model)):
                return
            yield from shared
        if key not in place.trail and len(place.trail) < limits.CYCLE_DEPTH:
            lean = place.lean or model.cycle is not None
            yield from self.values(model.schema, Place(place.name, lean, (*place.trail, key)))

    def _entered(self, schema: Object, place: Place) -> Place | None:
        """A cycle may also lead through the properties that an object inherits."""
        if not (schema.base and self._document.models[schema.base.target].cycle):
            return place
        if (key := f"base of {schema.at}") in place.trail or len(place.trail) > limits.CYCLE_DEPTH:
            return None
        return Place(place.name, place.lean or bool(place.trail), (*place.trail, key))

    def _objects(self, schema: Object, place: Place) -> Iterator[dict[str, Any]]:
        parts, required = self._document.tagged(schema), self._document.required(schema)
        full: dict[str, Any] = {}

        def add(names: Iterable[str]) -> dict[str, Any]:
            for name in names:
                value = full[name] if name in full else next(self._members(schema, parts, name, place), UNSET)
                if value is not UNSET and (
                    name in required or self._known.size(value) <= limits.OPTIONAL_VALUES
                ):
                    full[name] = value
            return {name: full[name] for name in (*parts, *full) if name in full}

        if len(least := add(sorted(required))) < len(required):
            return
        if place.lean:
            yield least
        whole = add(parts)
        wanted = max(schema.min_properties, int(not parts and bool(schema.additional or schema.patterns)))
        for name in self._further_names(schema, place) if len(whole) < wanted else ():
            if len(full) < wanted:
                whole = add([name])
        kind = Untyped if parts and whole.keys() - parts.keys() else dict
        optional = [name for name in whole if name not in required]
        yield kind(whole)
        if schema.max_properties is not None:
            yield kind(least | {name: whole[name] for name in optional[: schema.max_properties - len(least)]})
        others = {name: islice(self._members(schema, parts, name, place), 1, None) for name in whole}
        for turn in range(limits.ARRAY_ITEMS):
            changes = {name: one for name in others if (one := next(others[name], UNSET)) is not UNSET}
            if changes:
                yield kind(whole | changes)
            if turn == 0 and optional:
                yield least
                yield from (kind(least | {name: whole[name]}) for name in optional)
                yield from (kind({key: whole[key] for key in whole if key != name}) for name in optional)
            if turn < limits.VARIATIONS and len(changes) > 1:
                yield from (kind(whole | {name: value}) for name, value in changes.items())
            if not changes:
                return

    def _members(self, schema: Object, parts: dict[str, Schema], name: str, place: Place) -> Iterator[Any]:
        place = Place(name, place.lean, place.trail)
        if name in parts and not schema.constrained:
            return self.values(parts[name], place)
        if schema.names and not self._judge.fits(schema.names, name):
            return iter(())
        asked = member_schemas(schema, name) or [parts.get(name, Anything(schema.at))]
        found = (one for one in self._of_each(asked, place) if all(self._judge.fits(a, one) for a in asked))
        return (Untyped(one) if len(asked) > 1 and isinstance(one, dict) else one for one in found)

    def _further_names(self, schema: Object, place: Place) -> Iterator[str]:
        for pattern, _ in schema.patterns:
            yield from drawn(pattern, 1, None)
        names = self.values(schema.names or String(schema.at), place._replace(name="key"))
        limit = limits.CANDIDATES + schema.min_properties
        yield from (name for name in islice(names, limit) if isinstance(name, str))

    def _arrays(self, schema: Array, place: Place) -> Iterator[list[Any]]:
        least = max([schema.min_items, *(one.least for one in schema.contains)])
        most = min(limits.ARRAY_ITEMS, limits.ARRAY_ITEMS if schema.max_items is None else schema.max_items)
        usual = least if place.lean else max(least, len(schema.prefix), 1)
        contained = len(schema.prefix) + sum(one.least for one in schema.contains)
        for length in dict.fromkeys([usual, least, contained, usual + 1, usual + 2]):
            if least <= length <= most and (items := self._items(schema, length, place)) is not None:
                yield items
                if items and length == usual:
                    others = islice(
                        self.values(item_schema(schema, length - 1), place), 1, limits.VARIATIONS + 1
                    )
                    yield from ([*items[:-1], other] for other in others)

    def _items(self, schema: Array, length: int, place: Place) -> list[Any] | None:
        items: list[Any] = []
        seen, rest = set(), self.values(schema.items, place)
        owed = [one.schema for one in schema.contains for _ in range(one.least)]

        def pick(values: Iterable[Any], test: Callable[[Any], bool] = lambda _: True) -> Any:
            fresh = (one for one in values if not (schema.unique and identity(one) in seen))
            return next(filter(test, fresh), UNSET)

        def is_allowed(value: Any) -> bool:
            limited = [
                one for one in schema.contains if one.most is not None and self._judge.fits(one.schema, value)
            ]
            return all(sum(self._judge.fits(one.schema, i) for i in items) != one.most for one in limited)

        for index in range(length):
            part, item = item_schema(schema, index), UNSET
            if owed:
                guesses = self._combined(part, [owed[0]], place)
                item = pick(self._fitting(owed[0], self._fitting(part, guesses)))
                owed = owed[item is not UNSET :]
            if item is UNSET and schema.unique and part is schema.items:
                item = pick(rest, is_allowed)
            if item is UNSET and (item := pick(self._some(part, place), is_allowed)) is UNSET:
                return None
            items.append(item)
            if schema.unique:
                seen.add(identity(item))
        return items

    def _conditional(self, schema: Checked, place: Place) -> Iterator[Any]:
        operands = [one for rule in schema.conditions if rule.keyword != "not" for one in rule.operands]
        return self._combined(schema.schema, operands, place)

    def _combined(self, schema: Schema, operands: list[Schema | Has], place: Place) -> Iterator[Any]:
        """The schema's own values, then those of the operands, laid over its own where both are objects."""
        own = []
        for value in self._some(schema, place):
            own.append(value)
            yield value
        lean = place._replace(lean=True)
        grounds = [one for one in (*own[:1], self.first(schema, lean)) if isinstance(one, dict)]
        layers: list[dict[str, Any]] = []
        for operand in operands:
            if isinstance(operand, Has):
                known = grounds[0] if grounds else {}
                guesses: list[Any] = [{name: known.get(name, name) for name in operand.names}]
            else:
                guesses = list(self._some(operand, place))
            objects = [one for one in guesses if isinstance(one, dict)]
            layers += objects[:1]
            yield from (Untyped(ground | one) for one in objects for ground in grounds)
            yield from (Untyped(one) if isinstance(one, dict) else one for one in guesses)
        yield from (Untyped(ground | {"other": odd}) for ground in grounds for odd in (1, "other"))
        yield from (Untyped(item for one in (ground, *layers) for item in one.items()) for ground in grounds)

    def _told_apart(self, union: Union, place: Place) -> Iterator[Any]:
        """Where every object of one member fits another too, a property that only the other forbids."""
        for member in union.members:
            if not isinstance(value := self.first(member, place), dict):
                continue
            value = Untyped(value)
            for rival in union.members:
                shape = self._document.resolve(rival)
                if rival is not member and isinstance(shape, Object) and self._judge.fits(rival, value):
                    names = [name for name in self._document.properties(shape) if name not in value]
                    guesses = (Untyped(value | {name: odd}) for odd in (None, False, 0) for name in names)
                    fitting = self._fitting(member, guesses)
                    value = next((one for one in fitting if not self._judge.fits(rival, one)), value)
            yield value


def _scalars(schema: String | Number | Boolean | Enum, name: str) -> Iterator[Any]:
    match schema:
        case String():
            yield from strings(schema, name)
        case Number():
            yield from numbers(schema)
        case Boolean():
            yield from (True, False)
        case Enum():
            yield from map(deepcopy, schema.values)
