"""Searches for values that fit a schema.

The fullest value comes first, followed by alternatives for a union or a condition to choose from.
"""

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
    SchemaValidator,
    String,
    Union,
    identity,
    item_schema,
    member_schemas,
)
from retinue.codegen.generators.msw import limits
from retinue.codegen.generators.msw.drawing import generate_strings
from retinue.codegen.generators.msw.examples import UntypedDict, documented_values
from retinue.codegen.generators.msw.scalars import numbers, strings


class SearchContext(NamedTuple):
    name: str
    """The name of the nearest property, from which strings are made."""
    minimal: bool = False
    """Whether to start with values that hold only what is required."""
    visited: tuple[str, ...] = ()
    """The references that led here, which must not be followed again."""


class SampleSource(Protocol):
    """Supplies the finished samples of other models."""

    def valid_sample(self, model: Model) -> list[Any]:
        """Return the model's sample as a list of one, or an empty list if the sample is invalid."""
        ...

    def size(self, value: Any) -> int: ...


class ValueSearch:
    """One search for the values of a schema.

    Models outside `cycle` are not searched from scratch: their samples come from `samples`.
    """

    def __init__(self, document: Document, samples: SampleSource, cycle: str | None) -> None:
        self._document = document
        self._samples = samples
        self._cycle = cycle
        self._validator = SchemaValidator(document)

    def first(self, schema: Schema, context: SearchContext) -> Any:
        """Return the first value that fits, or `UNSET` if there is none."""
        return next(self.values(schema, context), UNSET)

    def values(self, schema: Schema, context: SearchContext) -> Iterator[Any]:
        """Yield values that fit, the best first."""
        self._validator.count_step()
        if schema.nullable and context.minimal and isinstance(schema, Ref | Object | Union):
            yield None
        if not context.minimal or isinstance(schema, String | Number | Boolean | Enum):
            yield from documented_values(self._document, schema)
        match schema:
            case String() | Number() | Boolean() | Enum():
                yield from self._only_valid(schema, _scalars(schema, context.name))
            case Ref():
                yield from self._referenced(self._document.models[schema.target], schema.target, context)
            case Object() if inner := self._enter_object(schema, context):
                objects = self._objects(schema, inner)
                yield from self._only_valid(schema, objects) if schema.constrained else objects
            case Array():
                arrays = self._arrays(schema, context)
                yield from self._only_valid(schema, arrays) if schema.unique or schema.contains else arrays
            case Union() if schema.is_checked:
                values = self._interleaved(schema.members, context)
                yield from self._only_valid(schema, chain(values, self._disambiguated(schema, context)))
            case Union():
                yield from self._interleaved(schema.members, context)
            case Checked():
                yield from self._only_valid(schema, self._conditional(schema, context))
            case File():
                yield b"sample"
            case Anything():
                yield from ({}, context.name, 1, True, [], None, 1.5, *range(2, limits.CANDIDATES))
        if schema.nullable:
            yield None

    def _only_valid(self, schema: Schema, candidates: Iterable[Any]) -> Iterator[Any]:
        return (candidate for candidate in candidates if self._validator.fits(schema, candidate))

    def _first_values(self, schema: Schema, context: SearchContext) -> Iterator[Any]:
        return islice(self.values(schema, context), limits.CANDIDATES)

    def _interleaved(self, schemas: Iterable[Schema], context: SearchContext) -> Iterator[Any]:
        """Yield the first value of each schema, then the second, and so on.

        In a minimal search, references come last, so that recursion ends early.
        """
        ordered = sorted(schemas, key=lambda schema: context.minimal and isinstance(schema, Ref))
        sources = [self._first_values(schema, context) for schema in ordered]
        while sources:
            source = sources.pop(0)
            value = next(source, UNSET)
            if value is not UNSET:
                sources.append(source)
                yield value

    def _referenced(self, model: Model, key: str, context: SearchContext) -> Iterator[Any]:
        is_circular = model.cycle is not None and model.cycle == self._cycle
        if not is_circular and not isinstance(model.schema, String | Number | Enum):
            if not (shared := self._samples.valid_sample(model)):
                return
            yield from shared
        if key not in context.visited and len(context.visited) < limits.CYCLE_DEPTH:
            minimal = context.minimal or model.cycle is not None
            inner = SearchContext(context.name, minimal, (*context.visited, key))
            yield from self.values(model.schema, inner)

    def _enter_object(self, schema: Object, context: SearchContext) -> SearchContext | None:
        """Return the context for an object's properties, or None if entering the object would repeat a cycle.

        A cycle can lead through the properties that an object inherits.
        """
        if not (schema.base and self._document.models[schema.base.target].cycle):
            return context
        key = f"base of {schema.at}"
        if key in context.visited or len(context.visited) > limits.CYCLE_DEPTH:
            return None
        return SearchContext(context.name, context.minimal or bool(context.visited), (*context.visited, key))

    def _objects(self, schema: Object, context: SearchContext) -> Iterator[dict[str, Any]]:
        """Yield the fullest object, and then variations with other values or fewer properties.

        A minimal search yields the object with only the required properties first.
        """
        parts, required = self._document.tagged(schema), self._document.required(schema)
        chosen: dict[str, Any] = {}

        def add(names: Iterable[str]) -> dict[str, Any]:
            for name in names:
                if name in chosen:
                    continue
                value = next(self._property_values(schema, parts, name, context), UNSET)
                if value is UNSET:
                    continue
                if name in required or self._samples.size(value) <= limits.OPTIONAL_VALUES:
                    chosen[name] = value
            return {name: chosen[name] for name in (*parts, *chosen) if name in chosen}

        smallest = add(sorted(required))
        if len(smallest) < len(required):
            return
        if context.minimal:
            yield smallest
        fullest = add(parts)
        wanted = max(schema.min_properties, int(not parts and bool(schema.additional or schema.patterns)))
        if len(fullest) < wanted:
            for name in self._additional_names(schema, context):
                if len(chosen) < wanted:
                    fullest = add([name])
        make_object = UntypedDict if parts and fullest.keys() - parts.keys() else dict
        optional = [name for name in fullest if name not in required]
        yield make_object(fullest)
        if schema.max_properties is not None:
            kept = optional[: schema.max_properties - len(smallest)]
            yield make_object(smallest | {name: fullest[name] for name in kept})
        alternatives = {
            name: islice(self._property_values(schema, parts, name, context), 1, None) for name in fullest
        }
        for attempt in range(limits.ARRAY_ITEMS):
            following = {name: next(values, UNSET) for name, values in alternatives.items()}
            changes = {name: value for name, value in following.items() if value is not UNSET}
            if changes:
                yield make_object(fullest | changes)
            if attempt == 0 and optional:
                yield smallest
                yield from (make_object(smallest | {name: fullest[name]}) for name in optional)
                for name in optional:
                    yield make_object({key: fullest[key] for key in fullest if key != name})
            if attempt < limits.VARIATIONS and len(changes) > 1:
                yield from (make_object(fullest | {name: value}) for name, value in changes.items())
            if not changes:
                return

    def _property_values(
        self, schema: Object, parts: dict[str, Schema], name: str, context: SearchContext
    ) -> Iterator[Any]:
        """Yield values for the property `name`."""
        context = SearchContext(name, context.minimal, context.visited)
        if name in parts and not schema.constrained:
            return self.values(parts[name], context)
        if schema.names and not self._validator.fits(schema.names, name):
            return iter(())
        schemas = member_schemas(schema, name) or [parts.get(name, Anything(schema.at))]
        candidates = self._interleaved(schemas, context)
        valid = (value for value in candidates if all(self._validator.fits(part, value) for part in schemas))
        if len(schemas) == 1:
            return valid
        return (UntypedDict(value) if isinstance(value, dict) else value for value in valid)

    def _additional_names(self, schema: Object, context: SearchContext) -> Iterator[str]:
        """Yield candidate names for additional properties."""
        for pattern, _ in schema.patterns:
            yield from generate_strings(pattern, 1, None)
        names = self.values(schema.names or String(schema.at), context._replace(name="key"))
        limit = limits.CANDIDATES + schema.min_properties
        yield from (name for name in islice(names, limit) if isinstance(name, str))

    def _arrays(self, schema: Array, context: SearchContext) -> Iterator[list[Any]]:
        minimum = max([schema.min_items, *(rule.least for rule in schema.contains)])
        maximum = limits.ARRAY_ITEMS
        if schema.max_items is not None:
            maximum = min(maximum, schema.max_items)
        preferred = minimum if context.minimal else max(minimum, len(schema.prefix), 1)
        contained = len(schema.prefix) + sum(rule.least for rule in schema.contains)
        for length in dict.fromkeys([preferred, minimum, contained, preferred + 1, preferred + 2]):
            if minimum <= length <= maximum and (items := self._items(schema, length, context)) is not None:
                yield items
                if items and length == preferred:
                    last_items = self.values(item_schema(schema, length - 1), context)
                    others = islice(last_items, 1, limits.VARIATIONS + 1)
                    yield from ([*items[:-1], other] for other in others)

    def _items(self, schema: Array, length: int, context: SearchContext) -> list[Any] | None:
        """Return `length` items, honouring `uniqueItems` and `contains`, or None if an item has no value."""
        items: list[Any] = []
        seen = set()
        rest = self.values(schema.items, context)
        pending = [rule.schema for rule in schema.contains for _ in range(rule.least)]

        def pick(values: Iterable[Any], test: Callable[[Any], bool] = lambda _: True) -> Any:
            fresh = (candidate for candidate in values if not (schema.unique and identity(candidate) in seen))
            return next(filter(test, fresh), UNSET)

        def is_allowed(value: Any) -> bool:
            fits = self._validator.fits
            limited = [rule for rule in schema.contains if rule.most is not None and fits(rule.schema, value)]
            return all(sum(fits(rule.schema, item) for item in items) != rule.most for rule in limited)

        for index in range(length):
            part = item_schema(schema, index)
            item = UNSET
            if pending:
                candidates = self._combined(part, [pending[0]], context)
                item = pick(self._only_valid(pending[0], self._only_valid(part, candidates)))
                if item is not UNSET:
                    del pending[0]
            if item is UNSET and schema.unique and part is schema.items:
                item = pick(rest, is_allowed)
            if item is UNSET:
                item = pick(self._first_values(part, context), is_allowed)
            if item is UNSET:
                return None
            items.append(item)
            if schema.unique:
                seen.add(identity(item))
        return items

    def _conditional(self, schema: Checked, context: SearchContext) -> Iterator[Any]:
        conditions = [condition for condition in schema.conditions if condition.keyword != "not"]
        operands = [operand for condition in conditions for operand in condition.operands]
        parts = [one for rule in conditions if rule.keyword == "allOf" for one in rule.operands]
        layers = [
            self.first(one, context) for one in (schema.schema, *parts) if parts and not isinstance(one, Has)
        ]
        if len(layers) > 1 and all(isinstance(layer, dict) for layer in layers):
            yield UntypedDict(item for layer in layers for item in layer.items())
        yield from self._combined(schema.schema, operands, context)

    def _combined(
        self, schema: Schema, operands: list[Schema | Has], context: SearchContext
    ) -> Iterator[Any]:
        """Yield the schema's own values, and then the values of the operands.

        Where both are objects, an operand's value is also merged into the schema's own.
        """
        own = []
        for value in self._first_values(schema, context):
            own.append(value)
            yield value
        minimal = context._replace(minimal=True)
        bases = [value for value in (*own[:1], self.first(schema, minimal)) if isinstance(value, dict)]
        overlays: list[dict[str, Any]] = []
        for operand in operands:
            if isinstance(operand, Has):
                known = bases[0] if bases else {}
                candidates: list[Any] = [{name: known.get(name, name) for name in operand.names}]
            else:
                candidates = list(self._first_values(operand, context))
            objects = [candidate for candidate in candidates if isinstance(candidate, dict)]
            overlays += objects[:1]
            yield from (UntypedDict(base | overlay) for overlay in objects for base in bases)
            yield from (UntypedDict(value) if isinstance(value, dict) else value for value in candidates)
        yield from (UntypedDict(base | {"other": filler}) for base in bases for filler in (1, "other"))
        yield from (
            UntypedDict(item for layer in (base, *overlays) for item in layer.items()) for base in bases
        )

    def _disambiguated(self, union: Union, context: SearchContext) -> Iterator[Any]:
        """Yield an object for each member of a `oneOf`, changed so that it fits no other member if possible.

        It adds a property with a value that only the other member forbids.
        """
        for member in union.members:
            value = self.first(member, context)
            if not isinstance(value, dict):
                continue
            value = UntypedDict(value)
            for other in union.members:
                shape = self._document.resolve(other)
                if other is not member and isinstance(shape, Object) and self._validator.fits(other, value):
                    names = [name for name in self._document.properties(shape) if name not in value]
                    fillers = (None, False, 0)
                    candidates = (UntypedDict(value | {name: filler}) for filler in fillers for name in names)
                    valid = self._only_valid(member, candidates)
                    value = next((new for new in valid if not self._validator.fits(other, new)), value)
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
