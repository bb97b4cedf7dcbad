"""A parsed document, with the lookups that generators make in it."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from retinue.codegen.document.model.access import Scheme, Server
from retinue.codegen.document.model.items import GraphqlDefinition, Model, Operation
from retinue.codegen.document.model.names import Name
from retinue.codegen.document.model.schemas import (
    Checked,
    Enum,
    Number,
    Object,
    Ref,
    Schema,
    Selection,
    Selector,
    String,
    Union,
)
from retinue.codegen.document.model.settings import OwnType
from retinue.codegen.document.sources import Sources

if TYPE_CHECKING:
    from retinue.codegen.document.model.calls import Call
    from retinue.codegen.document.model.examples import Examples
    from retinue.codegen.document.model.paging import ItemList
    from retinue.codegen.document.model.wire import Wire, Wires

_NO_TYPE = OwnType()


class Document(Struct, frozen=True, eq=False, dict=True):
    """A parsed OpenAPI or GraphQL schema."""

    models: dict[str, Model]
    components: tuple[Model, ...]
    """The models that the document itself names."""
    operations: tuple[Operation, ...]
    pruned_components: tuple[str, ...] = ()
    pruned_operations: tuple[str, ...] = ()
    title: str = ""
    servers: tuple[Server, ...] = ()
    schemes: tuple[Scheme, ...] = ()
    is_graphql: bool = False
    sources: Sources | None = None
    """The document's files, which `examples` reads."""
    discriminants: dict[str, dict[str, list[str]]] = {}
    """The discriminator values that select each schema, by its location and then by property."""
    subtypes: dict[str, tuple[str, dict[str, str]]] = {}
    """By a parent's location, its discriminator and the location of the subtype that each value selects."""
    arguments: dict[str, Object] = {}
    """The arguments of GraphQL fields, by the field's location."""
    renamed_fields: dict[tuple[str, str], str] = {}
    """The user's names for properties, by their location and their name on the wire."""
    own_formats: dict[str, OwnType] = {}
    own_models: dict[str, OwnType] = {}
    """The user's types for models, by location."""
    version: str = ""
    number_formats: frozenset[str] = frozenset()
    """The formats of the numbers that need not be integers."""
    definitions: dict[str, GraphqlDefinition] = {}
    """The GraphQL operations and fragments that the user wrote, by location."""
    root_types: dict[str, str] = {}
    """The root type of each kind of operation, if the operations are those that the user wrote."""

    def is_pruned(self, key: str) -> bool:
        """Return whether a setting's key names a broken item. A GraphQL operation may go by its name."""
        if key in self.pruned_components or key in self.pruned_operations:
            return True
        return self.is_graphql and any(key == route.partition(" ")[2] for route in self.pruned_operations)

    def renamed(self, schema: Object) -> dict[str, str]:
        """Return the user's names for the object's properties, by their names on the wire."""
        if not self.renamed_fields:
            return {}
        places = (
            (part.at, name) for one in self.lineage(schema)[::-1] for name, part in one.properties.items()
        )
        return {place[1]: self.renamed_fields[place] for place in places if place in self.renamed_fields}

    def is_write_only(self, schema: Schema) -> bool:
        """Return whether a property is `writeOnly`, itself or through the model that it refers to."""
        if schema.notes and schema.notes.write_only:
            return True
        return isinstance(schema, Ref) and self.is_write_only(self.models[schema.target].schema)

    def own_type(self, subject: Model | Schema) -> OwnType:
        """Return the user's types for a model, or for a schema's format. Where there is none, it is empty."""
        if isinstance(subject, String | Number):
            return self.own_formats.get(subject.format or "", _NO_TYPE)
        if isinstance(subject, Model) and not (subject.inline or subject.variant or subject.tag):
            return self.own_models.get(subject.at, _NO_TYPE)
        return _NO_TYPE

    def resolve(self, schema: Schema) -> Schema:
        """Follow references until the schema is not one."""
        while isinstance(schema, Ref):
            schema = self.models[schema.target].schema
        return schema

    def lineage(self, schema: Object) -> list[Object]:
        """Return the object's bases, the furthest first, followed by the object itself."""
        chain = [schema]
        while chain[-1].base and isinstance(base := self.resolve(chain[-1].base), Object):
            chain.append(base)
        return chain[::-1]

    def properties(self, schema: Object) -> dict[str, Schema]:
        """Return the object's properties, including inherited ones."""
        return {name: part for one in self.lineage(schema) for name, part in one.properties.items()}

    def required(self, schema: Object) -> frozenset[str]:
        """Return the names of the object's required properties, including inherited ones."""
        return frozenset().union(*(one.required for one in self.lineage(schema)))

    def unfolded(self, schema: Schema) -> Iterator[Schema]:
        """Yield the schema and all that its references, unions and checks lead to, each once and in order."""
        pending, seen = [schema], set()
        while pending:
            if (schema := pending.pop()) in seen:
                continue
            seen.add(schema)
            yield schema
            if isinstance(schema, Union):
                pending += reversed(schema.members)
            elif isinstance(schema, Ref | Checked):
                pending.append(
                    self.models[schema.target].schema if isinstance(schema, Ref) else schema.schema
                )

    def objects(self, schema: Schema) -> list[Object]:
        """Return the object schemas that a value of `schema` may match."""
        return [one for one in self.unfolded(schema) if isinstance(one, Object)]

    def tagged(self, schema: Object) -> dict[str, Schema]:
        """Return the object's properties, with each discriminator narrowed to the values that select it."""
        parts = self.properties(schema)
        for name, texts in self.discriminants.get(schema.at, {}).items():
            if name in parts and (values := _allowed(self.resolve(parts[name]), texts)):
                parts[name] = Enum(parts[name].at, False, parts[name].notes, values)
        return parts

    def selection(self, union: Union) -> Selection | None:
        """Return the property that names a union's member, even if a validator has no need of it."""
        if union.selection:
            return union.selection
        members = [self.objects(member) for member in union.members]
        names = (
            name for records in members for one in records for name in self.discriminants.get(one.at, ())
        )
        for name in [union.tag] if union.tag else dict.fromkeys(names):
            values = [self._tags(records, name) for records in members]
            if all(values) and len(set().union(*values)) == sum(map(len, values)):
                return Selection(name, tuple(map(Selector, values)))
        return None

    def _tags(self, records: list[Object], name: str) -> tuple[str, ...]:
        labels = (self.resolve(part) for record in records if (part := self.tagged(record).get(name)))
        values = (value for label in labels if isinstance(label, Enum) for value in label.values)
        return tuple(dict.fromkeys(value for value in values if isinstance(value, str)))

    def examples(self, schema: Schema) -> list[Any]:
        """Return the schema's examples, with those of the body or parameter that holds it.

        They are as the document has them, so they may not match the schema.
        """
        return list(self._examples.of(schema)) if self._examples else []

    def wire(self, operation: Operation) -> "Wire":
        """Return the description of how the operation's request and responses are sent."""
        return self._wires.of(operation)

    def call(self, operation: Operation) -> "Call":
        """Return how a client retries the operation, streams it, and lists its pages."""
        return self._calls(operation)

    def listing(self, operation: Operation) -> "ItemList | None":
        """Return where the operation's response has its items, if it is a list."""
        from retinue.codegen.document.model.paging import listing_of

        return listing_of(self, operation)

    def inline(self, owner: Model, schema: Schema) -> Model:
        """Return an object inside `owner` as a model of its own, for languages that name every class."""
        table = self._inline_models
        return table.get((owner.home, id(schema))) or table[None, id(schema)]

    # These import on first use, since a worker that runs no generator has no need of their modules.
    @cached_property
    def _examples(self) -> "Examples | None":
        from retinue.codegen.document.model.examples import Examples

        return Examples(self.sources) if self.sources else None

    @cached_property
    def _wires(self) -> "Wires":
        from retinue.codegen.document.model.wire import Wires

        return Wires(self)

    @cached_property
    def _calls(self) -> "Callable[[Operation], Call]":
        from retinue.codegen.document.model.calls import call_of

        return cache(partial(call_of, self))

    @cached_property
    def _inline_models(self) -> dict[tuple[Name | None, int], Model]:
        from retinue.codegen.document.model.inline import name_inline_objects

        return name_inline_objects(self)


def _allowed(schema: Schema, texts: list[str]) -> tuple[str, ...]:
    """Return those of `texts` that the schema is known to accept."""
    if isinstance(schema, String) and not schema.patterns:
        most = schema.max_length
        return tuple(
            one for one in texts if schema.min_length <= len(one) and (most is None or len(one) <= most)
        )
    return tuple(one for one in texts if isinstance(schema, Enum) and one in schema.values)
