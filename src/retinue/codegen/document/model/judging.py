"""Validates values against schemas."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any

from retinue.codegen.document.limits import SEARCH_STEPS
from retinue.codegen.document.matching import SearchLimitError, matches
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Boolean,
    Checked,
    Enum,
    File,
    Has,
    Number,
    Object,
    Ref,
    Schema,
    String,
    Union,
)
from retinue.codegen.document.model.values import identity

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document


class SchemaValidator:
    """Checks values against schemas. It raises `SearchLimitError` after `SEARCH_STEPS` steps in total."""

    def __init__(self, document: "Document") -> None:
        self._document, self._steps = document, 0

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > SEARCH_STEPS:
            raise SearchLimitError

    def fits(self, schema: Schema | Has, value: Any) -> bool:
        self.count_step()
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
                return all(self._fits_object(ancestor, value) for ancestor in self._document.lineage(schema))
            case Union() if schema.selection and (index := schema.selection.index(value)) is not None:
                return self.fits(schema.members[index], value)
            case Union() if schema.exclusive:
                return sum(self.fits(member, value) for member in schema.members) == 1
            case Union():
                return any(self.fits(member, value) for member in schema.members)
            case Checked():
                return self.fits(schema.schema, value) and all(
                    self._fits_condition(condition.keyword, condition.operands, value)
                    for condition in schema.conditions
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
                _is_between(sum(self.fits(rule.schema, item) for item in items), rule.least, rule.most)
                for rule in schema.contains
            )
        )

    def _fits_object(self, schema: Object, value: dict[str, Any]) -> bool:
        return (
            value.keys() >= schema.required
            and _is_between(len(value), schema.min_properties, schema.max_properties)
            and all(self.fits(schema.names, name) for name in value if schema.names)
            and all(self.fits(part, value[name]) for name in value for part in member_schemas(schema, name))
        )

    def _fits_condition(self, keyword: str, operands: tuple[Schema | Has, ...], value: Any) -> bool:
        if keyword == "if":
            return self.fits(operands[1 if self.fits(operands[0], value) else 2], value)
        passed = sum(self.fits(operand, value) for operand in operands)
        if keyword == "anyOf":
            return passed > 0
        return passed == {"oneOf": 1, "not": 0}.get(keyword, len(operands))


def item_schema(schema: Array, index: int) -> Schema:
    return schema.prefix[index] if index < len(schema.prefix) else schema.items


def member_schemas(schema: Object, name: str) -> list[Schema]:
    """Return the schemas that the object itself, without its base, applies to the property `name`."""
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
        and not any(Fraction(repr(value)) % Fraction(repr(step)) for step in schema.multiples)
    )


def _is_between(size: int, minimum: int, maximum: int | None) -> bool:
    return minimum <= size and (maximum is None or size <= maximum)
