"""The wire, as the values that the run time reads. Only a reader needs shapes and files."""

from collections.abc import Sequence
from typing import Any

from retinue.codegen.authoring import (
    Document,
    Object,
    Payload,
    Projection,
    Shape,
    Slot,
    Snippet,
    Wire,
    listed,
    quoted,
    shape_of,
)
from retinue.codegen.generators.pydantic import Annotations
from retinue.codegen.generators.python_http.annotations import model_type
from retinue.codegen.generators.python_http.hiding import mask_of
from retinue.codegen.generators.python_http.publishing import runtime
from retinue.codegen.generators.python_http.signatures import scheme_key
from retinue.codegen.lang.python import INDENT

__all__ = ["bodies_of", "call", "mapping", "replies_of", "schemes_of", "sequence", "slot_of"]

_CALL_CHARACTERS = 90


def call(name: str, *values: Snippet, **named: object) -> Snippet:
    """Without the named arguments that are empty or false."""
    arguments = [*values, *(f"{key}={one}" for key, one in named.items() if one)]
    line = f"{name}({', '.join(arguments)})"
    if len(line) <= _CALL_CHARACTERS and "\n" not in line:
        return line
    return listed(f"{name}(", arguments, ")", INDENT)


def sequence(items: list[Snippet]) -> Snippet:
    return listed("[", items, "]", INDENT) if items else ""


def mapping(pairs: dict[str, Snippet]) -> Snippet:
    items = [f"{quoted(key)}: {value}" for key, value in pairs.items()]
    return listed("{", items, "}", INDENT) if items else ""


def slot_of(projection: Projection[Any], slot: Slot, *, is_read: bool) -> Snippet:
    shape = [_shape(slot.shape)] if is_read and slot.shape.kind != "string" else []
    return call(
        runtime(projection, "encoding", "Slot"),
        quoted(slot.place),
        quoted(slot.name),
        *shape,
        **_unusual(slot),
    )


def bodies_of(
    projection: Projection[Any], payloads: Sequence[Payload], *, is_read: bool, masked: bool = True
) -> Snippet:
    return sequence([_body(projection, one, is_read, masked) for one in payloads])


def replies_of(projection: Projection[Any], wire: Wire, *, is_read: bool) -> Snippet:
    return mapping(
        {
            reply.status: bodies_of(projection, reply.payloads, is_read=is_read, masked=not is_read) or "[]"
            for reply in wire.replies
        }
    )


def schemes_of(projection: Projection[Any]) -> Snippet:
    table = {}
    for scheme in projection.document.schemes:
        where = [scheme.place, scheme.parameter] if scheme.kind == "key" else []
        table[scheme_key(scheme)] = call(
            runtime(projection, "encoding", "Scheme"), *map(quoted, [scheme.kind, *where])
        )
    return mapping(table)


def _unusual(slot: Slot) -> dict[str, object]:
    """What the run time's `Slot` does not assume."""
    is_named = slot.place not in ("path", "header")
    return {
        "style": slot.style not in ("simple", "form") and quoted(slot.style),
        "explode": slot.explode != is_named and str(slot.explode),
        "allow_reserved": slot.allow_reserved,
        "json": slot.json,
        "media_type": slot.media_type and quoted(slot.media_type),
    }


def _body(projection: Projection[Any], payload: Payload, is_read: bool, masked: bool) -> Snippet:
    fields = [one for one in payload.fields if is_read or any(_unusual(one).values())]
    return call(
        runtime(projection, "bodies", "Body"),
        quoted(payload.medium),
        quoted(payload.media_type),
        *([f"lambda: {model_type(projection, payload.model)}"] if payload.model else []),
        fields=sequence([slot_of(projection, one, is_read=is_read) for one in fields]),
        others=is_read and _other_fields(projection.document, payload),
        file=is_read and payload.medium == "multipart" and Annotations(projection).use("FilePart"),
        mask=masked and payload.model and mask_of(projection, payload.model),
        content_type=payload.content_type != payload.media_type and quoted(payload.content_type),
    )


def _other_fields(document: Document, payload: Payload) -> Snippet:
    if payload.medium == "json" or not payload.model:
        return ""
    schema = document.resolve(payload.model.schema)
    shape = (
        shape_of(document, schema.additional) if isinstance(schema, Object) and schema.additional else None
    )
    return _shape(shape) if shape and shape.kind != "any" else ""


def _shape(shape: Shape) -> Snippet:
    match shape.kind:
        case "array" if shape.items:
            return f"[{_shape(shape.items)}]"
        case "object":
            members = [f"{quoted(name)}: {_shape(one)}" for name, one in shape.properties.items()]
            return listed(
                "{", members + ([f"...: {_shape(shape.items)}"] if shape.items else []), "}", INDENT
            )
        case "union":
            return listed("(", list(map(_shape, shape.options)), ")", INDENT) if shape.options else '"any"'
    return quoted(shape.kind)
