"""Short values that fit a schema, and that a type checker accepts for it."""

from typing import Any

from retinue.codegen.authoring import (
    Anything,
    Array,
    Checked,
    Document,
    Enum,
    File,
    Model,
    Number,
    Object,
    Ref,
    Schema,
    SchemaValidator,
    String,
    Union,
    item_schema,
)
from retinue.codegen.generators.msw import samples_of

_OPTIONAL_PROPERTIES = 2


class NoValue(Exception):
    """Raised if no value was found that an example can show."""


def short_value(document: Document, model: Model, *, may_be_empty: bool = False) -> Any:
    """Return the model's sample with only what is required, or if nothing is, with its first properties."""
    samples = samples_of(document).valid_sample(model)
    if not samples or samples[0] is None:
        raise NoValue
    validator = SchemaValidator(document)
    for optional in (0, _OPTIONAL_PROPERTIES):
        value = _shortened(document, validator, model.schema, samples[0], optional)
        if (value != {} or may_be_empty or optional) and validator.fits(model.schema, value):
            return value
    raise NoValue


def _shortened(
    document: Document, validator: SchemaValidator, schema: Schema, value: Any, optional: int = 0
) -> Any:
    """Return a value with at most `optional` optional properties, and with none below those."""
    match schema:
        case _ if value is None:
            return None
        case Ref() if document.own_type(document.models[schema.target]) == document.own_type(schema):
            return _shortened(document, validator, document.models[schema.target].schema, value, optional)
        case Checked():
            return _shortened(document, validator, schema.schema, value, optional)
        case Union():
            for member in schema.members:
                if validator.fits(member, value):
                    return _shortened(document, validator, member, value, optional)
        case Array():
            items = enumerate(value[: max(1, schema.min_items)])
            return [_shortened(document, validator, item_schema(schema, at), one) for at, one in items]
        case Object() if parts := document.properties(schema):
            required = document.required(schema)
            present = [name for name in parts if name in value]
            useful = [name for name in present if name not in required and _is_worth_showing(parts[name])]
            names = [name for name in present if name in required or name in useful[:optional]]
            return {name: _shortened(document, validator, parts[name], value[name]) for name in names}
        case Object():
            values = schema.additional or Anything(schema.at)
            return {name: _shortened(document, validator, values, one) for name, one in value.items()}
        case String() | Number() if any(_own_types(document, schema)):
            raise NoValue
        case Enum() | String() | Number() | File() | Anything():
            return value
        case _ if isinstance(value, bool):
            return value
    raise NoValue


def _is_worth_showing(schema: Schema) -> bool:
    return not (schema.notes and schema.notes.deprecated)


def _own_types(document: Document, schema: Schema) -> tuple[str, str]:
    own = document.own_type(schema)
    return own.python, own.typescript
