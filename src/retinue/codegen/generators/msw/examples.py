"""The values that the document gives for a schema: its examples and its default."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    Object,
    Schema,
    SchemaValidator,
    SearchLimitError,
    Union,
    item_schema,
    member_schemas,
)
from retinue.codegen.generators.msw.limits import CANDIDATES


class UntypedDict(dict[str, Any]):
    """An object that fits its schema, but perhaps not its TypeScript type, so its code needs a cast."""


def documented_values(document: Document, schema: Schema) -> Iterator[Any]:
    """Yield the examples and the default of a schema, leaving out those that do not fit it."""
    values = [example for example in document.examples(schema)[:CANDIDATES] if example is not None]
    # An empty or zero default makes a poor sample, and seldom fits the schema's format.
    if schema.notes and schema.notes.default:
        values.append(schema.notes.default)
    for value in values:
        validator = SchemaValidator(document)
        with suppress(SearchLimitError):
            if not _is_exact(value):
                continue
            visible = _without_hidden(document, validator, schema, value)
            if validator.fits(schema, visible):
                yield visible


def _without_hidden(document: Document, validator: SchemaValidator, schema: Schema, value: Any) -> Any:
    """Return a copy of a value without the properties that this view hides, such as a password."""
    validator.count_step()
    match document.resolve(schema), value:
        case Object() as resolved, dict():
            parts = document.properties(resolved)
            hidden = {name for ancestor in document.lineage(resolved) for name in ancestor.hidden}
            visible = {}
            for name in (name for name in value if name not in hidden):
                schemas = [parts[name]] if name in parts else member_schemas(resolved, name)
                if schemas:
                    visible[name] = _without_hidden(document, validator, schemas[0], value[name])
                else:
                    visible[name] = deepcopy(value[name])
            has_extra_keys = bool(parts and visible.keys() - parts.keys())
            return UntypedDict(visible) if resolved.patterns or has_extra_keys else visible
        case Array() as resolved, list():
            return [
                _without_hidden(document, validator, item_schema(resolved, index), item)
                for index, item in enumerate(value)
            ]
        case Union() as resolved, dict() | list():
            for member in resolved.members:
                view = _without_hidden(document, validator, member, value)
                if validator.fits(member, view):
                    return view
            return value
        case Checked() as resolved, _:
            return _without_hidden(document, validator, resolved.schema, value)
    return deepcopy(value)


def _is_exact(value: Any) -> bool:
    """Whether JavaScript can represent every number in a value exactly."""
    if isinstance(value, dict | list):
        return all(map(_is_exact, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int | float) or abs(value) < 2**53
