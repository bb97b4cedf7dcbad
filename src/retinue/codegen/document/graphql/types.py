"""Converting GraphQL's types to schemas."""

from collections.abc import Callable, Mapping
from typing import Literal

from graphql import language as ast
from graphql import value_from_ast_untyped
from msgspec import UNSET, Struct
from msgspec.structs import replace

from retinue.codegen.document.graphql.sdl import Field, Sdl, TypeDefinition, description_of
from retinue.codegen.document.model.names import style_of
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Boolean,
    Enum,
    Notes,
    Nothing,
    Number,
    Object,
    Ref,
    Schema,
    String,
    Union,
)
from retinue.codegen.document.read.arrangement import ModelEntry
from retinue.codegen.document.read.renaming import ModelRenames

TAG = "__typename"
_BUILT_IN = {"String": "string", "ID": "string", "Int": "integer", "Float": "number", "Boolean": "boolean"}


class Scalar(Struct, frozen=True, forbid_unknown_fields=True):
    """The enrichment of a custom scalar, which gives its JSON type."""

    type: Literal["string", "integer", "number", "boolean", "object", "any"]
    format: str | None = None


class Types:
    """The tables that models are made from. A type's key is its name."""

    def __init__(
        self, sdl: Sdl, scalars: Mapping[str, Scalar], renames: ModelRenames, *, coerces: bool
    ) -> None:
        """With `coerces`, inputs take what becomes a valid value on its way, such as an integer `ID`."""
        self._coerces = coerces
        self.renames = renames
        self.sdl = sdl
        self.entries: dict[str, ModelEntry] = {}
        self.schemas: dict[str, Schema] = {}
        self.references: dict[str, list[str]] = {}
        self._scalars = scalars
        self._tagged = {name for one in sdl.types.values() if one.kind == "union" for name in one.members}
        for name, definition in sdl.types.items():
            text = _described(definition)
            notes = Notes(text) if text else None
            entry = ModelEntry(definition.at, name, [name, f"{name} {style_of(name)}"], 0)
            self.add(name, entry, replace(self._schema_of(definition), notes=notes))

    def add(self, key: str, entry: ModelEntry, schema: Schema) -> str:
        # A fragment is named after its type, and a nested selection after its owner.
        self.entries[key], self.schemas[key] = (
            entry if entry.precedence in (1, 3) else self.renames.apply(key, entry),
            schema,
        )
        self.references[key] = _targets(schema)
        return key

    def of(self, field: Field, inner: Schema | None = None) -> Schema:
        """Return a field's schema. If `inner` is given, it replaces the field's named type."""
        inner = inner or self._named(field.target, field.at)
        is_coerced = self._coerces and isinstance(field.node, ast.InputValueDefinitionNode)
        if is_coerced and field.target == "ID":
            inner = one_of(field.at, [inner, Number(field.at, integer=True)], None)
        default = getattr(field.node, "default_value", None)
        notes = Notes(
            description_of(field.node),
            "",
            field.deprecated,
            default=value_from_ast_untyped(default) if default else UNSET,
        )
        return replace(_wrapped(field.node.type, inner, is_coerced), at=field.at, notes=notes)

    def arguments(self, at: str, fields: Mapping[str, Field]) -> Object:
        required = frozenset(name for name, field in fields.items() if field.must_be_given)
        return Object(
            at, False, None, {name: self.of(one) for name, one in fields.items()}, required, Nothing(at)
        )

    def _named(self, name: str, at: str) -> Schema:
        return _SCALARS[_BUILT_IN[name]](at, None) if name in _BUILT_IN else Ref(at, False, None, name)

    def _schema_of(self, definition: TypeDefinition) -> Schema:
        at, name = definition.at, definition.name
        match definition.kind:
            case "scalar":
                scalar = self._scalars.get(name, Scalar("any"))
                return _SCALARS[scalar.type](at, scalar.format)
            case "enum":
                return Enum(at, False, None, tuple(definition.values)) if definition.values else Nothing(at)
            case "union":
                return one_of(at, [Ref(at, False, None, member) for member in definition.members])
            case "input":
                schema = self.arguments(at, definition.fields)
                if not definition.one_of:
                    return schema
                present = {key: replace(part, nullable=False) for key, part in schema.properties.items()}
                return replace(schema, properties=present, min_properties=1, max_properties=1)
        fields = {key: self.of(field) for key, field in definition.fields.items()}
        tag = {TAG: tag_of(definition)} if definition.kind == "object" else {}
        return Object(
            at, False, None, tag | fields, frozenset(tag | fields if name in self._tagged else fields)
        )


def tag_of(definition: TypeDefinition) -> Schema:
    """Return the schema of a type's `__typename`."""
    if definition.kind == "object":
        return Enum(definition.at, False, None, (definition.name,))
    return String(definition.at)


def one_of(at: str, members: list[Schema], tag: str | None = TAG) -> Schema:
    if len(members) > 1:
        return Union(at, False, None, tuple(members), False, tag)
    return members[0] if members else Nothing(at)


def _described(definition: TypeDefinition) -> str:
    """Return a type's description. It lists an enum's values, which get no comments of their own."""
    texts = {value: " ".join(description_of(node).split()) for value, node in definition.values.items()}
    lines = "\n".join(f"- `{value}`: {text}" for value, text in texts.items() if text)
    return f"{definition.description}\n\n{lines}".strip()


def _wrapped(node: ast.TypeNode, inner: Schema, is_coerced: bool, *, nullable: bool = True) -> Schema:
    if isinstance(node, ast.NonNullTypeNode):
        return _wrapped(node.type, inner, is_coerced, nullable=False)
    if isinstance(node, ast.ListTypeNode):
        items = _wrapped(node.type, inner, is_coerced)
        return Array(inner.at, nullable, None, items, has_gaps=is_coerced and items.nullable)
    return replace(inner, nullable=nullable)


def _targets(schema: Schema) -> list[str]:
    match schema:
        case Ref():
            return [schema.target]
        case Array():
            return _targets(schema.items)
        case Object():
            parts = [*schema.properties.values(), *filter(None, [schema.base])]
            return [target for part in parts for target in _targets(part)]
        case Union():
            return [target for member in schema.members for target in _targets(member)]
    return []


_SCALARS: dict[str, Callable[[str, str | None], Schema]] = {
    "string": lambda at, format: String(at, format=format),
    "integer": lambda at, format: Number(at, format=format, integer=True),
    "number": lambda at, format: Number(at, format=format),
    "boolean": lambda at, _: Boolean(at),
    "object": lambda at, _: Object(at, False, None, {}),
    "any": lambda at, _: Anything(at),
}
