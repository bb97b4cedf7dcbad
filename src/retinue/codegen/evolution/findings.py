"""The findings of a comparison, before it is known which operations they affect."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.evolution.changes import Change, Direction, Kind, Part
from retinue.codegen.evolution.shapes import OperationShape, SchemaShape

Directions: TypeAlias = frozenset[Direction]

NEITHER: Directions = frozenset()
REQUESTS: Directions = frozenset({"requests"})
RESPONSES: Directions = frozenset({"responses"})
BOTH = REQUESTS | RESPONSES


class Anchor(Struct, frozen=True):
    """A way in which code may use a part of the older snapshot."""

    how: Literal["names", "calls", "touches", "holds", "spells", "omits"]
    """The kind of use. Code `names` a model or an operation, `calls` an operation, `touches` a property by
    reading or passing it, reads a property that `holds` a model, `spells` an enum's value, or `omits` a
    property from an object or a call.
    """
    what: SchemaShape | OperationShape
    word: str = ""
    """The value for `spells`, the property for `omits`, or a renamed property's new name for `touches`."""


NOWHERE = Anchor("names", SchemaShape("nothing"))
"""The anchor of a change to something that no code can have used."""


class ComparisonPoint(Struct, frozen=True):
    """A position in the two snapshots that are being compared."""

    unit: int
    """The number of the unit that the position is in: a pair of models, or a part of an operation."""
    label: str
    part: Part
    anchor: Anchor
    directions: Directions = BOTH
    """The directions in which a value at this position is sent."""
    homes: tuple[str, ...] = ()
    """The locations of the enclosing definitions in the newer version."""


class ChangeFinding(Struct, frozen=True):
    point: ComparisonPoint
    kind: Kind
    detail: str
    location: str
    breaks: Directions = NEITHER
    """The directions that the change breaks, if an operation reaches it in that direction."""
    breaks_code: bool = False
    """Whether the change removes a generated name."""


class Difference(Struct, frozen=True):
    """A change, with what ties it to code."""

    change: Change
    anchors: frozenset[Anchor]
    homes: frozenset[str]
