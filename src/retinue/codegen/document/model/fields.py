"""Finding the values in a request or a response by their keys."""

from typing import TYPE_CHECKING, TypeAlias

from retinue.codegen.document.model.items import Operation
from retinue.codegen.document.model.schemas import Schema
from retinue.core.errors import suggest

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document

Keys: TypeAlias = tuple[str, ...]
"""The keys that lead to a value. In a request the first is its place: query, header or body."""


def fields_of(document: "Document", schema: Schema | None) -> dict[str, Schema]:
    """Return the properties of all the objects that a value of `schema` may be."""
    records = document.objects(schema) if schema else []
    return {name: part for record in reversed(records) for name, part in document.properties(record).items()}


def inputs_of(document: "Document", operation: Operation) -> dict[Keys, Schema]:
    """Return an operation's query parameters, its headers, and the properties of its default body."""
    wire = document.wire(operation)
    inputs: dict[Keys, Schema] = {
        (place, slot.name): slot.schema for place in ("query", "header") for slot in wire.at(place)
    }
    if wire.bodies and (model := wire.bodies[0].model):
        inputs |= {("body", name): part for name, part in fields_of(document, model.schema).items()}
    return inputs


def find_field(document: "Document", schema: Schema | None, path: str, setting: str) -> tuple[Keys, Schema]:
    """Follow a dotted path, whose names may hold dots themselves. Raises `ValueError` if it leads nowhere."""
    parts = fields_of(document, schema)
    if path in parts:
        return (path,), parts[path]
    name, _, rest = path.partition(".")
    if name not in parts:
        raise _unknown_name_error(setting, name, list(parts))
    keys, found = find_field(document, parts[name], rest, setting)
    return (name, *keys), found


def find_input(document: "Document", operation: Operation, path: str, setting: str) -> tuple[Keys, Schema]:
    """Find a parameter by its name, or a property of the body by its dotted path."""
    inputs = inputs_of(document, operation)
    for keys, schema in inputs.items():
        if keys[1] == path:
            return keys, schema
    name, _, rest = path.partition(".")
    if ("body", name) not in inputs:
        raise _unknown_name_error(setting, path, [keys[1] for keys in inputs])
    inner, found = find_field(document, inputs["body", name], rest, setting)
    return ("body", name, *inner), found


def _unknown_name_error(setting: str, name: str, known: list[str]) -> ValueError:
    hint = suggest(name, known) if known else "There is nothing to choose from at that place."
    return ValueError(f"`{setting}` names `{name}`, which the operation lacks. {hint}")
