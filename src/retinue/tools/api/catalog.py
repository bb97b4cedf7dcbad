"""What the `tools` generator writes: one line about the API, then one for each operation."""

import re
from functools import cached_property
from typing import Any, Literal
from urllib.parse import unquote

from msgspec import Raw, Struct, json

from retinue.codegen.generators.python_http.runtime.parts import Part
from retinue.core.permissions.effects import Capability

CATALOG_FILE = "tools/catalog.jsonl"


class Heading(Struct, frozen=True):
    """The first line of a catalog, which describes the API."""

    format: Literal[1]
    title: str
    description: str = ""
    server: str = ""
    """The document's first server, with its variables' defaults. It may be relative or empty."""


class ArgumentSlot(Struct, frozen=True):
    """The position of one value in a request, and how it is encoded there."""

    place: Literal["path", "query", "header", "cookie", "form", "variable"]
    name: str
    argument: str = ""
    """The name of the value among the tool's arguments, if that differs from `name`."""
    style: str = ""
    explode: bool | None = None
    allow_reserved: bool = False
    json: bool = False
    media_type: str = ""
    file: bool = False
    """Whether this part of a multipart body is sent as a file."""
    pattern: str = ""
    """For a path parameter that keeps its slashes, the regular expression that it must match."""
    fields: "tuple[ArgumentSlot, ...]" = ()
    """For a query string that is a form with its own encodings, the fields of that form."""

    @property
    def key(self) -> str:
        return self.argument or self.name


class FormCase(Struct, frozen=True):
    """The fields that a form has when its tag is one of `values`."""

    values: tuple[str, ...]
    fields: tuple[ArgumentSlot, ...] = ()
    other_files: bool = False
    file_names: tuple[str, ...] = ()


class Body(Struct, frozen=True):
    """How the argument `body` is encoded as the request's body."""

    medium: Literal["json", "form", "multipart", "text", "binary"]
    content_type: str
    fields: tuple[ArgumentSlot, ...] = ()
    media_range: str = ""
    """A range such as `image/*`, within which a file's own type is sent in place of `content_type`."""
    framing: tuple[str, tuple[str, ...]] | None = None
    """For a sequence, its kind and the names of the events whose data is JSON."""
    other_files: bool = False
    """Whether the parts of a multipart body that are not among `fields` are files."""
    tag: str = ""
    """The field of a form that selects one of the `cases`."""
    cases: tuple[FormCase, ...] = ()
    file_names: tuple[str, ...] = ()
    """Regular expressions for the names of files that are not among `fields`."""
    parts: tuple[Part, ...] = ()
    """For a multipart sequence, how each of the first parts is sent, and last how all further ones are."""

    def part(self, index: int) -> Part:
        return self.parts[min(index, len(self.parts) - 1)]

    def slots(self, form: dict[str, Any]) -> list[ArgumentSlot]:
        """Return a slot for each field of a form's value."""
        case = next((one for one in self.cases if form.get(self.tag) in one.values), None) or self
        known = {slot.name: slot for slot in case.fields}

        def other(name: str) -> ArgumentSlot:
            is_file = case.other_files or any(re.search(one, name) for one in case.file_names)
            return ArgumentSlot("form", name, file=is_file)

        return [known.get(name) or other(name) for name in form]


class AuthScheme(Struct, frozen=True):
    """How a credential is presented."""

    kind: Literal["bearer", "basic", "key"]
    place: Literal["header", "query", "cookie"] = "header"
    parameter: str = "Authorization"


class ApiOperation(Struct, frozen=True, kw_only=True):
    name: str
    """The tool's name, which is unique and has 1 to 64 of `[A-Za-z0-9_-]`."""
    id: str = ""
    """The document's `operationId`, or GraphQL's root field."""
    description: str = ""
    details: str = ""
    """The document's longer description, for `api_describe` and `api_search`."""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    capabilities: tuple[Capability, ...]
    method: str
    """The HTTP method in capitals, or `query` or `mutation`."""
    path: str
    """The escaped path, with parameters in braces and perhaps a fixed query, or GraphQL's root field."""
    server: str = ""
    """The operation's own server, if it has one."""
    graphql: str = ""
    """The GraphQL document to send."""
    arguments: Raw
    """The self-contained JSON Schema of the arguments object, without the pinned arguments."""
    pinned: dict[str, Any] = {}
    """Arguments that are always sent. Those under `body` are set in the body."""
    parameters: tuple[ArgumentSlot, ...] = ()
    body: Body | None = None
    accept: str = ""
    framing: str = ""
    """The kind of sequence of JSON items that the operation may answer with: data, lines or records."""
    returns: str = ""
    """The outline of a successful response, such as `[{id, name, owner {login}}]`."""
    security: tuple[AuthScheme, ...] = ()
    """The ways to present one credential, in the document's order."""

    @property
    def route(self) -> str:
        """The method and the path as a reader wants them, with an id that the tool's name cannot spell."""
        route = f"{self.method} {unquote(self.path)}" + ("" if self.id.isascii() else f" ({self.id})")
        return "".join(filter(str.isprintable, route))


class ApiCatalog:
    def __init__(self, content: bytes) -> None:
        """Parse a catalog. Raises `msgspec.DecodeError` if it is malformed."""
        first, _, rest = content.partition(b"\n")
        self.heading = json.decode(first, type=Heading)
        self.operations = json.Decoder(ApiOperation).decode_lines(rest)

    @cached_property
    def by_name(self) -> dict[str, ApiOperation]:
        """The operations by tool name and by id. A tool name wins over another operation's id."""
        by_id = {each.id: each for each in reversed(self.operations) if each.id}
        return by_id | {each.name: each for each in self.operations}
