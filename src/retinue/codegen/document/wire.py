"""What goes where in an operation's request and responses. Every client and server is made from this."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias
from urllib.parse import quote

from msgspec import Struct

from retinue.codegen.document.model import (
    PLACEHOLDER,
    Content,
    Document,
    Encoding,
    Model,
    Operation,
    Parameter,
    Response,
)
from retinue.codegen.document.schemas import Anything, Object, Schema
from retinue.codegen.document.shapes import Shape, shape_of

Medium: TypeAlias = Literal["json", "form", "multipart", "text", "binary"]

_JSON = re.compile(r"[^/]+/(?:.*[+.-])?json")
_TEXT = re.compile(r"text/.*|.*[/+](?:xml|ya?ml|x-yaml|javascript|graphql|sql|x-ndjson|jsonl)")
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


def wire_of(document: Document, operation: Operation, first: Operation) -> Wire:
    """`first` is the earliest operation with the same address."""
    slots = [_slot(document, operation, parameter) for parameter in operation.parameters]
    in_path = {slot.name: slot for slot in slots if slot.place == "path"}
    template, _, query = operation.path.partition("#")[0].partition("?")
    pieces = enumerate(PLACEHOLDER.split(template if template.startswith("/") else f"/{template}"))
    path = [
        in_path[text] if index % 2 and text in in_path else quote(text, safe="/%:@!$&'()*+,;=")
        for index, text in pieces
        if text
    ]
    responses = sorted(filter(_has_status, operation.responses), key=_precedence)
    has_success = any(response.status.startswith("2") for response in responses)
    return Wire(
        () if operation.graphql else tuple(path),
        "&".join(quote(pair, safe="%=+") for pair in query.split("&") if "{" not in pair),
        tuple(slot for slot in slots if slot.place != "path" or f"{{{slot.name}}}" in template),
        _payloads(document, operation.body),
        tuple(_reply(document, operation, response, has_success) for response in responses),
        "" if first.at == operation.at else first.route,
    )


def address_of(operation: Operation) -> tuple[str, str, bool]:
    """All that a server's router sees of it."""
    return operation.method, PLACEHOLDER.sub("{}", re.split("[?#]", operation.path)[0]), operation.webhook


def _slot(document: Document, operation: Operation, parameter: Parameter) -> Slot:
    group = document.models[operation.parameter_models[parameter.place]].schema
    assert isinstance(group, Object)
    schema, how = group.properties[parameter.name], parameter.encoding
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


def _reply(document: Document, operation: Operation, response: Response, has_success: bool) -> Reply:
    status = response.status.lower() if response.status.lower() == "default" else response.status.upper()
    is_empty = operation.method == "head" or status in _WITHOUT_BODY
    success = status.startswith("2") or (status == "default" and not has_success)
    payloads = () if is_empty else _payloads(document, response.contents)
    return Reply(status, response.description, success, payloads)


def _has_status(response: Response) -> bool:
    return bool(re.fullmatch("(?i)[1-5](?:[0-9]{2}|xx)|default", response.status))


def _precedence(response: Response) -> tuple[bool, bool, str]:
    return not response.status[0].isdigit(), not response.status.isdigit(), response.status


def _payloads(document: Document, contents: tuple[Content, ...]) -> tuple[Payload, ...]:
    payloads = [_payload(document, content) for content in contents]
    order = ("json", "multipart", "form", "text", "binary")
    return tuple(
        sorted(payloads, key=lambda one: (order.index(one.medium), one.media_type != "application/json"))
    )


def _payload(document: Document, content: Content) -> Payload:
    written, model = content.media_type, document.models[content.model] if content.model else None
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
