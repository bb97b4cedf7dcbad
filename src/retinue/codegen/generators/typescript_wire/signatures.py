"""The names, types and comments of an operation."""

from collections.abc import Iterable
from typing import Any

from retinue.codegen.authoring import (
    LINE_CHARACTERS,
    Array,
    Model,
    Notes,
    Operation,
    Payload,
    Projection,
    Ref,
    Reply,
    Schema,
    Snippet,
    indented,
    quoted,
)
from retinue.codegen.generators.typescript import Type
from retinue.codegen.lang.typescript import INDENT, comment, key

_KEYWORDS = """
    arguments await break case catch class const continue debugger default delete do else enum eval export
    extends false finally for function if implements import in instanceof interface let new null package
    private protected public return static super switch this throw true try typeof undefined var void while
    with yield"""
INHERITED = frozenset(
    {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString"}
    | {"toString", "valueOf"}
)
"""The properties that every JavaScript object inherits."""
# Exporting `then` would make the module a thenable, and CommonJS defines `exports` and `require` in it.
_RESERVED = INHERITED | {*_KEYWORDS.split(), "then", "exports", "require", "globalThis"}


def callable_name(operation: Operation) -> str:
    """Return the name of an operation's function, with `_` appended if it is reserved."""
    name = operation.name.camel
    return f"{name}_" if name in _RESERVED else name


def method_name(operation: Operation) -> str:
    """Return the name of an operation in its group's service, with `_` appended if it is reserved."""
    name = operation.member.camel
    return f"{name}_" if name in _RESERVED else name


def operation_comment(operation: Operation) -> Snippet:
    route = "" if operation.graphql else f"`{operation.route}`"
    paragraphs = dict.fromkeys([operation.summary.strip(), operation.description.strip(), route])
    return comment(Notes("\n\n".join(filter(None, paragraphs)), deprecated=operation.deprecated))


def type_of(projection: Projection[Any], model: Model) -> Snippet:
    """Return a model's type, qualified by a namespace so that it cannot shadow another name.

    Where an operation's model only stands for a component, or for a list of one, it is spelt out.
    """
    projection.register("types/index.ts", "type * as types")
    name, schema = f"types.{projection.require(Type, model)}", model.schema
    if not model.tag or schema.nullable:
        return name
    if isinstance(schema, Array) and not schema.prefix and (item := named_type(projection, schema.items)):
        return f"{item}[]"
    return named_type(projection, schema) or name


def named_type(projection: Projection[Any], schema: Schema) -> Snippet:
    """Return the type of a schema that is only a reference, or else an empty string."""
    if not isinstance(schema, Ref) or schema.nullable:
        return ""
    return type_of(projection, projection.document.models[schema.target])


def item_type(projection: Projection[Any], payload: Payload) -> Snippet:
    """Return the type of a sequence's items."""
    assert payload.model and payload.item
    whole = type_of(projection, payload.model)
    return whole[:-2] if whole.endswith("[]") else f"{whole}[number]"


def body_type(projection: Projection[Any], payload: Payload, *, binary: Snippet = "Blob") -> Snippet:
    """Return the type of a body. `binary` is the type to use for raw bytes."""
    if payload.model:
        return type_of(projection, payload.model)
    types = {"json": "unknown", "text": "string", "binary": binary}
    return types.get(payload.medium, "Record<string, unknown>")


def media_type(payload: Payload) -> Snippet:
    """Return the type of the strings that select a payload.

    A range accepts every media type that it covers.
    """
    kind, _, subtype = payload.media_type.partition("/")
    if subtype == "*" and (kind == "*" or (kind.isascii() and kind.isalpha())):
        return "`${string}/${string}`" if kind == "*" else f"`{kind}/${{string}}`"
    return quoted(payload.media_type)


def status_key(reply: Reply) -> Snippet:
    return reply.status if reply.status.isdigit() else key(reply.status)


def block(lines: Iterable[Snippet]) -> Snippet:
    """Return the lines indented, in braces."""
    body = "\n".join(lines)
    return f"{{\n{indented(body, INDENT)}\n}}" if body else "{}"


def record(members: list[Snippet], separator: str = ",") -> Snippet:
    """Return an object literal or an object type, on one line if it is short."""
    line = f"{separator} ".join(members)
    if len(line) < LINE_CHARACTERS and "\n" not in line:
        return f"{{ {line} }}" if line else "{}"
    return block([member + separator for member in members])


def union(choices: list[Snippet]) -> Snippet:
    """Return a union type as it follows an equals sign, with one member per line."""
    if len(choices) == 1:
        return f" {choices[0]}"
    return "".join(f"\n{INDENT}| " + choice.replace("\n", f"\n{INDENT * 2}") for choice in choices)
