"""Type annotations for signatures. They leave constraints to the models, and refer to objects by model."""

from typing import Any

from retinue.codegen.authoring import (
    Array,
    Boolean,
    Checked,
    Document,
    Enum,
    File,
    Model,
    Nothing,
    Number,
    Object,
    Payload,
    Projection,
    Ref,
    Schema,
    Snippet,
    String,
    Union,
    is_record,
    listed,
)
from retinue.codegen.generators.pydantic import Annotations, PydanticModel, python_type
from retinue.codegen.lang.python import INDENT, import_own, literal

__all__ = [
    "choices_of",
    "either",
    "literal_type",
    "model_type",
    "named_model",
    "payload_type",
    "typing",
]

_SCALARS = {str: "str", bool: "bool", int: "int", float: "float"}
_SHOWN_MEMBERS = 4


def model_type(projection: Projection[Any], model: Model) -> Snippet:
    """Return a model's class, qualified by its package.

    The package imports the class on first use, and keeps its name from clashing with others.
    """
    package = PydanticModel.export_path(model).partition("/")[0]
    projection.register(f"{package}.py", "*")
    return f"{package}.{projection.require(PydanticModel, model)}"


def payload_type(projection: Projection[Any], payload: Payload) -> Snippet:
    """Return the type of a body. Where that reads well, it names the models and not an alias of them."""
    if payload.model and _reads_well(payload.model.schema):
        return either(choices_of(projection, payload.model, payload.model.schema))
    if payload.model:
        return model_type(projection, payload.model)
    if payload.medium in ("text", "binary"):
        return "str" if payload.medium == "text" else "bytes"
    anything = typing(projection, "Any")
    return anything if payload.medium == "json" else f"dict[str, {anything}]"


def _reads_well(schema: Schema) -> bool:
    match schema:
        case Array():
            return not schema.prefix and _reads_well(schema.items)
        case Union():
            return len(schema.members) <= _SHOWN_MEMBERS and all(map(_reads_well, schema.members))
        case Object() if not is_record(schema):
            return not schema.additional or _reads_well(schema.additional)
    return not isinstance(schema, Enum | Nothing)


def named_model(document: Document, schema: Ref) -> Model:
    """Return the model that a reference leads to, past those that are only another name for it."""
    model = document.models[schema.target]
    while isinstance(model.schema, Ref) and not model.schema.nullable and not document.own_type(model).python:
        model = document.models[model.schema.target]
    return model


def literal_type(projection: Projection[Any], values: list[Any]) -> Snippet:
    """Return `Literal[...]` with the distinct `values`."""
    return listed(f"{typing(projection, 'Literal')}[", list(map(literal, dict.fromkeys(values))), "]", INDENT)


def typing(projection: Projection[Any], name: str) -> str:
    """Import a name from `typing`, and return it."""
    projection.register("typing", name)
    return name


def either(choices: list[Snippet]) -> Snippet:
    """Join distinct types with `|`, with `None` last. `int` is left out where `float` covers it."""
    if any(choice.endswith(" | None") for choice in choices):
        choices = [*(choice.removesuffix(" | None") for choice in choices), "None"]
    distinct = dict.fromkeys(choice for choice in choices if choice != "int" or "float" not in choices)
    return " | ".join(sorted(distinct, key="None".__eq__))


def choices_of(projection: Projection[Any], owner: Model, schema: Schema) -> list[Snippet]:
    """Return the members of the union type for a schema inside the model `owner`."""
    values: list[Any] = []
    choices = _choices(projection, owner, schema, values)
    return [literal_type(projection, values), *choices] if values else choices


def _choices(projection: Projection[Any], owner: Model, schema: Schema, values: list[Any]) -> list[Snippet]:
    """Return the members of the union type, apart from literal values, which are added to `values`."""

    def inner(part: Schema) -> Snippet:
        return either(choices_of(projection, owner, part))

    match schema:
        case Object() | Checked() if is_record(schema):
            is_owner = schema is owner.schema and not schema.nullable
            choices = [
                model_type(projection, owner if is_owner else projection.document.inline(owner, schema))
            ]
        case Ref():
            choices = [model_type(projection, named_model(projection.document, schema))]
        case String() | Number() if path := python_type(projection.document, schema):
            choices = [import_own(projection, path)]
        case File():
            choices = [Annotations(projection).use("FilePart")]
        case String():
            choices = ["str"]
        case Boolean():
            choices = ["bool"]
        case Number():
            choices = ["int" if schema.integer else "float"]
        case Enum() if {*map(type, schema.values)} <= {str, int}:
            values += schema.values
            choices = []
        case Enum() if {*map(type, schema.values)} <= _SCALARS.keys():
            choices = [name for kind, name in _SCALARS.items() if kind in map(type, schema.values)]
        case Array() if not schema.prefix:
            choices = [f"list[{inner(schema.items)}]"]
        case Object() if schema.additional and not schema.patterns:
            choices = [f"dict[str, {inner(schema.additional)}]"]
        case Object():
            choices = [f"dict[str, {typing(projection, 'Any')}]"]
        case Union():
            choices = [
                choice for member in schema.members for choice in _choices(projection, owner, member, values)
            ]
        case Checked():
            choices = _choices(projection, owner, schema.schema, values)
        case Nothing():
            choices = ["None"]
        case _:
            choices = [typing(projection, "Any")]
    return [*choices, "None"] if schema.nullable else choices
