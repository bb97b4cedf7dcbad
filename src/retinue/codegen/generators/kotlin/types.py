"""Schemas as types, each with the expression that reads it from JSON."""

import re
from functools import reduce
from typing import Any, NamedTuple

from msgspec.json import encode

from retinue.codegen.authoring import (
    Array,
    Boolean,
    Enum,
    File,
    Model,
    Nothing,
    Number,
    Object,
    Schema,
    Snippet,
    String,
    Union,
    template,
)
from retinue.codegen.generators.kotlin.catalog import SchemaPosition, catalog_of, element, members, unwrap
from retinue.codegen.lang.kotlin import KotlinProjection, escaped, literal, patterns, prefixed

_RUNTIME = {f"kotlin/json/{name}": template(__file__, name) for name in ("Json.kt", "Readers.kt")}
_ADAPTERS = {version: template(__file__, f"Jackson{version}.kt") for version in (2, 3)}
# Jackson 3 has moved these packages, and shares the annotations with Jackson 2.
_MOVED = re.compile(r"com\.fasterxml(?=\.jackson\.(?:core|databind))")
LIBRARIES = {
    **dict.fromkeys(
        [
            "JsonAnyGetter",
            "JsonInclude",
            "JsonIncludeProperties",
            "JsonProperty",
            "JsonUnwrapped",
            "JsonValue",
        ],
        "com.fasterxml.jackson.annotation",
    ),
    "JsonNode": "com.fasterxml.jackson.databind",
    "BigInteger": "java.math",
    **dict.fromkeys(["EnumReader", "RecordReader", "UnionReader", "ValueReader"], "kotlin/json/Json.kt"),
    **dict.fromkeys(["FilePart", "JsonModel", "Present", "Undeclared", "WideModel"], "kotlin/json/Json.kt"),
    **dict.fromkeys(["Reader", "reader"], "kotlin/json/Readers.kt"),
}
"""The package or run-time file of each name that generated code may import."""
_LONGS = range(-(2**63), 2**63 + 1)  # documents often round the largest one up


def use(projection: KotlinProjection[Any], name: str) -> str:
    """Import a name from `LIBRARIES`, and return it."""
    projection.register(for_jackson(projection, LIBRARIES[name]), name)
    if LIBRARIES[name] in _RUNTIME and LIBRARIES[name] not in projection.files:
        publish_json(projection)
    return name


def publish_json(projection: KotlinProjection[Any]) -> None:
    """Add the run-time files that read JSON to the output."""
    for path, source in _RUNTIME.items():
        projection.publish_kotlin(path, for_jackson(projection, source))
    projection.publish_kotlin("kotlin/json/Jackson.kt", _ADAPTERS[projection.options_of("kotlin").jackson])


def for_jackson(projection: KotlinProjection[Any], code: str) -> str:
    """Return code that names Jackson 2's packages with those of the version that the options ask for."""
    return _MOVED.sub("tools", code) if projection.options_of("kotlin").jackson == 3 else code


class KotlinType(NamedTuple):
    """A type, and the expression that reads it from JSON."""

    type: Snippet
    reader: Snippet


class TypeRenderer:
    """Renders schemas as types, and registers their imports with a projection."""

    def __init__(self, projection: KotlinProjection[Model]) -> None:
        self._projection = projection
        self.catalog = catalog_of(projection.document)

    def of(self, schema: Schema, position: SchemaPosition) -> KotlinType:
        typed = self.not_null(schema, position)
        if self.catalog.is_nullable(schema):
            return KotlinType(f"{typed.type}?", f"nullable({typed.reader})")
        return typed

    def not_null(self, schema: Schema, position: SchemaPosition) -> KotlinType:
        schema = unwrap(schema)
        if model := self.catalog.model_of(schema, position):
            return self.named(model)
        match schema:
            case String() | Number() if own := self._projection.document.own_type(schema).kotlin:
                return self.own(own, schema)
            case String():
                return KotlinType("String", self._string(schema))
            case Boolean():
                return KotlinType("Boolean", "boolean")
            case Number():
                return self._number(schema)
            case Enum():
                return self._enum(schema.values)
            case Array():
                items = self.element(schema, position)
                checks = size_check(schema.min_items, schema.max_items)
                if schema.unique:
                    checks += ".unique()"
                return KotlinType(f"List<{items.type}>", f"list({items.reader}){checks}")
            case Object():
                values = self.element(schema, (schema.at,))
                checks = size_check(schema.min_properties, schema.max_properties)
                return KotlinType(f"Map<String, {values.type}>", f"map({values.reader}){checks}")
            case Union():
                strings = (one for one in map(unwrap, members(schema)) if isinstance(one, String))
                readers = dict.fromkeys(map(self._string, strings))
                return KotlinType("String", reduce("either({}, {})".format, readers))
            case File():
                return KotlinType(use(self._projection, "FilePart"), "file")
        reader = "nothing" if isinstance(schema, Nothing) else "any"
        return KotlinType(use(self._projection, "JsonNode"), reader)

    def own(self, path: str, schema: Schema) -> KotlinType:
        """Return the user's class for a schema. A string or a number is still checked against the schema."""
        name, reader = ".".join(map(escaped, path.split("."))), "any"
        if isinstance(schema, String | Number):
            reader = self._string(schema) if isinstance(schema, String) else self._number(schema).reader
        return KotlinType(name, f"{reader}.bound<{name}>()")

    def named(self, model: Model) -> KotlinType:
        """Return a model's type. A class is read by its companion, and an alias by its `readerOf` value."""
        name = self._projection.insert(type(self._projection), model)
        return KotlinType(name, name if self.catalog.is_class(model) else prefixed("readerOf", name))

    def element(self, schema: Schema, position: SchemaPosition) -> KotlinType:
        part = element(schema)
        return self.of(part, position) if part else KotlinType(use(self._projection, "JsonNode"), "any")

    def _string(self, schema: String) -> Snippet:
        reader = "string" + size_check(schema.min_length, schema.max_length)
        for pattern in schema.patterns:
            try:
                reader += f".matching({literal(patterns.for_java(pattern))})"
            except ValueError as error:
                self._projection.warn(schema.at, f"`pattern` is not enforced in Kotlin: {error}.")
        return reader

    def _number(self, schema: Number) -> KotlinType:
        bounds = {
            "atLeast": schema.minimum,
            "atMost": schema.maximum,
            "above": schema.exclusive_minimum,
            "below": schema.exclusive_maximum,
        }
        given = [(name, bound) for name, bound in bounds.items() if bound is not None]
        if not schema.integer:
            name, reader = "Double", "double"
        elif schema.format == "int32":
            name, reader = "Int", "int"
        elif schema.format == "uint64" or any(int(bound) not in _LONGS for _, bound in given):
            name, reader = use(self._projection, "BigInteger"), "bigInteger"
        else:
            name, reader = "Long", "long"
        checks = [*given, *(("multipleOf", step) for step in schema.multiples)]
        return KotlinType(name, reader + "".join(f'.{check}("{bound}")' for check, bound in checks))

    def _enum(self, values: tuple[Any, ...]) -> KotlinType:
        kinds = {*map(type, values)}
        if kinds == {str} or kinds == {bool}:
            name = "String" if str in kinds else "Boolean"
        elif kinds == {int} and all(abs(value) < 2**63 for value in values):
            name = "Long"
        else:
            name = "Double" if float in kinds and kinds <= {int, float} else use(self._projection, "JsonNode")
        reader = "any" if name == "JsonNode" else name.lower()
        return KotlinType(name, f"{reader}.among({literal(encode(values).decode())})")


def size_check(minimum: int, maximum: int | None, function: str = ".size") -> Snippet:
    """Return a call of `function` with the bounds, or an empty string if there are none."""
    bounds = {"min": minimum or None, "max": maximum}
    given = [f"{name} = {min(bound, 2**31 - 1)}" for name, bound in bounds.items() if bound is not None]
    return f"{function}({', '.join(given)})" if given else ""
