"""The view of an array whose items are the parts of a multipart body."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from retinue.codegen.document.model.media import base_type, by_medium
from retinue.codegen.document.model.parts import by_position
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Checked,
    File,
    Object,
    Schema,
    String,
    Union,
)

Resolve = Callable[[Schema], Schema]


def as_parts(schema: Schema, content_types: Sequence[str], resolve: Resolve) -> Schema:
    """Return the array with a file for each item that is sent as bytes, and a string for each such as XML."""
    array = resolve(schema)
    while isinstance(array, Checked):  # the conditions apply only to JSON
        array = resolve(array.schema)
    if not isinstance(array, Array):
        return schema
    *prefix, items = (_as_part(*pair, resolve) for pair in by_position(array, content_types))
    if all(one is array.items for one in (*prefix, items)) or (*prefix, items) == (
        *array.prefix,
        array.items,
    ):
        return array
    return replace(array, prefix=tuple(prefix), items=items, unique=False, contains=())


def _as_part(part: Schema, content_type: str, resolve: Resolve) -> Schema:
    found, offered = resolve(part), by_medium(content_type)
    while isinstance(found, Checked):
        found = resolve(found.schema)
    notes = part.notes or found.notes
    file, text = File(part.at, False, notes), String(part.at, False, notes)
    is_opaque = bool(offered) and "json" not in offered
    match found:
        case String() if found.format == "binary" or (is_opaque and "text" not in offered):
            return file
        case Anything() if "json" not in offered:
            if len(offered) > 1:
                return Union(part.at, False, notes, (text, file))
            return text if "text" in offered else file
        case Object() | Array() if is_opaque and "text/plain" not in map(base_type, offered.get("text", ())):
            return text if "text" in offered else file
        case Union():
            members = tuple(_as_part(member, content_type, resolve) for member in found.members)
            if members != found.members:
                return replace(found, at=part.at, members=members, exclusive=False, tag=None, selection=None)
    return part
