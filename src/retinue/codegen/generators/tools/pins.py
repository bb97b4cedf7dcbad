"""Pinned arguments: values that the user sets, and that the model neither sees nor supplies."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from retinue.codegen.authoring import Checked, Document, Nothing, Object, Schema, Union, suggest
from retinue.codegen.generators.tools.schemas import SchemaWriter


def check_value(document: Document, setting: str, value: Any, schemas: Sequence[Schema]) -> None:
    """Raise `ValueError` unless a pinned value fits one of `schemas`. Calls do not validate it again."""
    from jsonschema_rs import Draft202012Validator

    if not _is_json(value):
        raise ValueError(f"`{setting}` is not JSON. Write it as a string.")
    problems = []
    for schema in schemas:
        writer = SchemaWriter(document)
        whole = {"allOf": [writer.add(schema)], "$defs": writer.finish()}
        problems.append(next(iter(Draft202012Validator(whole).iter_errors(value)), None))
    if problems and problems[0] and all(problems):
        raise ValueError(f"`{setting}` does not fit its schema: {problems[0].message:.200}.")


def check_body(document: Document, schema: Schema, pinned: Any) -> None:
    """Raise `ValueError` unless each pinned property exists in the body and fits its schema."""
    records = document.objects(schema)
    if not records or not isinstance(pinned, dict):
        raise ValueError("`pin.body` must be a table, and the body an object.")
    tables = [document.properties(record) for record in records]
    # A body that names no property, or describes additional ones, accepts any name.
    additional = [
        record.additional
        for record in records
        if record.additional and not isinstance(record.additional, Nothing)
    ]
    for name, value in pinned.items():
        schemas = [table[name] for table in tables if name in table] or additional
        if not schemas and any(tables):
            hint = suggest(name, {known for table in tables for known in table})
            raise ValueError(f"`pin.body.{name}` names no property of the body. {hint:.200}")
        check_value(document, f"pin.body.{name}", value, schemas)


def without_pinned(document: Document, schema: Schema, names: Collection[str]) -> Schema:
    """Return the schema of a body without the properties in `names`.

    Conditions on the whole body are dropped, since they cannot be checked on a part of it.
    """
    match resolved := document.resolve(schema):
        case Object():
            return replace(
                resolved,
                nullable=False,
                notes=schema.notes or resolved.notes,
                base=None,
                properties={
                    name: part for name, part in document.properties(resolved).items() if name not in names
                },
                required=document.required(resolved).difference(names),
                min_properties=max(0, resolved.min_properties - len(names)),
            )
        case Checked():
            return without_pinned(document, resolved.schema, names)
        case Union():
            members = tuple(without_pinned(document, record, names) for record in document.objects(resolved))
            return replace(
                resolved, nullable=False, members=members, exclusive=False, tag=None, selection=None
            )
    return schema


def _is_json(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(inner) for key, inner in value.items())
    if isinstance(value, list):
        return all(map(_is_json, value))
    return math.isfinite(value) if isinstance(value, float) else value is None or isinstance(value, str | int)
