"""Which schemas become classes, what the inline ones are called, and which unions each class belongs to."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import TypeAlias

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    Enum,
    Model,
    Namespace,
    Nothing,
    Object,
    Ref,
    Schema,
    String,
    Union,
    pascal,
)
from retinue.codegen.generators.kotlin.limits import ENUM_ENTRIES, WORD_CHARACTERS

Place: TypeAlias = Hashable
"""What a schema stands in: an object's `at` with a property's name, or else a model. Schemas are shared."""


def core(schema: Schema) -> Schema:
    """Without what makes no difference to its type."""
    while True:
        if isinstance(schema, Checked):
            schema = schema.schema
        elif isinstance(schema, Union) and len(real := members(schema)) < 2:
            schema = real[0] if real else Nothing(schema.at)
        else:
            return schema


def members(union: Union) -> list[Schema]:
    return [member for member in union.members if not isinstance(member, Nothing)]


def needs_class(schema: Schema) -> bool:
    match schema:
        case Object():
            return bool(schema.properties or schema.base)
        case Enum():
            return len(schema.values) <= ENUM_ENTRIES and {*map(type, schema.values)} == {str}
        case Union():
            return not all(isinstance(core(member), String) for member in members(schema))
    return False


def element(schema: Schema) -> Schema | None:
    """What all of a list's items or an object's further values are, where the schema says."""
    if isinstance(schema, Array) and not schema.prefix:
        return schema.items
    return schema.additional if isinstance(schema, Object) and not schema.patterns else None


class Catalog:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._names = Namespace("Model", (model.name for model in document.models.values()))
        self._inline: dict[tuple[Place, int], Model] = {}
        self.by_name = {model.name.pascal: model for model in document.models.values()}
        self.parameter_groups = {
            document.models[key] for one in document.operations for key in one.parameter_models.values()
        }
        components = set(document.components)
        for model in sorted(document.models.values(), key=lambda one: (one not in components, one.rank)):
            self._name_parts(model, core(model.schema), model, model.name.pascal)
        self.unions: dict[Model, dict[Model, None]] = defaultdict(dict)
        for model in self.by_name.values():
            if isinstance(union := core(model.schema), Union):
                for member in filter(None, (self.class_of(one, model) for one in members(union))):
                    self.unions[member][model] = None

    def model_of(self, schema: Schema, place: Place) -> Model | None:
        if isinstance(schema, Ref):
            return self._document.models[schema.target]
        return self._inline.get((place, id(schema)))

    def class_of(self, schema: Schema, place: Place) -> Model | None:
        """Through any aliases."""
        model = self.model_of(core(schema), place)
        while model and isinstance(target := core(model.schema), Ref):
            model = self._document.models[target.target]
        return model if model and self.is_class(model) else None

    def is_class(self, model: Model) -> bool:
        """An alias cannot lead back to itself, so a list or map that does is wrapped in a class."""
        schema = core(model.schema)
        if needs_class(schema) or not model.cycle or isinstance(schema, Ref):
            return needs_class(schema)
        part: Schema | None = schema
        seen = set()
        while part and not needs_class(part := core(part)):
            if not isinstance(part, Ref):
                part = element(part)
            elif (target := self._document.models[part.target]) is model or target in seen:
                return target is model
            else:
                seen.add(target)
                part = target.schema
        return False

    def is_nullable(self, schema: Schema) -> bool:
        while not schema.nullable and isinstance(schema, Ref | Checked):
            schema = self._document.models[schema.target].schema if isinstance(schema, Ref) else schema.schema
        return schema.nullable or (
            isinstance(schema, Union) and any(one.nullable for one in self._document.unfolded(schema))
        )

    def _name_parts(self, owner: Model, schema: Schema, place: Place, name: str) -> None:
        for whole, where, words in _parts(schema, place):
            if not isinstance(part := core(whole), Object | Array | Union | Enum):
                continue
            wishes = [name + pascal(word) for word in words]
            if not needs_class(part):
                self._name_parts(owner, part, where, wishes[0])
            elif (where, id(part)) not in self._inline:
                own = self._names.take([*wishes, f"{wishes[-1]} {type(part).__name__}"], f"{name} {words}")
                # It is in its owner's file, after the owner.
                rank = (*owner.rank[:3], len(self._inline) + 1)
                self._inline[where, id(part)] = self.by_name[own.pascal] = model = Model(
                    at=part.at,
                    item=owner.item,
                    name=own,
                    schema=whole,
                    home=owner.home,
                    rank=rank,
                    tag=owner.tag,
                    inline=True,
                )
                self._name_parts(owner, part, model, own.pascal)


@lru_cache(maxsize=1)
def catalog_of(document: Document) -> Catalog:
    return Catalog(document)


def _parts(schema: Schema, place: Place) -> Iterator[tuple[Schema, Place, list[str]]]:
    """Each with its place, and words for it."""
    if isinstance(schema, Object):
        for name, part in schema.properties.items():
            yield part, (schema.at, name), [name]
        if further := element(schema):
            yield further, (schema.at,), ["value"]
    elif isinstance(schema, Union):
        for member in members(schema):
            yield member, place, _member_words(core(member), schema)
    elif item := element(schema):
        yield item, place, ["item"]


def _member_words(member: Schema, union: Union) -> list[str]:
    """What sets it apart: its tag, its title, its base, or a property that the others lack."""
    title = [member.notes.title] if member.notes and 0 < len(member.notes.title) <= WORD_CHARACTERS else []
    if not isinstance(member, Object) or not needs_class(member):
        return [*title, "option"] if needs_class(member) else [""]
    rivals = [one for one in map(core, union.members) if one is not member and isinstance(one, Object)]
    shared = {name for rival in rivals for name in rival.properties}
    names = sorted(member.properties, key=lambda name: (name in shared, name not in member.required))
    constants = [
        str(part.values[0])
        for name, part in member.properties.items()
        if isinstance(part, Enum) and (name == union.tag if union.tag else len(part.values) == 1)
    ]
    base = [member.base.target.rpartition("/")[2]] if member.base else []
    words = [*constants[:1], *title] if union.tag else [*title, *constants[:1]]
    return [*words, *base, *(f"with {name}" for name in names[:8] if rivals)] or ["object"]
