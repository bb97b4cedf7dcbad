"""The media types in which the parts of a multipart sequence are sent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from retinue.codegen.document.model.media import base_type, by_medium, can_be_sent
from retinue.codegen.document.model.schemas import Array, Schema
from retinue.codegen.document.model.shapes import shape_of

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document

_SCALARS = {"integer", "number", "boolean"}


class PartMediaTypes(Struct, frozen=True):
    """The media type of a part for each kind of value. It is empty for a kind that the part cannot be."""

    json: str = ""
    text: str = ""
    file: str = ""
    """The media type of a file that has none of its own."""


def by_position(array: Array, content_types: Sequence[str]) -> list[tuple[Schema, str]]:
    """Pair the schemas of the parts with their `contentType`. The last pair is for all further parts."""
    *first, rest = content_types
    return [
        (
            array.prefix[index] if index < len(array.prefix) else array.items,
            first[index] if index < len(first) else rest,
        )
        for index in range(max(len(array.prefix), len(first)) + 1)
    ]


def parts_of(document: "Document", array: Array, content_types: Sequence[str]) -> tuple[PartMediaTypes, ...]:
    return tuple(_part(document, *pair) for pair in by_position(array, content_types))


def _part(document: "Document", schema: Schema, content_type: str) -> PartMediaTypes:
    shape, offered = shape_of(document, schema), by_medium(content_type)
    kinds: set[str] = {one.kind for one in shape.options or [shape]}
    if "any" in kinds:
        kinds |= {kind for kind, medium in (("string", "text"), ("file", "binary")) if medium in offered}
    is_text = "string" in kinds and ("text" in offered or "json" not in offered)
    in_json = kinds - ({"file", "string"} if is_text else {"file"})
    json, texts = offered.get("json", []), offered.get("text", [])
    if not (json or is_text):
        json = [one for one in texts if in_json <= _SCALARS or base_type(one) == "text/plain"]
        json += ["text/plain"] if in_json and in_json <= _SCALARS else []
    # Among several types, only a file itself can say which it has.
    files = offered.get("binary") or [*texts, *offered.get("json", [])]
    is_nullable = schema.nullable or document.resolve(schema).nullable
    return PartMediaTypes(
        _first(json, "application/json") if in_json or is_nullable else "",
        _first(texts, "text/plain") if is_text else "",
        _first(files if len(files) == 1 else [], "application/octet-stream") if "file" in kinds else "",
    )


def _first(media_types: list[str], default: str) -> str:
    return next(filter(can_be_sent, media_types), default)
