"""The defaults that a model can use."""

import math
from typing import Any, NamedTuple

from msgspec import UNSET

from retinue.codegen.authoring import (
    Document,
    Enum,
    Has,
    Number,
    Ref,
    Schema,
    SchemaValidator,
    SearchLimitError,
)
from retinue.codegen.generators.pydantic.formats import format_alias, python_type


class Default(NamedTuple):
    value: Any
    is_converted: bool
    """Whether it must be validated, to become a fresh value of the field's type."""


def default_of(document: Document, schema: Schema) -> Default | None:
    """Return the default of a schema or of what it refers to, unless that is null or does not fit."""
    holder = schema
    while not holder.notes or holder.notes.default is UNSET:
        if not isinstance(holder, Ref):
            return None
        holder = document.models[holder.target].schema
    value, judge = holder.notes.default, _Judge(document)
    try:
        if value is None or not _is_finite(value) or not judge.fits(schema, value):
            return None
    except (SearchLimitError, _UnknownError):
        return None
    found = document.resolve(schema)
    if isinstance(value, float) and value.is_integer() and (not isinstance(found, Number) or found.integer):
        value = int(value)
    return Default(value, judge.met_format or isinstance(value, list | dict))


def is_constant(document: Document, schema: Schema) -> bool:
    """Whether a schema's type is a `Literal` with one value."""
    while isinstance(schema, Ref) and not schema.nullable:
        model = document.models[schema.target]
        if document.own_type(model).python:
            return False
        schema = model.schema
    if not isinstance(schema, Enum) or schema.nullable or len(schema.values) != 1:
        return False
    value = schema.values[0]
    return isinstance(value, str) or (isinstance(value, int) and value.bit_length() < 64)


def _is_finite(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


class _UnknownError(Exception):
    """Only running the model would tell whether it takes the value."""


class _Judge(SchemaValidator):
    """Accepts what the generated validator does."""

    met_format = False

    def fits(self, schema: Schema | Has, value: Any) -> bool:
        document = self._document
        if isinstance(schema, Ref):
            model = document.models[schema.target]
            # An object in a cycle could have itself as a default, without end.
            if document.own_type(model).python or (model.cycle and isinstance(value, dict)):
                raise _UnknownError
        if not super().fits(schema, value):
            return False
        if isinstance(schema, Has) or value is None or not python_type(document, schema):
            return True
        if not (alias := format_alias(document, schema)):
            raise _UnknownError
        from retinue.codegen.generators.pydantic import _formats

        self.met_format = True
        try:
            getattr(_formats, alias).__metadata__[0].read(value)
        except ValueError:
            return False
        return True
