"""Masks that remove `readOnly` properties from requests, and `writeOnly` ones from responses.

Validators keep unknown properties, so clients and servers have to remove these themselves.
"""

from collections import defaultdict
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Model
from retinue.codegen.document.model.schemas import Array, Checked, Object, Ref, Schema, Union


class Mask(Struct, frozen=True):
    """A description of the properties to remove from a value.

    A `record` removes properties from an object, `each` applies its one part to each item, `every` applies
    all its parts to the value, and `by_tag` chooses a mask by the value of a tag.
    """

    kind: Literal["record", "each", "every", "by_tag"]
    names: tuple[str, ...] = ()
    """The properties that a record hides, or the tag property."""
    named: "tuple[tuple[str, Mask | Model | None], ...]" = ()
    """Masks by a record's property or by the tag's value. A model stands for its mask, and None keeps all."""
    parts: "tuple[Mask | Model, ...]" = ()
    """The inner masks. A record or `by_tag` has at most one, for the names or values that it lacks."""


class Masks:
    """The masks of one document's models, computed on demand."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._hides: dict[Model, bool] = {}

    def owner(self, model: Model) -> Model | None:
        """Return the model whose mask serves `model`, or None if it hides nothing."""
        if model not in self._hides:
            self._explore(model)
        if not self._hides[model]:
            return None
        while isinstance(model.schema, Ref):
            model = self._document.models[model.schema.target]
        return model

    def of(self, schema: Schema | None) -> Mask | Model | None:
        """Return the schema's mask, the model whose mask serves it, or None if it hides nothing."""
        match schema:
            case Ref():
                return self.owner(self._document.models[schema.target])
            case Checked():
                return self.of(schema.schema)
            case Array() if item := self._every([*schema.prefix, schema.items]):
                return Mask("each", parts=(item,))
            case Union():
                return self._union(schema)
            case Object():
                return self._record(schema)
        return None

    def _record(self, schema: Object) -> Mask | None:
        parts, others = self._document.properties(schema), self.of(schema.additional)
        hidden = {name for one in self._document.lineage(schema) for name in one.hidden} - parts.keys()
        inside = tuple((name, mask) for name, part in parts.items() if (mask := self.of(part)) or others)
        if not (hidden or inside or others):
            return None
        return Mask("record", tuple(sorted(hidden)), inside, (others,) if others else ())

    def _union(self, union: Union) -> Mask | Model | None:
        """Return the mask of the member that a value names. One that names none gets those of all."""
        others = self._every(list(union.members))
        if not (others and (selection := self._document.selection(union))):
            return others
        if selection.default is not None:
            not_objects = (member for member in union.members if not self._document.objects(member))
            others = self._every([union.members[selection.default], *not_objects])
        pairs = zip(map(self.of, union.members), selection.selectors, strict=True)
        named = tuple((value, mask) for mask, one in pairs if mask or others for value in one.values)
        if all(mask == others for _, mask in named):
            return others
        return Mask("by_tag", (selection.name,), named, (others,) if others else ())

    def _every(self, schemas: list[Schema]) -> Mask | Model | None:
        masks = tuple(dict.fromkeys(filter(None, map(self.of, schemas))))
        return Mask("every", parts=masks) if len(masks) > 1 else next(iter(masks), None)

    def _explore(self, start: Model) -> None:
        """Record, for each model that `start` leads to, whether it or a model below it hides a property."""
        users: dict[Model, list[Model]] = defaultdict(list)
        reached, found = [start], []
        self._hides[start] = False
        for model in reached:  # the list grows during the loop, as `found` does below
            pending: list[Schema | None] = [model.schema]
            while pending:
                schema = pending.pop()
                if type(schema) is Ref:
                    target = self._document.models[schema.target]
                    users[target].append(model)
                    if target not in self._hides:
                        self._hides[target] = False
                        reached.append(target)
                    elif self._hides[target]:
                        found.append(model)
                elif type(schema) is Object:
                    pending += (*schema.properties.values(), schema.additional, schema.base)
                    if schema.hidden:
                        found.append(model)
                elif type(schema) is Array:
                    pending += (*schema.prefix, schema.items)
                elif type(schema) is Union:
                    pending += schema.members
                elif type(schema) is Checked:
                    pending.append(schema.schema)
        for model in found:
            self._hides[model] = True
            found += users.pop(model, ())


@lru_cache(maxsize=1)
def masks_of(document: Document) -> Masks:
    return Masks(document)
