"""The types that a server needs to turn a parameter's text back into a value."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from retinue.codegen.document.model import schemas
from retinue.codegen.limits import SHAPE_DEPTH

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document


class Shape(Struct, frozen=True, omit_defaults=True):
    """A schema's types as plain data. Text that does not parse stays text, for the validator to refuse."""

    kind: Literal["string", "integer", "number", "boolean", "file", "array", "object", "union", "any"]
    items: "Shape | None" = None
    """The shape of an array's items, or of an object's additional properties if it describes them."""
    properties: dict[str, "Shape"] = {}
    options: tuple["Shape", ...] = ()
    """A union's shapes in the order in which to try them. A string comes last, since any text is one."""

    @property
    def takes_files(self) -> bool:
        """Whether a value may be a file, or an array of files."""
        options = self.options or (self,)
        return any(
            (one.items if one.kind == "array" and one.items else one).kind == "file" for one in options
        )


_ORDER = ("file", "boolean", "integer", "number", "object", "array", "string", "any")
_SCALARS = {kind: Shape(kind) for kind in ("string", "integer", "number", "boolean", "file", "any")}
_OF_VALUES = {str: "string", bool: "boolean", int: "integer", float: "number"}


def shape_of(document: "Document", schema: schemas.Schema, depth: int = SHAPE_DEPTH) -> Shape:
    """Return the schema's shape, down to `depth` levels."""
    schema = document.resolve(schema)
    match schema:
        case schemas.String():
            return _SCALARS["string"]
        case schemas.Number():
            return _SCALARS["integer" if schema.integer else "number"]
        case schemas.Boolean():
            return _SCALARS["boolean"]
        case schemas.File():
            return _SCALARS["file"]
        case schemas.Enum():
            return union_of([_SCALARS[_OF_VALUES.get(type(value), "any")] for value in schema.values])
        case schemas.Checked():
            return shape_of(document, schema.schema, depth)
        case schemas.Union() if depth:
            return union_of([shape_of(document, member, depth - 1) for member in schema.members])
        case schemas.Array():
            return Shape("array", shape_of(document, schema.items, depth - 1) if depth else _SCALARS["any"])
        case schemas.Object() if depth:
            additional = None if isinstance(schema.additional, schemas.Nothing) else schema.additional
            parts = document.properties(schema).items()
            return Shape(
                "object",
                shape_of(document, additional, depth - 1) if additional else None,
                {name: shape_of(document, part, depth - 1) for name, part in parts},
            )
        case schemas.Object():
            return Shape("object")
    return _SCALARS["any"]


def union_of(shapes: list[Shape]) -> Shape:
    """Return a union with one option of each kind. Objects pool their properties."""
    options: dict[str, Shape] = {}
    for shape in (option for one in shapes for option in one.options or [one]):
        known = options.setdefault(shape.kind, shape)
        if known is not shape and shape.kind == "object":
            options["object"] = Shape(
                "object", known.items or shape.items, shape.properties | known.properties
            )
    ordered = tuple(options[kind] for kind in _ORDER if kind in options)
    return ordered[0] if len(ordered) == 1 else Shape("union", options=ordered)
