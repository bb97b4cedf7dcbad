"""What the `tools` generator writes: one line about the API, then one for each operation."""

from functools import cached_property
from typing import Any, Literal

from msgspec import Raw, Struct, json

from retinue.core.permissions.effects import Capability

CATALOG_FILE = "tools/catalog.jsonl"


class Heading(Struct, frozen=True):
    format: Literal[1]
    title: str
    description: str = ""
    server: str = ""
    """The first, with its variables' defaults. It may be relative, or empty."""


class ArgumentSlot(Struct, frozen=True):
    """Where one value goes, and how it is written there."""

    place: Literal["path", "query", "header", "cookie", "form", "variable"]
    name: str
    argument: str = ""
    """Its name among the arguments, where that is another."""
    style: str = ""
    explode: bool | None = None
    allow_reserved: bool = False
    json: bool = False
    media_type: str = ""
    file: bool = False
    """A part of a multipart body that is sent as a file, whose content is the text given."""

    @property
    def key(self) -> str:
        return self.argument or self.name


class Body(Struct, frozen=True):
    """It comes from the argument `body`."""

    medium: Literal["json", "form", "multipart", "text", "binary"]
    content_type: str
    fields: tuple[ArgumentSlot, ...] = ()


class AuthScheme(Struct, frozen=True):
    """How a credential is presented."""

    kind: Literal["bearer", "basic", "key"]
    place: Literal["header", "query", "cookie"] = "header"
    parameter: str = "Authorization"


class ApiOperation(Struct, frozen=True, kw_only=True):
    name: str
    """The tool's: unique, and 1 to 64 of `[A-Za-z0-9_-]`."""
    id: str = ""
    """The document's `operationId`, or GraphQL's root field."""
    description: str = ""
    details: str = ""
    """More of the document's words, for `api_describe` and `api_search`."""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    capabilities: tuple[Capability, ...]
    method: str
    """In capitals, or `query` or `mutation`."""
    path: str
    """Escaped, with parameters in braces, and perhaps a fixed query. For GraphQL, the root field."""
    server: str = ""
    """Where it has its own."""
    graphql: str = ""
    """The text to send."""
    arguments: Raw
    """A JSON Schema of an object, which refers to nothing outside itself. It leaves out what is pinned."""
    pinned: dict[str, Any] = {}
    """Arguments that are always sent. Those under `body` are set in the body."""
    parameters: tuple[ArgumentSlot, ...] = ()
    body: Body | None = None
    accept: str = ""
    returns: str = ""
    """The outline of a successful response, such as `[{id, name, owner {login}}]`."""
    security: tuple[AuthScheme, ...] = ()
    """The ways to present one credential, in the document's order."""


class ApiCatalog:
    def __init__(self, content: bytes) -> None:
        """Raises `msgspec.DecodeError`."""
        first, _, rest = content.partition(b"\n")
        self.heading = json.decode(first, type=Heading)
        self.operations = json.Decoder(ApiOperation).decode_lines(rest)

    @cached_property
    def by_name(self) -> dict[str, ApiOperation]:
        """By tool name and by id. A tool's name comes before another's id."""
        by_id = {each.id: each for each in reversed(self.operations) if each.id}
        return by_id | {each.name: each for each in self.operations}
