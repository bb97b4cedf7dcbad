"""How an operation's request and responses are sent. Every client and server is generated from this."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Literal, TypeAlias
from urllib.parse import quote

from msgspec import Struct

from retinue.codegen.document.model.items import (
    PLACEHOLDER,
    Content,
    Encoding,
    Model,
    Operation,
    Parameter,
    Response,
)
from retinue.codegen.document.model.schemas import Anything, Object, Schema
from retinue.codegen.document.model.shapes import Shape, shape_of

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document

Medium: TypeAlias = Literal["json", "form", "multipart", "text", "binary"]

_JSON = re.compile(r"[^/]+/(?:.*[+.-])?json")
_TEXT = re.compile(r"text/.*|.*[/+](?:xml|ya?ml|x-yaml|javascript|graphql|sql|x-ndjson|jsonl)")
_MEDIA = ("json", "multipart", "form", "text", "binary")
_WITHOUT_BODY = ("204", "205", "304")


class Slot(Struct, frozen=True, kw_only=True):
    """A named value: a parameter, or a field of a form."""

    at: str
    name: str
    place: str
    """Where the value is sent: path, query, header, cookie or form."""
    required: bool
    style: str
    """The style: simple, label, matrix, form, spaceDelimited, pipeDelimited or deepObject."""
    explode: bool
    allow_reserved: bool
    json: bool
    """Whether the value is sent as JSON, with no style. With `explode`, each list item gets its own field."""
    media_type: str
    """The media type of the value's part in a multipart body, if the document names one."""
    schema: Schema
    shape: Shape


class Payload(Struct, frozen=True):
    """A body in one media type."""

    media_type: str
    """The media type as the document has it, which may be a range such as `image/*`."""
    content_type: str
    """The `Content-Type` to send."""
    medium: Medium
    model: Model | None
    """The body's model. It is None for `text`, which is a string, for `binary`, and without a schema."""
    fields: tuple[Slot, ...] = ()
    """The fields of a form or multipart body. Any other field has the style `form` and is exploded."""


class Reply(Struct, frozen=True):
    """One of an operation's responses."""

    status: str
    """The status, such as `200`, `4XX` or `default`."""
    description: str
    success: bool
    """Whether the status is 2XX, or is `default` in an operation that has no 2XX."""
    payloads: tuple[Payload, ...]
    """The possible bodies, the preferred one first. It is empty if there is no body."""


class Wire(Struct, frozen=True):
    """The description of how one operation's request and responses are sent."""

    path: tuple[str | Slot, ...]
    """The path, as pieces of escaped text and the parameters between them."""
    query: str
    """The text after a `?` in the document's path, which is sent before the parameters."""
    parameters: tuple[Slot, ...]
    bodies: tuple[Payload, ...]
    """The possible request bodies, the preferred one first."""
    replies: tuple[Reply, ...]
    """The responses in the order in which to match them: exact statuses, ranges, then `default`."""
    hidden_by: str
    """The route of an earlier operation that a server could not tell from this one, or empty."""

    @property
    def template(self) -> str:
        """The path, with each parameter's name in braces."""
        return "".join([part if isinstance(part, str) else f"{{{part.name}}}" for part in self.path])

    @property
    def precedence(self) -> list[tuple[bool, int]]:
        """The key by which servers order routes: at each segment, the one with more literal text is first."""
        text = "".join(part if isinstance(part, str) else "{" for part in self.path)
        return [("{" in segment, -len(segment.replace("{", ""))) for segment in text.split("/")]

    def at(self, place: str) -> list[Slot]:
        return [slot for slot in self.parameters if slot.place == place]


class Wires:
    """A cache of each operation's `Wire`, and of the parameters and responses that operations share."""

    def __init__(self, document: "Document") -> None:
        self._document = document
        self._known: dict[Operation, Wire] = {}
        self._first = {_route_key(operation): operation for operation in reversed(document.operations)}
        self._slot = cache(partial(_slot, document))
        # Keeping the response alive stops its id from being reused.
        self._replies: dict[tuple[int, bool, bool], tuple[Response, Reply]] = {}

    def of(self, operation: Operation) -> Wire:
        return self._known.get(operation) or self._known.setdefault(operation, self._wire(operation))

    def _wire(self, operation: Operation) -> Wire:
        slots = [self._slot(one, self._schema(operation, one)) for one in operation.parameters]
        in_path = {slot.name: slot for slot in slots if slot.place == "path"}
        template, _, query = operation.path.partition("#")[0].partition("?")
        pieces = enumerate(PLACEHOLDER.split(template if template.startswith("/") else f"/{template}"))
        path = [
            in_path[text] if index % 2 and text in in_path else _escaped(text)
            for index, text in pieces
            if text
        ]
        responses = [response for response in operation.responses if _status_order(response.status)]
        responses.sort(key=lambda response: _status_order(response.status) or ())
        is_head = operation.method == "head"
        has_success = any(one.status[0] == "2" for one in responses)
        first = self._first[_route_key(operation)]
        return Wire(
            () if operation.graphql else tuple(path),
            _escaped_query(query) if query else "",
            tuple([slot for slot in slots if slot.place != "path" or f"{{{slot.name}}}" in template]),
            _payloads(self._document, operation.body),
            tuple([self._reply(response, is_head, has_success) for response in responses]),
            "" if first.at == operation.at else first.route,
        )

    def _schema(self, operation: Operation, parameter: Parameter) -> Schema:
        group = self._document.models[operation.parameter_models[parameter.place]].schema
        assert isinstance(group, Object)
        return group.properties[parameter.name]

    def _reply(self, response: Response, is_head: bool, has_success: bool) -> Reply:
        if (key := (id(response), is_head, has_success)) not in self._replies:
            status = "default" if response.status.lower() == "default" else response.status.upper()
            success = status.startswith("2") or (status == "default" and not has_success)
            is_empty = is_head or status in _WITHOUT_BODY
            payloads = () if is_empty else _payloads(self._document, response.contents)
            self._replies[key] = response, Reply(status, response.description, success, payloads)
        return self._replies[key][1]


def _route_key(operation: Operation) -> tuple[str, str, bool]:
    """Return the parts of an operation that a server's router can see."""
    template = operation.path.partition("#")[0].partition("?")[0]
    return operation.method, PLACEHOLDER.sub("{}", template), operation.webhook


@cache
def _escaped(text: str) -> str:
    return quote(text, safe="/%:@!$&'()*+,;=")


def _escaped_query(query: str) -> str:
    """Escape the query of a path, leaving out the pairs that hold a placeholder."""
    return "&".join(quote(pair, safe="%=+") for pair in query.split("&") if "{" not in pair)


def _slot(document: "Document", parameter: Parameter, schema: Schema) -> Slot:
    encoding = parameter.encoding
    style = encoding.style or ("form" if parameter.place in ("query", "cookie") else "simple")
    is_json = _is_json(encoding.media_type)
    return Slot(
        at=parameter.at,
        name=parameter.name,
        place=parameter.place,
        required=parameter.required,
        style=style,
        explode=_explodes(style, encoding) and not is_json,
        allow_reserved=encoding.allow_reserved,
        json=is_json,
        media_type="",
        schema=schema,
        shape=shape_of(document, schema),
    )


@cache
def _status_order(status: str) -> tuple[bool, bool, str] | None:
    """Return the sort key of a response status, or None if it is not a valid status."""
    is_valid = re.fullmatch("(?i)[1-5](?:[0-9]{2}|xx)|default", status)
    return (not status[0].isdigit(), not status.isdigit(), status) if is_valid else None


def _payloads(document: "Document", contents: tuple[Content, ...]) -> tuple[Payload, ...]:
    payloads = [_payload(document, content) for content in contents]
    if len(payloads) > 1:
        payloads.sort(key=lambda one: (_MEDIA.index(one.medium), one.media_type != "application/json"))
    return tuple(payloads)


def _payload(document: "Document", content: Content) -> Payload:
    written, model = content.media_type, document.models[content.model] if content.model else None
    if written == "application/json":
        return Payload(written, written, "json", model)
    medium = _medium(document, _base_type(written), model)
    default = {"json": "application/json", "text": "text/plain"}.get(medium, "application/octet-stream")
    sent = default if "*" in written or not (written.isascii() and written.isprintable()) else written
    if medium in ("text", "binary"):
        return Payload(written, sent, medium, None)
    fields = tuple(_fields(document, content, model.schema)) if model and medium != "json" else ()
    return Payload(written, sent, medium, model, fields)


def _medium(document: "Document", media_type: str, model: Model | None) -> Medium:
    if _JSON.fullmatch(media_type):
        return "json"
    if media_type in ("application/x-www-form-urlencoded", "multipart/form-data"):
        return "multipart" if media_type.startswith("multipart") else "form"
    schema = document.resolve(model.schema) if model else Anything("")
    is_bytes = getattr(schema, "format", None) == "binary"
    if media_type in ("*/*", "application/*") and not (is_bytes or isinstance(schema, Anything)):
        # Frameworks write this where a handler names no media type. They then send a string as it is.
        return "text" if shape_of(document, schema, 0).kind == "string" else "json"
    return "text" if _TEXT.fullmatch(media_type) and not is_bytes else "binary"


def _fields(document: "Document", content: Content, schema: Schema) -> Iterator[Slot]:
    records = document.objects(schema)
    parts = {name: part for record in reversed(records) for name, part in document.properties(record).items()}
    for name, part in parts.items():
        required = all(name in document.required(record) for record in records)
        yield _field(name, part, shape_of(document, part), content.encodings.get(name, Encoding()), required)


def _field(name: str, schema: Schema, shape: Shape, encoding: Encoding, required: bool) -> Slot:
    """Describe one field of a form. A nested value without a style is sent as JSON."""
    is_styled = bool(encoding.style or encoding.explode is not None or encoding.allow_reserved)
    media_type = "" if is_styled else encoding.media_type.partition(",")[0].strip()
    inner = shape.items if shape.kind == "array" and shape.items else shape
    is_nested = all(one.kind in ("object", "array") for one in inner.options or [inner])
    is_json = inner.kind != "file" and not is_styled and (_is_json(media_type) if media_type else is_nested)
    style = encoding.style or "form"
    return Slot(
        at=schema.at,
        name=name,
        place="form",
        required=required,
        style=style,
        explode=shape.kind == "array" if is_json else _explodes(style, encoding),
        allow_reserved=encoding.allow_reserved,
        json=is_json,
        media_type="" if "*" in media_type else media_type,
        schema=schema,
        shape=shape,
    )


def _explodes(style: str, encoding: Encoding) -> bool:
    return style in ("form", "deepObject") if encoding.explode is None else encoding.explode


def _base_type(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _is_json(media_type: str) -> bool:
    return bool(_JSON.fullmatch(_base_type(media_type)))
