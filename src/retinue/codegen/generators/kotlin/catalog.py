"""Decides which schemas become classes, names the inline ones, and finds the unions of each class."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property, lru_cache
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
from retinue.codegen.generators.kotlin.limits import ENUM_ENTRIES, INHERITED_PROPERTIES, WORD_CHARACTERS

SchemaPosition: TypeAlias = Hashable
"""Where a schema is used: an object's `at` with a property's name, or else a model.

One schema object may be used in several positions, so it does not identify a class by itself.
"""


def unwrap(schema: Schema) -> Schema:
    """Strip the wrappers that do not affect a schema's type: conditions, and unions of one member."""
    while True:
        if isinstance(schema, Checked):
            schema = schema.schema
        elif isinstance(schema, Union) and len(remaining := members(schema)) < 2:
            schema = remaining[0] if remaining else Nothing(schema.at)
        else:
            return schema


def members(union: Union) -> list[Schema]:
    """Return the members of a union, without those that accept only null or nothing."""
    return [member for member in union.members if not isinstance(member, Nothing)]


def needs_class(schema: Schema) -> bool:
    """Whether a schema needs a class of its own, as no built-in type expresses it."""
    match schema:
        case Object():
            return bool(schema.properties or schema.base)
        case Enum():
            return len(schema.values) <= ENUM_ENTRIES and {*map(type, schema.values)} == {str}
        case Union():
            return not all(isinstance(unwrap(member), String) for member in members(schema))
    return False


def element(schema: Schema) -> Schema | None:
    """Return the schema of all of a list's items or an object's additional properties, if there is one."""
    if isinstance(schema, Array) and not schema.prefix:
        return schema.items
    return schema.additional if isinstance(schema, Object) and not schema.patterns else None


class ClassCatalog:
    """The Kotlin classes of a document, including those for inline schemas."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._names = Namespace("Model", (model.name for model in document.models.values()))
        self._inline: dict[tuple[SchemaPosition, int], Model] = {}
        self.by_name = {model.name.pascal: model for model in document.models.values()}
        self.parameter_groups = {
            document.models[key]
            for operation in document.operations
            for key in operation.parameter_models.values()
        }
        components = set(document.components)
        ordered = sorted(document.models.values(), key=lambda model: (model not in components, model.rank))
        for model in ordered:
            if not document.own_type(model).kotlin:
                self._name_parts(model, unwrap(model.schema), model, model.name.pascal)
        self.unions: dict[Model, dict[Model, None]] = defaultdict(dict)
        for model in self.by_name.values():
            if isinstance(union := unwrap(model.schema), Union) and not document.own_type(model).kotlin:
                for member in filter(None, (self.class_of(member, model) for member in members(union))):
                    self.unions[member][model] = None

    def model_of(self, schema: Schema, position: SchemaPosition) -> Model | None:
        """Return the model that a reference points to, or that was made for an inline schema."""
        if isinstance(schema, Ref):
            return self._document.models[schema.target]
        return self._inline.get((position, id(schema)))

    def class_of(self, schema: Schema, position: SchemaPosition) -> Model | None:
        """Return the model of a schema's class, following aliases, or None if its type is not a class."""
        model = self.model_of(unwrap(schema), position)
        while model and isinstance(target := unwrap(model.schema), Ref):
            if self._document.own_type(model).kotlin:
                return None
            model = self._document.models[target.target]
        return model if model and self.is_class(model) else None

    def held_parent(self, schema: Object) -> Model | None:
        """Return the parent that an object's class holds, or None if the class repeats what it inherits."""
        if schema.base and schema.base.target in self._wide_parents:
            return self.class_of(schema.base, None)
        return None

    @cached_property
    def _wide_parents(self) -> set[str]:
        """The keys of the parents that are too costly to repeat, since a data class cannot inherit."""
        document = self._document
        schemas = (unwrap(model.schema) for model in self.by_name.values())
        records = [one for one in schemas if isinstance(one, Object)]
        children = Counter(one.base.target for one in records if one.base)
        parents = {key: document.resolve(document.models[key].schema) for key in children}
        widths = {
            key: len(document.properties(one)) for key, one in parents.items() if isinstance(one, Object)
        }
        wide = {key for key, width in widths.items() if width > INHERITED_PROPERTIES}
        if not wide:
            return wide
        size = len(records) + len({part.at for one in records for part in one.properties.values()})
        repeated = sum(width * children[key] for key, width in widths.items())
        return wide if repeated > INHERITED_PROPERTIES * size else set()

    def is_class(self, model: Model) -> bool:
        """Whether a model becomes a class rather than a type alias.

        An alias cannot refer to itself, so a recursive list or map is wrapped in a class.
        """
        if self._document.own_type(model).kotlin:
            return False
        schema = unwrap(model.schema)
        if needs_class(schema) or not model.cycle or isinstance(schema, Ref):
            return needs_class(schema)
        part: Schema | None = schema
        seen = set()
        while part:
            part = unwrap(part)
            if needs_class(part):
                break
            if not isinstance(part, Ref):
                part = element(part)
                continue
            target = self._document.models[part.target]
            if target is model or target in seen:
                return target is model
            seen.add(target)
            part = target.schema
        return False

    def is_nullable(self, schema: Schema) -> bool:
        while not schema.nullable and isinstance(schema, Ref | Checked):
            schema = self._document.models[schema.target].schema if isinstance(schema, Ref) else schema.schema
        return schema.nullable or (
            isinstance(schema, Union) and any(part.nullable for part in self._document.unfolded(schema))
        )

    def _name_parts(self, owner: Model, schema: Schema, position: SchemaPosition, name: str) -> None:
        """Create and name a model for each schema inside `schema` that needs a class."""
        for wrapped, part_position, words in _parts(schema, position):
            part = unwrap(wrapped)
            if not isinstance(part, Object | Array | Union | Enum):
                continue
            candidates = [name + pascal(word) for word in words]
            if not needs_class(part):
                self._name_parts(owner, part, part_position, candidates[0])
            elif (part_position, id(part)) not in self._inline:
                candidates.append(f"{candidates[-1]} {type(part).__name__}")
                unique_name = self._names.take(candidates, f"{name} {words}")
                # The class goes into its owner's file, after the owner.
                rank = (*owner.rank[:3], len(self._inline) + 1)
                model = Model(
                    at=part.at,
                    item=owner.item,
                    name=unique_name,
                    schema=wrapped,
                    home=owner.home,
                    rank=rank,
                    tag=owner.tag,
                    inline=True,
                )
                self._inline[part_position, id(part)] = self.by_name[unique_name.pascal] = model
                self._name_parts(owner, part, model, unique_name.pascal)


@lru_cache(maxsize=1)
def catalog_of(document: Document) -> ClassCatalog:
    """Return the catalog of a document's classes, which is built once."""
    return ClassCatalog(document)


def _parts(schema: Schema, position: SchemaPosition) -> Iterator[tuple[Schema, SchemaPosition, list[str]]]:
    """Yield each schema directly inside `schema`, with its position and candidate words for its name."""
    if isinstance(schema, Object):
        for name, part in schema.properties.items():
            yield part, (schema.at, name), [name]
        if additional := element(schema):
            yield additional, (schema.at,), ["value"]
    elif isinstance(schema, Union):
        for member in members(schema):
            yield member, position, _member_words(unwrap(member), schema)
    elif item := element(schema):
        yield item, position, ["item"]


def _member_words(member: Schema, union: Union) -> list[str]:
    """Return candidate words for the name of a union's member.

    They come from its tag, its title, its base, or a property that the other members lack.
    """
    title = [member.notes.title] if member.notes and 0 < len(member.notes.title) <= WORD_CHARACTERS else []
    if not isinstance(member, Object) or not needs_class(member):
        return [*title, "option"] if needs_class(member) else [""]
    siblings = [
        other for other in map(unwrap, union.members) if other is not member and isinstance(other, Object)
    ]
    shared = {name for sibling in siblings for name in sibling.properties}
    names = sorted(member.properties, key=lambda name: (name in shared, name not in member.required))
    constants = [
        str(part.values[0])
        for name, part in member.properties.items()
        if isinstance(part, Enum) and (name == union.tag if union.tag else len(part.values) == 1)
    ]
    base = [member.base.target.rpartition("/")[2]] if member.base else []
    words = [*constants[:1], *title] if union.tag else [*title, *constants[:1]]
    return [*words, *base, *(f"with {name}" for name in names[:8] if siblings)] or ["object"]
