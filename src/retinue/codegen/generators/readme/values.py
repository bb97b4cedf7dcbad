"""Short values that fit a schema, and that a type checker accepts for it."""

from collections.abc import Callable
from typing import Any, TypeAlias

from retinue.codegen.authoring import (
    Anything,
    Array,
    Checked,
    Document,
    Enum,
    Model,
    Object,
    Ref,
    Schema,
    SchemaValidator,
    Snippet,
    Union,
    item_schema,
)
from retinue.codegen.generators.msw import samples_of

ScalarWriter: TypeAlias = Callable[[Schema, Any], Snippet]
"""Returns the code of a value that the schema gives no parts. A file's value is `bytes`."""
_OPTIONAL_PROPERTIES = 2


class NoValue(Exception):
    """Raised if no value was found that an example can show."""


class ShortValues:
    """Shortens the samples of a document's models. In the results, each scalar is code."""

    def __init__(self, document: Document, scalar: ScalarWriter) -> None:
        self._document = document
        self.scalar = scalar

    def of(self, model: Model, *, may_be_empty: bool = False) -> Any:
        """Return the model's sample with only what is required, or if nothing is, its first properties."""
        samples = samples_of(self._document).valid_sample(model)
        if not samples or samples[0] is None:
            raise NoValue
        self._validator = SchemaValidator(self._document)
        for optional in (0, _OPTIONAL_PROPERTIES):
            value = self._shortened(model.schema, samples[0], lambda _, value: value, optional)
            if (value != {} or may_be_empty or optional) and self._validator.fits(model.schema, value):
                return self._shortened(model.schema, samples[0], self.scalar, optional)
        raise NoValue

    def _shortened(self, schema: Schema, value: Any, scalar: ScalarWriter, optional: int = 0) -> Any:
        """Return a value with at most `optional` optional properties, and with none below those."""
        document = self._document
        subject = document.models[schema.target] if isinstance(schema, Ref) else schema
        if value is not None and ((own := document.own_type(subject)).python or own.typescript):
            raise NoValue
        match schema, value:
            case _, None:
                return scalar(Anything(schema.at), None)
            case Ref(target=target), _:
                return self._shortened(document.models[target].schema, value, scalar, optional)
            case Checked(schema=inner), _:
                return self._shortened(inner, value, scalar, optional)
            case Union(members=members), _:
                fitting = next((one for one in members if self._validator.fits(one, value)), None)
                return self._shortened(fitting or Anything(schema.at), value, scalar, optional)
            case Array() as array, list():
                items = enumerate(value[: max(1, array.min_items)])
                return [self._shortened(item_schema(array, at), one, scalar) for at, one in items]
            case Object() as record, dict():
                parts = self._shown(record, value, optional)
                return {name: self._shortened(part, value[name], scalar) for name, part in parts.items()}
            case Anything() | Enum(), list():
                return [self._shortened(Anything(schema.at), one, scalar) for one in value]
            case Anything() | Enum(), dict():
                return {
                    name: self._shortened(Anything(schema.at), one, scalar) for name, one in value.items()
                }
        return scalar(schema, value)

    def _shown(self, schema: Object, value: dict[str, Any], optional: int) -> dict[str, Schema]:
        """Return the properties to show, with their schemas."""
        parts, required = self._document.properties(schema), self._document.required(schema)
        if not parts:
            return dict.fromkeys(value, schema.additional or Anything(schema.at))
        present = {name: part for name, part in parts.items() if name in value}
        current = [name for name, part in present.items() if not (part.notes and part.notes.deprecated)]
        chosen = required.union([name for name in current if name not in required][:optional])
        return {name: part for name, part in present.items() if name in chosen}
