"""Writes the JSON Schema keywords that hold no nested schema."""

import re
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import UNSET
from msgspec.json import encode

from retinue.codegen.authoring import Boolean, Enum, File, Notes, Nothing, Number, Pattern, Schema, String
from retinue.codegen.generators.tools.limits import DEFAULT_CHARACTERS, DESCRIPTION_CHARACTERS
from retinue.codegen.generators.tools.words import shorten
from retinue.codegen.lang.typescript import patterns

Json: TypeAlias = dict[str, Any]

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
# The validator may refuse these: empty classes, surrogates, properties, backreferences, lookbehinds, and
# counts that could overflow an automaton.
_MAYBE_UNSUPPORTED = re.compile(r"\[\^?\]|\\(?:u\{D|[pP1-9])|\(\?<|\d{4}\}|\{\d{4}|\}[^(]*\)\{")
_FILE_BY_PATH: Json = {
    "type": "object",
    "properties": {"file": {"type": "string", "description": "A path in the workspace."}},
    "required": ["file"],
    "additionalProperties": False,
}
_FOR_ANY_TYPE = frozenset({"$ref", "allOf", "anyOf", "oneOf", "not", "if"})


def notes_keywords(notes: Notes | None) -> Json:
    """Return the keywords `description`, `default` and `deprecated`, where they apply."""
    result: Json = {}
    if notes:
        if description := shorten(notes.description, DESCRIPTION_CHARACTERS):
            result["description"] = description
        if notes.default is not UNSET and len(encode(notes.default)) <= DEFAULT_CHARACTERS:
            result["default"] = notes.default
        if notes.deprecated:
            result["deprecated"] = True
    return result


def scalar_keywords(schema: Schema) -> Json:
    """Return the keywords of a scalar schema, without its patterns and its nullability."""
    match schema:
        case String():
            length = {"minLength": schema.min_length or None, "maxLength": schema.max_length}
            return without_none({"type": "string", "format": schema.format, **length})
        case Number():
            result = {
                "type": "integer" if schema.integer else "number",
                "minimum": schema.minimum,
                "maximum": schema.maximum,
                "exclusiveMinimum": schema.exclusive_minimum,
                "exclusiveMaximum": schema.exclusive_maximum,
            }
            return merge_all(without_none(result), [{"multipleOf": step} for step in schema.multiples])
        case Enum():
            return {**enum_type(schema), "enum": list(schema.values)}
        case Boolean():
            return {"type": "boolean"}
        case File():
            return {"anyOf": [_FILE_BY_PATH, {"type": "string", "title": "The file's content"}]}
        case Nothing():
            return {"type": "null"} if schema.nullable else {"not": {}}
    return {}


def enum_type(schema: Enum) -> Json:
    """Return the keyword `type` if all of an enum's values have the same type."""
    types = {_TYPES.get(type(value)) for value in schema.values}
    return without_none({"type": types.pop()}) if len(types) == 1 else {}


@lru_cache(maxsize=1024)
def ecma_pattern(pattern: Pattern) -> str | None:
    """Return a pattern in ECMA-262 syntax, whatever the document's dialect.

    Returns None if the validator cannot run it.
    """
    text = patterns.literal(pattern)[1:-2]
    if _MAYBE_UNSUPPORTED.search(text):
        from jsonschema_rs import Draft202012Validator, ValidationError

        try:
            Draft202012Validator({"pattern": text})
        except ValidationError:
            return None
    return text


def without_none(keywords: Json) -> Json:
    return {keyword: value for keyword, value in keywords.items() if value is not None}


def merge_all(result: Json, others: list[Json]) -> Json:
    """Add each of `others` to a schema, in place. One whose keywords are already there goes under `allOf`."""
    for other in others:
        if result.keys().isdisjoint(other):
            result |= other
        else:
            result["allOf"] = [*result.get("allOf", ()), other]
    return result


def or_null(result: Json) -> Json:
    """Return a schema that accepts null as well."""
    general = _FOR_ANY_TYPE.intersection(result)
    if general == {"anyOf"} and "type" not in result and "enum" not in result:
        return result | {"anyOf": [*result["anyOf"], {"type": "null"}]}
    if general:
        return {"anyOf": [result, {"type": "null"}]}
    result = dict(result)
    if isinstance(kind := result.get("type"), str) and kind != "null":
        result["type"] = [kind, "null"]
    if "enum" in result and None not in result["enum"]:
        result["enum"] = [*result["enum"], None]
    return result
