"""What goes where in an operation's request and responses. Every client and server is made from this."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Literal, TypeAlias
from urllib.parse import quote

from msgspec import Struct

from retinue.codegen.document.model.document import (
    PLACEHOLDER,
    Content,
    Document,
    Encoding,
    Model,
    Operation,
    Parameter,
    Response,
)
from retinue.codegen.document.model.schemas import Anything, Object, Schema
from retinue.codegen.document.model.shapes import Shape, shape_of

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
    """path, query, header, cookie or form."""
    required: bool
    style: str
    """simple, label, matrix, form, spaceDelimited, pipeDelimited or deepObject."""
    explode: bool
    allow_reserved: bool
    json: bool
    """It is written as JSON and has no style. With `explode`, each item of a list is, in its own field."""
    media_type: str
    """Of its part in a multipart body, where the document names one."""
    schema: Schema
    shape: Shape


class Payload(Struct, frozen=True):
    """A body in one media type."""

    media_type: str
    """As the document has it, so perhaps a range such as `image/*`."""
    content_type: str
    """What to send."""
    medium: Medium
    model: Model | None
    """None for `text`, which is a string, for `binary`, and where there is no schema."""
    fields: tuple[Slot, ...] = ()
    """Of a form or multipart body. A field that is not among them has style `form` and is exploded."""


class Reply(Struct, frozen=True):
    status: str
    """Such as `200`, `4XX` or `default`."""
    description: str
    success: bool
    """A 2XX status, or `default` where there is none."""
    payloads: tuple[Payload, ...]
    """The preferred one first. None where there is no body."""


class Wire(Struct, frozen=True):
    path: tuple[str | Slot, ...]
    """Text that is already escaped, and the parameters between it."""
    query: str
    """What the document's path has after a `?`, to send before the parameters."""
    parameters: tuple[Slot, ...]
    bodies: tuple[Payload, ...]
    """The preferred one first."""
    replies: tuple[Reply, ...]
    """In the order in which to match them: exact statuses, ranges, `default`."""
    hidden_by: str
    """The route of an earlier operation that a server could not tell from this one, or empty."""

    @property
    def template(self) -> str:
        """The path, with each parameter's name in braces."""
        return "".join([part if isinstance(part, str) else f"{{{part.name}}}" for part in self.path])

    @property
    def precedence(self) -> list[tuple[bool, int]]:
        """Servers try routes in this order: at each segment, the one with more literal text first."""
        text = "".join(part if isinstance(part, str) else "{" for part in self.path)
        return [("{" in segment, -len(segment.replace("{", ""))) for segment in text.split("/")]

    def at(self, place: str) -> list[Slot]:
        return [slot for slot in self.parameters if slot.place == place]


class Wires:
    """Works each out once, and also the parameters and responses that operations share."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._known: dict[Operation, Wire] = {}
        self._first = {_address(operation): operation for operation in reversed(document.operations)}
        self._slot = cache(partial(_slot, document))
        # A response is kept beside its reply, so that its id stays its own.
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
        responses = [response for response in operation.responses if _rank(response.status)]
        responses.sort(key=lambda response: _rank(response.status) or ())
        is_head, has_success = operation.method == "head", any(one.status[0] == "2" for one in responses)
        first = self._first[_address(operation)]
        return Wire(
            () if operation.graphql else tuple(path),
            query and "&".join(quote(pair, safe="%=+") for pair in query.split("&") if "{" not in pair),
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


def _address(operation: Operation) -> tuple[str, str, bool]:
    """All that a server's router sees of it."""
    template = operation.path.partition("#")[0].partition("?")[0]
    return operation.method, PLACEHOLDER.sub("{}", template), operation.webhook


@cache
def _escaped(text: str) -> str:
    return quote(text, safe="/%:@!$&'()*+,;=")


def _slot(document: Document, parameter: Parameter, schema: Schema) -> Slot:
    how = parameter.encoding
    style = how.style or ("form" if parameter.place in ("query", "cookie") else "simple")
    is_json = _is_json(how.media_type)
    return Slot(
        at=parameter.at,
        name=parameter.name,
        place=parameter.place,
        required=parameter.required,
        style=style,
        explode=_explodes(style, how) and not is_json,
        allow_reserved=how.allow_reserved,
        json=is_json,
        media_type="",
        schema=schema,
        shape=shape_of(document, schema),
    )


@cache
def _rank(status: str) -> tuple[bool, bool, str] | None:
    """None for what is no status."""
    is_valid = re.fullmatch("(?i)[1-5](?:[0-9]{2}|xx)|default", status)
    return (not status[0].isdigit(), not status.isdigit(), status) if is_valid else None


def _payloads(document: Document, contents: tuple[Content, ...]) -> tuple[Payload, ...]:
    payloads = [_payload(document, content) for content in contents]
    if len(payloads) > 1:
        payloads.sort(key=lambda one: (_MEDIA.index(one.medium), one.media_type != "application/json"))
    return tuple(payloads)


def _payload(document: Document, content: Content) -> Payload:
    written, model = content.media_type, document.models[content.model] if content.model else None
    if written == "application/json":
        return Payload(written, written, "json", model)
    medium = _medium(document, _essence(written), model)
    usual = {"json": "application/json", "text": "text/plain"}.get(medium, "application/octet-stream")
    sent = usual if "*" in written or not (written.isascii() and written.isprintable()) else written
    if medium in ("text", "binary"):
        return Payload(written, sent, medium, None)
    fields = tuple(_fields(document, content, model.schema)) if model and medium != "json" else ()
    return Payload(written, sent, medium, model, fields)


def _medium(document: Document, media_type: str, model: Model | None) -> Medium:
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


def _fields(document: Document, content: Content, schema: Schema) -> Iterator[Slot]:
    records = document.objects(schema)
    parts = {name: part for record in reversed(records) for name, part in document.properties(record).items()}
    for name, part in parts.items():
        required = all(name in document.required(record) for record in records)
        yield _field(name, part, shape_of(document, part), content.encodings.get(name, Encoding()), required)


def _field(name: str, schema: Schema, shape: Shape, how: Encoding, required: bool) -> Slot:
    """With no style, what is nested is sent as JSON."""
    is_styled = bool(how.style or how.explode is not None or how.allow_reserved)
    media_type = "" if is_styled else how.media_type.partition(",")[0].strip()
    inner = shape.items if shape.kind == "array" and shape.items else shape
    is_nested = all(one.kind in ("object", "array") for one in inner.options or [inner])
    is_json = inner.kind != "file" and not is_styled and (_is_json(media_type) if media_type else is_nested)
    style = how.style or "form"
    return Slot(
        at=schema.at,
        name=name,
        place="form",
        required=required,
        style=style,
        explode=shape.kind == "array" if is_json else _explodes(style, how),
        allow_reserved=how.allow_reserved,
        json=is_json,
        media_type="" if "*" in media_type else media_type,
        schema=schema,
        shape=shape,
    )


def _explodes(style: str, how: Encoding) -> bool:
    return style in ("form", "deepObject") if how.explode is None else how.explode


def _essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _is_json(media_type: str) -> bool:
    return bool(_JSON.fullmatch(_essence(media_type)))
