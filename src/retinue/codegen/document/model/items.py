"""The items of a document: named models, and operations."""

from typing import Any, Literal

from msgspec import Struct

from retinue.codegen.document.model.access import Security, Server
from retinue.codegen.document.model.names import Name
from retinue.codegen.document.model.schemas import Schema
from retinue.codegen.document.model.settings import NO_CALL_SETTINGS, CallSettings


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
    is_fragment: bool = False
    """Whether it is the type of a GraphQL fragment that the user wrote."""
    variant: str = ""


class GraphqlDefinition(Struct, frozen=True):
    """A GraphQL operation or fragment that the user wrote."""

    syntax: dict[str, Any]
    """Its syntax tree, as graphql-js has it."""
    fragments: tuple[str, ...]
    """The keys of the models of the fragments that it spreads, directly or not."""


class Encoding(Struct, frozen=True):
    """How the document says to write a parameter or a form's field. `Wire` fills in the defaults."""

    style: str = ""
    explode: bool | None = None
    allow_reserved: bool = False
    media_type: str = ""
    segments: str = ""
    """For a path parameter whose slashes are kept, the segments that it spans, such as `shelves/*`."""
    fields: "tuple[tuple[str, Encoding], ...]" = ()
    """For a query string that is a form, the encodings of its fields."""


class Parameter(Struct, frozen=True):
    at: str
    name: str
    place: str
    """Where the parameter is sent: path, query, header or cookie."""
    required: bool
    encoding: Encoding = Encoding()


class Framing(Struct, frozen=True):
    """How the items of a sequence are set apart in a body."""

    kind: Literal["lines", "records", "events", "data", "parts"]
    """JSON Lines, a JSON text sequence, server-sent events, their JSON data alone, or unnamed parts."""
    json_events: tuple[str, ...] = ()
    """The names of the events whose `data` is JSON. `*` stands for all."""
    content_types: tuple[str, ...] = ()
    """The `contentType` of each of the first parts, and last that of all further ones. Any may be empty."""


class Content(Struct, frozen=True):
    """One media type of a body, with the key of its model."""

    media_type: str
    model: str | None
    encodings: dict[str, Encoding] = {}
    framing: Framing | None = None
    """Set if the body is a sequence. The model is then an array of its items."""


class Header(Struct, frozen=True):
    """A header of a response. It has no model."""

    at: str
    name: str
    required: bool
    schema: Schema
    """A scalar or a list of scalars, with no reference in it, or else `Anything`."""


class Response(Struct, frozen=True):
    status: str
    description: str
    contents: tuple[Content, ...]
    headers: tuple[Header, ...] = ()


class Operation(Struct, frozen=True, eq=False, kw_only=True):
    """An operation of the API. It refers to its models by their keys in `Document.models`."""

    at: str
    item: str
    """The `operationId`, or else the `route`."""
    name: Name
    """A name that is unique in the document, for functions and models."""
    member: Name
    """A name that is unique in the operation's group, for methods."""
    method: str
    """The HTTP method in lower case. For GraphQL it is query, mutation or subscription."""
    path: str
    """The path template, a webhook's name, or a GraphQL root field. A user's own query has none."""
    webhook: bool
    tags: tuple[str, ...]
    """The operation's tags, followed by their ancestors."""
    tag: Name
    """The name of the operation's group."""
    parents: tuple[Name, ...] = ()
    """The groups that hold the operation's group, the nearest first."""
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
    """The GraphQL query to send. The body is its variables, and the response is `data[path]` or `data`."""
    call_settings: CallSettings = NO_CALL_SETTINGS
    variant: str = ""

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path or (self.item if self.graphql else '')}"

    @property
    def operation_name(self) -> str:
        """The name that `graphql` gives the operation, which is sent as `operationName`."""
        return self.graphql.split(maxsplit=2)[1].partition("(")[0] if self.path else self.item

    @property
    def models(self) -> list[str]:
        contents = [*self.body, *(content for response in self.responses for content in response.contents)]
        return [*self.parameter_models.values(), *(content.model for content in contents if content.model)]
