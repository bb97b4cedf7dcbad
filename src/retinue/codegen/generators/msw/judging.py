"""Whether a value fits a schema."""

from typing import Any

from retinue.codegen.authoring import (
    Anything,
    Array,
    Boolean,
    Checked,
    Document,
    Enum,
    File,
    Has,
    Number,
    Object,
    Ref,
    Schema,
    String,
    Union,
    identity,
)
from retinue.codegen.generators.msw.limits import SEARCH_STEPS
from retinue.codegen.generators.msw.matching import TooHard, matches
from retinue.codegen.generators.msw.scalars import exact


class Judge:
    """Raises `TooHard` once its steps are spent."""

    def __init__(self, document: Document) -> None:
        self._document, self._steps = document, 0

    def spend(self) -> None:
        self._steps += 1
        if self._steps > SEARCH_STEPS:
            raise TooHard

    def fits(self, schema: Schema | Has, value: Any) -> bool:
        self.spend()
        if isinstance(schema, Has):
            return not isinstance(value, dict) or all(name in value for name in schema.names)
        if value is None and schema.nullable:
            return True
        match schema:
            case String() if isinstance(value, str):
                is_sized = _is_between(len(value), schema.min_length, schema.max_length)
                return is_sized and all(matches(pattern, value) for pattern in schema.patterns)
            case Ref():
                return self.fits(self._document.models[schema.target].schema, value)
            case Number() if type(value) in (int, float):
                return _fits_number(schema, value)
            case Boolean():
                return isinstance(value, bool)
            case Enum():
                return identity(value) in map(identity, schema.values)
            case Array() if isinstance(value, list):
                return self._fits_array(schema, value)
            case Object() if isinstance(value, dict):
                return all(self._fits_object(one, value) for one in self._document.lineage(schema))
            case Union() if schema.exclusive:
                return sum(self.fits(member, value) for member in schema.members) == 1
            case Union():
                return any(self.fits(member, value) for member in schema.members)
            case Checked():
                return self.fits(schema.schema, value) and all(
                    self._meets(one.keyword, one.operands, value) for one in schema.conditions
                )
            case File():
                return isinstance(value, bytes)
        return isinstance(schema, Anything)

    def _fits_array(self, schema: Array, items: list[Any]) -> bool:
        return (
            _is_between(len(items), schema.min_items, schema.max_items)
            and all(self.fits(item_schema(schema, index), item) for index, item in enumerate(items))
            and not (schema.unique and len(set(map(identity, items))) < len(items))
            and all(
                _is_between(sum(self.fits(one.schema, item) for item in items), one.least, one.most)
                for one in schema.contains
            )
        )

    def _fits_object(self, schema: Object, value: dict[str, Any]) -> bool:
        return (
            value.keys() >= schema.required
            and _is_between(len(value), schema.min_properties, schema.max_properties)
            and all(self.fits(schema.names, name) for name in value if schema.names)
            and all(self.fits(part, value[name]) for name in value for part in member_schemas(schema, name))
        )

    def _meets(self, keyword: str, operands: tuple[Schema | Has, ...], value: Any) -> bool:
        if keyword == "if":
            return self.fits(operands[1 if self.fits(operands[0], value) else 2], value)
        fitting = sum(self.fits(operand, value) for operand in operands)
        return (
            fitting > 0
            if keyword == "anyOf"
            else fitting == {"oneOf": 1, "not": 0}.get(keyword, len(operands))
        )


def item_schema(schema: Array, index: int) -> Schema:
    return schema.prefix[index] if index < len(schema.prefix) else schema.items


def member_schemas(schema: Object, name: str) -> list[Schema]:
    """All that the object itself, without its base, asks of the value with this name."""
    parts = [schema.properties[name]] if name in schema.properties else []
    parts += [part for pattern, part in schema.patterns if matches(pattern, name)]
    return parts or ([schema.additional] if schema.additional else [])


def _fits_number(schema: Number, value: float) -> bool:
    return (
        not (schema.integer and value % 1)
        and (schema.minimum is None or value >= schema.minimum)
        and (schema.maximum is None or value <= schema.maximum)
        and (schema.exclusive_minimum is None or value > schema.exclusive_minimum)
        and (schema.exclusive_maximum is None or value < schema.exclusive_maximum)
        and not any(exact(value) % exact(step) for step in schema.multiples)
    )


def _is_between(size: int, least: int, most: int | None) -> bool:
    return least <= size and (most is None or size <= most)
