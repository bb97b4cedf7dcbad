"""The JSON Schema keywords that hold no further schema."""

import re
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import UNSET
from msgspec.json import encode

from retinue.codegen.authoring import Boolean, Enum, File, Notes, Nothing, Number, Pattern, Schema, String
from retinue.codegen.generators.tools.limits import DEFAULT_CHARACTERS, DESCRIPTION_CHARACTERS
from retinue.codegen.generators.tools.words import shortened
from retinue.codegen.lang.typescript import patterns

Json: TypeAlias = dict[str, Any]

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
# Empty classes, surrogates, properties, references, lookbehinds and counts that could overflow an automaton
_DOUBTFUL = re.compile(r"\[\^?\]|\\(?:u\{D|[pP1-9])|\(\?<|\d{4}\}|\{\d{4}|\}[^(]*\)\{")
_FOR_ANY_TYPE = frozenset({"$ref", "allOf", "anyOf", "oneOf", "not", "if"})


def of_notes(notes: Notes | None) -> Json:
    written: Json = {}
    if notes:
        if description := shortened(notes.description, DESCRIPTION_CHARACTERS):
            written["description"] = description
        if notes.default is not UNSET and len(encode(notes.default)) <= DEFAULT_CHARACTERS:
            written["default"] = notes.default
        if notes.deprecated:
            written["deprecated"] = True
    return written


def of_scalar(schema: Schema) -> Json:
    """Apart from its patterns and from null."""
    match schema:
        case String():
            length = {"minLength": schema.min_length or None, "maxLength": schema.max_length}
            return given({"type": "string", "format": schema.format, **length})
        case Number():
            written = {
                "type": "integer" if schema.integer else "number",
                "minimum": schema.minimum,
                "maximum": schema.maximum,
                "exclusiveMinimum": schema.exclusive_minimum,
                "exclusiveMaximum": schema.exclusive_maximum,
            }
            return with_all(given(written), [{"multipleOf": step} for step in schema.multiples])
        case Enum():
            return {**type_of_values(schema), "enum": list(schema.values)}
        case Boolean():
            return {"type": "boolean"}
        case File():
            return {"type": "string", "title": "The file's content"}
        case Nothing():
            return {"type": "null"} if schema.nullable else {"not": {}}
    return {}


def type_of_values(schema: Enum) -> Json:
    types = {_TYPES.get(type(value)) for value in schema.values}
    return given({"type": types.pop()}) if len(types) == 1 else {}


@lru_cache(maxsize=1024)
def expression(pattern: Pattern) -> str | None:
    """In ECMA-262, whatever the document's dialect. None if the validator cannot run it."""
    text = patterns.literal(pattern)[1:-2]
    if _DOUBTFUL.search(text):
        from jsonschema_rs import Draft202012Validator, ValidationError

        try:
            Draft202012Validator({"pattern": text})
        except ValidationError:
            return None
    return text


def given(keywords: Json) -> Json:
    return {keyword: value for keyword, value in keywords.items() if value is not None}


def with_all(written: Json, others: list[Json]) -> Json:
    """Each stands beside the keywords that are there, unless it has one of them too."""
    for other in others:
        if written.keys().isdisjoint(other):
            written |= other
        else:
            written["allOf"] = [*written.get("allOf", ()), other]
    return written


def or_null(written: Json) -> Json:
    """A schema that takes null as well."""
    general = _FOR_ANY_TYPE.intersection(written)
    if general == {"anyOf"} and "type" not in written and "enum" not in written:
        return written | {"anyOf": [*written["anyOf"], {"type": "null"}]}
    if general:
        return {"anyOf": [written, {"type": "null"}]}
    written = dict(written)
    if isinstance(kind := written.get("type"), str) and kind != "null":
        written["type"] = [kind, "null"]
    if "enum" in written and None not in written["enum"]:
        written["enum"] = [*written["enum"], None]
    return written
