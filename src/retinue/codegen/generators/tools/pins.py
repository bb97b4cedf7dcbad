"""Values that the user fixes, and that the model neither sees nor gives."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from retinue.codegen.authoring import Checked, Document, Nothing, Object, Schema, Union, suggest
from retinue.codegen.generators.tools.schemas import Writer


def check_value(document: Document, setting: str, value: Any, schemas: Sequence[Schema]) -> None:
    """It must fit one of the schemas. No call validates it again."""
    from jsonschema_rs import Draft202012Validator

    if not _is_json(value):
        raise ValueError(f"`{setting}` is not JSON. Write it as a string.")
    problems = []
    for schema in schemas:
        writer = Writer(document)
        whole = {"allOf": [writer.add(schema)], "$defs": writer.finish()}
        problems.append(next(iter(Draft202012Validator(whole).iter_errors(value)), None))
    if problems and problems[0] and all(problems):
        raise ValueError(f"`{setting}` does not fit its schema: {problems[0].message:.200}.")


def check_body(document: Document, schema: Schema, pinned: Any) -> None:
    records = document.objects(schema)
    if not records or not isinstance(pinned, dict):
        raise ValueError("`pin.body` must be a table, and the body an object.")
    tables = [document.properties(record) for record in records]
    # A body that names no property, or describes further ones, takes any name.
    further = [x.additional for x in records if x.additional and not isinstance(x.additional, Nothing)]
    for name, value in pinned.items():
        schemas = [table[name] for table in tables if name in table] or further
        if not schemas and any(tables):
            hint = suggest(name, {known for table in tables for known in table})
            raise ValueError(f"`pin.body.{name}` names no property of the body. {hint:.200}")
        check_value(document, f"pin.body.{name}", value, schemas)


def without(document: Document, schema: Schema, names: Collection[str]) -> Schema:
    """The body as the model gives it. A condition on the whole of it cannot be judged on a part."""
    match found := document.resolve(schema):
        case Object():
            return replace(
                found,
                nullable=False,
                notes=schema.notes or found.notes,
                base=None,
                properties={name: x for name, x in document.properties(found).items() if name not in names},
                required=document.required(found).difference(names),
                min_properties=max(0, found.min_properties - len(names)),
            )
        case Checked():
            return without(document, found.schema, names)
        case Union():
            members = tuple(without(document, record, names) for record in document.objects(found))
            return replace(found, nullable=False, members=members, exclusive=False, tag=None)
    return schema


def _is_json(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(inner) for key, inner in value.items())
    if isinstance(value, list):
        return all(map(_is_json, value))
    return math.isfinite(value) if isinstance(value, float) else value is None or isinstance(value, str | int)
