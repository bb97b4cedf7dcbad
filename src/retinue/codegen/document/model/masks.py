"""Where a request may hold `readOnly` properties, or a response `writeOnly` ones.

Validators keep what they do not know, so clients and servers have to take these out.
"""

from collections import defaultdict
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from retinue.codegen.document.model.document import Document, Model
from retinue.codegen.document.model.schemas import Array, Checked, Enum, Object, Ref, Schema, Union


class Mask(Struct, frozen=True):
    """`each` applies its one part to each item, and `every` all its parts to the value."""

    kind: Literal["record", "each", "every", "by_tag"]
    names: tuple[str, ...] = ()
    """Those that a record hides, or the tag."""
    named: "tuple[tuple[str, Mask | Model | None], ...]" = ()
    """By a record's property, or by the tag's value. A model stands for its own mask, and None keeps all."""
    parts: "tuple[Mask | Model, ...]" = ()
    """For a record, that of its other properties, if it needs one."""


class Masks:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._hides: dict[Model, bool] = {}

    def owner(self, model: Model) -> Model | None:
        """The model whose mask serves this one. None where it hides nothing."""
        if model not in self._hides:
            self._explore(model)
        if not self._hides[model]:
            return None
        while isinstance(model.schema, Ref):
            model = self._document.models[model.schema.target]
        return model

    def of(self, schema: Schema | None) -> Mask | Model | None:
        match schema:
            case Ref():
                return self.owner(self._document.models[schema.target])
            case Checked():
                return self.of(schema.schema)
            case Array() if item := self._every([*schema.prefix, schema.items]):
                return Mask("each", parts=(item,))
            case Union() if schema.tag and (tagged := self._by_tag(schema, schema.tag)):
                return Mask("by_tag", (schema.tag,), tuple(tagged.items()))
            case Union():  # nothing tells the members apart for sure
                return self._every(list(schema.members))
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

    def _by_tag(self, union: Union, tag: str) -> dict[str, Mask | Model]:
        """Empty unless each member's tag can be seen."""
        masks: dict[str, Mask | Model] = {}
        for member in union.members:
            record = self._document.resolve(member)
            label = self._document.properties(record).get(tag) if isinstance(record, Object) else None
            if not (label and isinstance(label := self._document.resolve(label), Enum)):
                return {}
            if mask := self.of(member):
                masks |= dict.fromkeys(map(str, label.values), mask)
        return masks

    def _every(self, schemas: list[Schema]) -> Mask | Model | None:
        masks = tuple(dict.fromkeys(filter(None, map(self.of, schemas))))
        return Mask("every", parts=masks) if len(masks) > 1 else next(iter(masks), None)

    def _explore(self, start: Model) -> None:
        """Finds which of the models that it leads to hide a property, or lead to one that does."""
        users: dict[Model, list[Model]] = defaultdict(list)
        reached, found = [start], []
        self._hides[start] = False
        for model in reached:  # it grows meanwhile, as `found` does
            pending: list[Schema | None] = [model.schema]
            while pending:
                schema = pending.pop()
                if type(schema) is Ref:
                    users[target := self._document.models[schema.target]].append(model)
                    reached += [] if target in self._hides else [target]
                    found += [model] if self._hides.setdefault(target, False) else []
                elif type(schema) is Object:
                    pending += (*schema.properties.values(), schema.additional, schema.base)
                    found += [model] if schema.hidden else []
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
