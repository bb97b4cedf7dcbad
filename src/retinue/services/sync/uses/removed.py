"""The properties and parameters that have lost their names, and the shapes that contain them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.evolution.changes import Change
from retinue.codegen.evolution.findings import Difference
from retinue.codegen.evolution.shapes import ApiShape, SchemaShape
from retinue.services.sync.uses.values import Place

DoubtKind: TypeAlias = Literal["use", "name", "request", "file"]


class RemovedProperty(Struct, frozen=True, eq=False):
    """A property or parameter that is removed or renamed."""

    name: str
    shape: SchemaShape
    owner: SchemaShape
    change: Change

    @property
    def new_name(self) -> str:
        return self.change.detail.partition("renamed to ")[2]

    @property
    def is_sent(self) -> bool:
        return "requests" in self.change.breaks


class Doubt(Struct, frozen=True):
    """A line that may still depend on a removed property, whatever the checks say."""

    place: Place
    kind: DoubtKind
    removed: RemovedProperty


def loses_a_name(change: Change) -> bool:
    is_on_wire = "requests" in change.breaks or "responses" in change.breaks
    return is_on_wire and change.kind in ("removed", "renamed") and change.part in ("property", "parameter")


def every_shape(api: ApiShape) -> Iterator[SchemaShape]:
    pending = [*api.models.values(), *(shape for one in api.operations for _, shape in one.parts())]
    while pending:
        yield (shape := pending.pop())
        pending += [part for _, part in shape.parts()]


class RemovedProperties:
    def __init__(
        self,
        old: ApiShape,
        differences: Sequence[Difference],
        layers: Callable[[SchemaShape], list[SchemaShape]],
    ) -> None:
        homes = {part: (one, name) for one in every_shape(old) for name, part in one.properties.items()}
        self.by_shape: dict[SchemaShape, list[RemovedProperty]] = defaultdict(list)
        for difference in (one for one in differences if loses_a_name(one.change)):
            for anchor in difference.anchors:
                if anchor.how == "touches" and isinstance(anchor.what, SchemaShape) and anchor.what in homes:
                    owner, name = homes[anchor.what]
                    removed = RemovedProperty(name, anchor.what, owner, difference.change)
                    self.by_shape[anchor.what].append(removed)
        self.all = [one for group in self.by_shape.values() for one in group]
        self.inside = cache(self._inside)
        self._layers = layers

    def _inside(self, shape: SchemaShape, depth: int | None = None) -> list[RemovedProperty]:
        """Return those that a value of this shape can have, at most `depth` properties down."""
        found: list[RemovedProperty] = []
        seen: set[SchemaShape] = set()
        level, steps = [shape], 0
        while level and steps != depth:
            layers = {layer for one in level for layer in self._layers(one)} - seen
            seen |= layers
            level = [part for layer in layers for part in layer.properties.values()]
            found += [one for part in level for one in self.by_shape.get(part, ())]
            level += [layer.others for layer in layers if layer.others]
            steps += 1
        return found
