"""Recognising a `oneOf` that means `anyOf`, because it would refuse the ordinary values of a member."""

from collections.abc import Callable, Sequence

from retinue.codegen.document.model.schemas import Anything, Array, Enum, Number, Object, Schema, String
from retinue.codegen.document.model.values import identity
from retinue.codegen.document.read.bases import SCALARS
from retinue.codegen.document.read.intersection import intersect_plain

# Each member is compared with only this many, so that a long union takes linear time.
_WIDEST = 16


def why_formats_overlap(shapes: Sequence[Schema]) -> str | None:
    """Return a reason if a `oneOf` of these shapes relies on formats to tell strings apart."""
    formats = {shape.format for shape in shapes if isinstance(shape, String)}
    return "its members differ in `format`, which is not validated" if len(formats) > 1 else None


def why_inclusive(shapes: Sequence[Schema], are_apart: Callable[[Schema, Schema], bool]) -> str | None:
    """Return why a `oneOf` of these flattened shapes cannot mean "exactly one", if it cannot.

    `are_apart` tells whether two properties have no value in common.
    """
    values = [identity(value) for shape in shapes if isinstance(shape, Enum) for value in shape.values]
    if len(set(values)) < len(values):
        return "several members list the same value"
    arrays = [shape for shape in shapes if isinstance(shape, Array)]
    if sum(not (one.min_items or one.prefix or one.contains) for one in arrays) > 1:
        return "an empty array fits several members"
    others = [
        (index, shape) for index, shape in enumerate(shapes) if isinstance(shape, String | Number | Object)
    ]
    others.sort(key=lambda pair: len(pair[1].required) if isinstance(pair[1], Object) else 0)
    for position, wide in others[:_WIDEST]:
        if any(index != position and _covers(wide, shape, are_apart) for index, shape in enumerate(shapes)):
            return "one member accepts the values of another"
    return None


def _covers(wide: Schema, narrow: Schema, are_apart: Callable[[Schema, Schema], bool]) -> bool:
    if isinstance(wide, SCALARS) and isinstance(narrow, SCALARS):
        return intersect_plain(narrow, wide) is narrow
    if not (isinstance(wide, Object) and isinstance(narrow, Object)) or wide.constrained:
        return False
    is_open = wide.additional is None or isinstance(wide.additional, Anything)
    if not (
        wide.required <= narrow.required and (is_open or narrow.properties.keys() <= wide.properties.keys())
    ):
        return False
    shared = narrow.properties.keys() & wide.properties.keys()
    return not any(are_apart(narrow.properties[name], wide.properties[name]) for name in shared)
