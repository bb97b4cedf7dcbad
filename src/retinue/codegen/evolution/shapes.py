"""The shape of an API, without its prose. It is plain data, and is stored as JSON."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, Literal, TypeAlias

from msgspec import Struct, json

from retinue.codegen.document.issues import child
from retinue.codegen.evolution.changes import Direction

FORMAT = 1
EDITION = 1
"""Counts what was added to the format. Only what two snapshots both record is compared.

Edition 1 has response headers, security schemes, the encodings of forms, and how unions select their members.
"""
ANY_OTHER = ""
"""The entry of `selected_by` for the member that an unlisted value selects."""

Type: TypeAlias = Literal[
    "any", "nothing", "boolean", "string", "integer", "number", "file",
    "enum", "array", "object", "union", "ref",
]  # fmt: skip


class SchemaShape(Struct, eq=False, omit_defaults=True):
    """The shape of a schema. For a property or a parameter, it also says whether it is required."""

    type: Type
    ref: str = ""
    """A key of `ApiShape.models`."""
    null: bool = False
    required: bool = False
    only: Direction | None = None
    """The only direction in which the value is sent, if it is `readOnly` or `writeOnly`."""
    deprecated: bool = False
    default: str = ""
    """The default value as JSON, or empty if there is none."""
    format: str = ""
    style: str = ""
    """How a parameter is written."""
    bounds: dict[str, int | float] = {}
    rules: tuple[str, ...] = ()
    """Constraints that have no order, such as a pattern."""
    values: tuple[Any, ...] = ()
    at: str = ""
    names: tuple[str, ...] = ()
    """The names from which generators name this schema's definitions."""
    spelling: str = ""
    """The user's name for a property, if they renamed it."""
    about: str = ""
    """A hash of the description, which is evidence of a rename."""
    items: "SchemaShape | None" = None
    prefix: tuple["SchemaShape", ...] = ()
    properties: dict[str, "SchemaShape"] = {}
    others: "SchemaShape | None" = None
    """The shape of an object's additional properties."""
    members: tuple["SchemaShape", ...] = ()
    exclusive: bool = False
    """Whether a value could fit several members, and must fit only one."""
    discriminator: str = ""
    """The property that tells the members apart."""
    selected_by: tuple[str, ...] = ()
    """For a member of a union, the discriminator's values that select it, as JSON."""
    arguments: "SchemaShape | None" = None
    """The arguments of a GraphQL field."""

    def parts(self) -> Iterator[tuple[str, "SchemaShape"]]:
        """Yield each inner shape as a pair of its default location and the shape."""
        for name, part in self.properties.items():
            yield child(f"{self.at}/properties", name), part
        if self.items:
            yield f"{self.at}/items", self.items
        for part in (*self.prefix, *self.members, *filter(None, (self.others, self.arguments))):
            yield self.at, part


Contents: TypeAlias = dict[str, SchemaShape]
"""The shapes of a body, by media type."""
Alternative: TypeAlias = dict[str, tuple[str, ...]]
"""One way to be allowed a call: the scopes that it needs of each credential."""


class FlowShape(Struct, omit_defaults=True):
    urls: dict[str, str] = {}
    scopes: tuple[str, ...] = ()


class SchemeShape(Struct, omit_defaults=True):
    """The shape of a security scheme."""

    name: str
    at: str
    credential: str
    """How the credential is sent, as `OperationShape.security` words it."""
    protocol: str
    flows: dict[str, FlowShape] = {}


class OperationShape(Struct, eq=False, omit_defaults=True):
    """The shape of an operation."""

    id: str
    name: str
    tag: str
    method: str
    path: str
    at: str
    member: str = ""
    """The operation's name in its group, if that is not `name`."""
    webhook: bool = False
    deprecated: bool = False
    about: str = ""
    security: tuple[Alternative, ...] = ()
    """The requirements, with each credential described by how it is sent."""
    schemes: tuple[Alternative, ...] = ()
    """The same requirements, by the keys of their schemes."""
    servers: tuple[str, ...] = ()
    parameters: dict[str, SchemaShape] = {}
    """For each place, an object that holds the parameters sent there."""
    body: Contents = {}
    body_required: bool = False
    encodings: dict[str, str] = {}
    """How the fields of a form are written, where that is not the usual way."""
    responses: dict[str, Contents] = {}
    headers: dict[str, SchemaShape] = {}
    """For each status that has any, an object that holds the response's headers."""

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path}"

    @property
    def replies(self) -> list[SchemaShape]:
        return [shape for contents in self.responses.values() for shape in contents.values()]

    def parts(self) -> Iterator[tuple[str, SchemaShape]]:
        yield from self.parts_but_headers()
        for status, shape in self.headers.items():
            yield f"{self.at}/responses/{status}/headers", shape

    def parts_but_headers(self) -> Iterator[tuple[str, SchemaShape]]:
        for shape in self.parameters.values():
            yield self.at, shape
        for media_type, shape in self.body.items():
            yield child(f"{self.at}/requestBody/content", media_type) + "/schema", shape
        for status, contents in self.responses.items():
            for media_type, shape in contents.items():
                yield child(f"{self.at}/responses/{status}/content", media_type) + "/schema", shape


class ApiShape(Struct, eq=False, kw_only=True):
    """A snapshot of an API."""

    format: int
    edition: int = 0
    graphql: bool = False
    servers: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    """The models and routes that were left out because of an error."""
    too_deep: tuple[str, ...] = ()
    """The locations of the schemas that are recorded as any value, for their depth."""
    schemes: dict[str, SchemeShape] = {}
    roots: dict[str, str] = {}
    """The root type of each kind of GraphQL operation, if the operations are those that the user wrote."""
    operations: tuple[OperationShape, ...] = ()
    models: dict[str, SchemaShape] = {}

    @property
    def compared_operations(self) -> tuple[OperationShape, ...]:
        """The API's own operations. Those that a user wrote only tell what the generated names stand for."""
        return () if self.roots else self.operations

    def resolve(self, shape: SchemaShape) -> SchemaShape:
        while shape.ref:
            shape = self.models[shape.ref]
        return shape

    def chain(self, shape: SchemaShape) -> list[SchemaShape]:
        """Return the shape, followed by each shape that its references lead to."""
        found = [shape]
        while found[-1].ref:
            found.append(self.models[found[-1].ref])
        return found


def signature(shape: SchemaShape) -> bytes:
    """Return a hash that is equal for shapes that accept the same values.

    Order, location and prose do not count, and a model counts by its name.
    """
    return sha256(json.encode(_comparable(shape), order="sorted")).digest()


def _comparable(shape: SchemaShape | None) -> object:
    if shape is None:
        return None
    properties = {
        name: (part.required, part.only, _comparable(part)) for name, part in shape.properties.items()
    }
    return (
        (shape.type, shape.ref, shape.null, shape.format, shape.bounds, shape.rules),
        sorted(map(value_text, shape.values)),
        [_comparable(part) for part in (shape.items, shape.others, *shape.prefix)],
        properties,
        sorted(map(signature, shape.members)),
    )


def value_text(value: object) -> str:
    return json.encode(value, order="sorted").decode()
