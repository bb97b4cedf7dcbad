"""What a comparison notes on its way, before it knows which operations reach it."""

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
    """It names a model or operation, calls an operation, reads or passes a property, reads one that holds a
    model, spells an enum's value, or makes an object or a call without some property."""
    what: SchemaShape | OperationShape
    word: str = ""
    """The value or the property, for the last two."""


NOWHERE = Anchor("names", SchemaShape("nothing"))
"""For a change that no line of code can have used."""


class ComparisonPoint(Struct, frozen=True):
    """Where a comparison stands."""

    unit: int
    """The pair of models, or the part of an operation, that it is in."""
    label: str
    part: Part
    anchor: Anchor
    directions: Directions = BOTH
    """Those in which a value here is sent."""
    homes: tuple[str, ...] = ()
    """The locations of the newer definitions around it."""


class ChangeFinding(Struct, frozen=True):
    site: ComparisonPoint
    kind: Kind
    detail: str
    location: str
    breaks: Directions = NEITHER
    """Where it does, if it is reached that way."""
    breaks_code: bool = False
    """Whether it takes a generated name away."""


class Difference(Struct, frozen=True):
    """A change, with what ties it to code."""

    change: Change
    anchors: frozenset[Anchor]
    homes: frozenset[str]
