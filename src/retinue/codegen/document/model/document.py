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
    """The model's name in the document, or its operation's id."""
    name: Name
    """A name that is unique in the document, ignoring case."""
    schema: Schema
    home: Name
    """The name of the model's file. Models with one home share a file, so that imports form no cycle."""
    rank: tuple[int, int, str, int]
    """A sort key that puts each model after those that it needs, as far as cycles allow."""
    tag: Name | None = None
    """The tag of the operation that the model is part of, if any."""
    cycle: str | None = None
    """A label shared by all the models in one cycle of references."""
    tangled: bool = False
    """Whether the model is in a large cycle or atop a long chain, where recursion would overflow."""
    inline: bool = False
    """Whether `Document.inline` made the model. If so it is the object alone, even for a nullable schema."""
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
    """Where the parameter is sent: path, query, header or cookie."""
    required: bool
    encoding: Encoding = Encoding()


class Content(Struct, frozen=True):
    """One media type of a body, with the key of its model."""

    media_type: str
    model: str | None
    encodings: dict[str, Encoding] = {}


class Response(Struct, frozen=True):
    status: str
    description: str
    contents: tuple[Content, ...]


class Operation(Struct, frozen=True, eq=False, kw_only=True):
    """An operation of the API. It refers to its models by their keys in `Document.models`."""

    at: str
    item: str
    """The `operationId`, or else the `route`."""
    name: Name
    method: str
    """The HTTP method in lower case. For GraphQL it is query, mutation or subscription."""
    path: str
    """The path template, a webhook's name, or a GraphQL root field."""
    webhook: bool
    tags: tuple[str, ...]
    tag: Name
    """The first tag, by which operations are grouped."""
    summary: str
    description: str
    deprecated: bool
    parameters: tuple[Parameter, ...]
    parameter_models: dict[str, str]
    """For each place, the key of an object model that holds the parameters sent there."""
    body: tuple[Content, ...]
    responses: tuple[Response, ...]
    body_required: bool = False
    servers: tuple[Server, ...] = ()
    """The operation's own servers, if it overrides the document's."""
    security: Security = ()
    graphql: str = ""
    """The GraphQL query to send. The body is its variables, and the response is `data[path]`."""
    variant: str = ""

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path}"

    @property
    def models(self) -> list[str]:
        contents = [*self.body, *(content for response in self.responses for content in response.contents)]
        return [*self.parameter_models.values(), *(content.model for content in contents if content.model)]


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
    arguments: dict[str, Object] = {}
    """The arguments of GraphQL fields, by the field's location."""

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

    def examples(self, schema: Schema) -> list[Any]:
        """Return the schema's examples, with those of the body or parameter that holds it.

        They are as the document has them, so they may not match the schema.
        """
        return list(self._examples.of(schema)) if self._examples else []

    def wire(self, operation: Operation) -> "Wire":
        """Return the description of how the operation's request and responses are sent."""
        return self._wires.of(operation)

    def inline(self, owner: Model, schema: Schema) -> Model:
        """Return an object inside `owner` as a model of its own, for languages that name every class."""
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
    """Return those of `texts` that the schema is known to accept."""
    if isinstance(schema, String) and not schema.patterns:
        most = schema.max_length
        return tuple(
            one for one in texts if schema.min_length <= len(one) and (most is None or len(one) <= most)
        )
    return tuple(one for one in texts if isinstance(schema, Enum) and one in schema.values)
