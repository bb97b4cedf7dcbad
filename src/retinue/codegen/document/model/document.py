"""A parsed document: named models, and operations."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from retinue.codegen.document.model.access import Scheme, Security, Server
from retinue.codegen.document.model.names import Name
from retinue.codegen.document.model.schemas import Checked, Enum, Object, Ref, Schema, String, Union
from retinue.codegen.document.sources import Sources

if TYPE_CHECKING:
    from retinue.codegen.document.model.examples import Examples
    from retinue.codegen.document.model.wire import Wire, Wires

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
"""A parameter in an operation's path."""


class Model(Struct, frozen=True, eq=False, kw_only=True):
    """A schema with a name: a component, any other target of a reference, or a part of an operation."""

    at: str
    item: str
    """Its name in the document, or its operation's id."""
    name: Name
    """Unique in the document, whatever the letter case."""
    schema: Schema
    home: Name
    """Models with one home belong in one file, so that no imports go round in a circle."""
    rank: tuple[int, int, str, int]
    """An order in which each model comes after those it needs, as far as cycles allow."""
    tag: Name | None = None
    """Its operation's, if it is part of one."""
    cycle: str | None = None
    """The same for all models that lead back to each other."""
    tangled: bool = False
    """In a large cycle or at the top of a long chain, where recursing through references would overflow."""
    inline: bool = False
    """Made by `Document.inline`. It is the object alone, whether or not its schema is nullable."""
    variant: str = ""


class Encoding(Struct, frozen=True):
    """How the document says to write a parameter or a form's field. `Wire` fills in the defaults."""

    style: str = ""
    explode: bool | None = None
    allow_reserved: bool = False
    media_type: str = ""


class Parameter(Struct, frozen=True):
    at: str
    name: str
    place: str
    """path, query, header or cookie."""
    required: bool
    encoding: Encoding = Encoding()


class Content(Struct, frozen=True):
    media_type: str
    model: str | None
    encodings: dict[str, Encoding] = {}


class Response(Struct, frozen=True):
    status: str
    description: str
    contents: tuple[Content, ...]


class Operation(Struct, frozen=True, eq=False, kw_only=True):
    """Its models are keys of `Document.models`."""

    at: str
    item: str
    """Its `operationId`, or else its `route`."""
    name: Name
    method: str
    """In lower case. For GraphQL: query, mutation or subscription."""
    path: str
    """For a webhook, its name. For GraphQL, the root field."""
    webhook: bool
    tags: tuple[str, ...]
    tag: Name
    """The first tag, by which operations are grouped."""
    summary: str
    description: str
    deprecated: bool
    parameters: tuple[Parameter, ...]
    parameter_models: dict[str, str]
    """An object for the parameters of each place."""
    body: tuple[Content, ...]
    responses: tuple[Response, ...]
    body_required: bool = False
    servers: tuple[Server, ...] = ()
    """Where they are not the document's."""
    security: Security = ()
    graphql: str = ""
    """The query to send. The body is its variables, and the response is `data[path]`."""
    variant: str = ""

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path}"

    @property
    def models(self) -> list[str]:
        contents = [*self.body, *(content for response in self.responses for content in response.contents)]
        return [*self.parameter_models.values(), *(content.model for content in contents if content.model)]


class Document(Struct, frozen=True, eq=False, dict=True):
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
    """Where `examples` looks."""
    discriminants: dict[str, dict[str, list[str]]] = {}
    """What discriminators call the schema at each location, by property."""
    arguments: dict[str, Object] = {}
    """Those of GraphQL's fields, by the field's location."""

    def resolve(self, schema: Schema) -> Schema:
        while isinstance(schema, Ref):
            schema = self.models[schema.target].schema
        return schema

    def lineage(self, schema: Object) -> list[Object]:
        """The object after its bases, the furthest first."""
        line = [schema]
        while line[-1].base and isinstance(base := self.resolve(line[-1].base), Object):
            line.append(base)
        return line[::-1]

    def properties(self, schema: Object) -> dict[str, Schema]:
        """With those that it inherits."""
        return {name: part for one in self.lineage(schema) for name, part in one.properties.items()}

    def required(self, schema: Object) -> frozenset[str]:
        return frozenset().union(*(one.required for one in self.lineage(schema)))

    def unfolded(self, schema: Schema) -> Iterator[Schema]:
        """The schema and all that its references, unions and checks lead to, each once and in order."""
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
        """Those that a value of the schema may be."""
        return [one for one in self.unfolded(schema) if isinstance(one, Object)]

    def tagged(self, schema: Object) -> dict[str, Schema]:
        """Its `properties`, where one that a `discriminator` reads has only the values that lead here."""
        parts = self.properties(schema)
        for name, texts in self.discriminants.get(schema.at, {}).items():
            if name in parts and (values := _allowed(self.resolve(parts[name]), texts)):
                parts[name] = Enum(parts[name].at, False, parts[name].notes, values)
        return parts

    def examples(self, schema: Schema) -> list[Any]:
        """As the document has them, so they may not fit. With those of the body or parameter that it is."""
        return list(self._examples.of(schema)) if self._examples else []

    def wire(self, operation: Operation) -> "Wire":
        return self._wires.of(operation)

    def inline(self, owner: Model, schema: Schema) -> Model:
        """An object inside a model as a model of its own, for languages in which every class has a name."""
        table = self._inline_models
        return table.get((owner.home, id(schema))) or table[None, id(schema)]

    @cached_property
    def _examples(self) -> "Examples | None":
        from retinue.codegen.document.model.examples import Examples

        return Examples(self.sources) if self.sources else None

    @cached_property
    def _wires(self) -> "Wires":
        from retinue.codegen.document.model.wire import Wires

        return Wires(self)

    @cached_property
    def _inline_models(self) -> dict[tuple[Name | None, int], Model]:
        from retinue.codegen.document.model.inline import name_inline_objects

        return name_inline_objects(self)


def _allowed(schema: Schema, texts: list[str]) -> tuple[str, ...]:
    if isinstance(schema, String) and not schema.patterns:
        most = schema.max_length
        return tuple(
            one for one in texts if schema.min_length <= len(one) and (most is None or len(one) <= most)
        )
    return tuple(one for one in texts if isinstance(schema, Enum) and one in schema.values)
