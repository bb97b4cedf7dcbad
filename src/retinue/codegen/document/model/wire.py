"""How an operation's request and responses are sent. Every client and server is generated from this."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Literal, TypeAlias
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.model.items import (
    Content,
    Encoding,
    Framing,
    Header,
    Model,
    Operation,
    Parameter,
    Response,
)
from retinue.codegen.document.model.media import ANY, JSON, TEXT, base_type, can_be_sent
from retinue.codegen.document.model.members import members_by_tag
from retinue.codegen.document.model.parts import PartMediaTypes, parts_of
from retinue.codegen.document.model.paths import (
    ANY_SEGMENTS,
    PLACEHOLDER,
    RouteSelector,
    pattern_of,
    read_placeholder,
    selectors_of,
    template_of,
)
from retinue.codegen.document.model.schemas import Anything, Array, Nothing, Object, Schema
from retinue.codegen.document.model.shapes import Shape, shape_of, union_of
from retinue.codegen.document.patterns import Pattern

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document

Medium: TypeAlias = Literal["json", "form", "multipart", "text", "binary"]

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
    """The style: simple, label, matrix, form, spaceDelimited, pipeDelimited, deepObject or cookie.

    A parameter that is the whole query string, as JSON or as text, has the style `querystring`.
    """
    explode: bool
    allow_reserved: bool
    json: bool
    """Whether the value is sent as JSON, with no style. With `explode`, each list item gets its own field."""
    media_type: str
    """The media type of the value's part in a multipart body, if the document names one."""
    schema: Schema
    shape: Shape
    segments: str = ""
    """For a path parameter that keeps its slashes, its segments. `*` is one, and `**` several."""
    fields: "tuple[Slot, ...]" = ()
    """For a query string that is a form with encodings of its own, the fields of that form."""

    @property
    def pattern(self) -> str:
        """`segments` as a regular expression for the escaped value."""
        return pattern_of(self.segments)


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
    framing: Framing | None = None
    """How the items are set apart, if the body is a sequence. It is then `json`, and its model an array."""
    item: Schema | None = None
    """The schema of a sequence's items, which lies inside `model`."""
    others: Shape | None = None
    """The shape of a form's other fields, if the document describes them."""
    tag: str = ""
    """For a form that is a union, the field whose value selects the member."""
    cases: "tuple[tuple[tuple[str, ...], Payload], ...]" = ()
    """Values of `tag`, with the payload whose `fields` and `others` then apply instead."""
    parts: tuple[PartMediaTypes, ...] = ()
    """For the framing `parts`, how each of the first parts is sent, and last how all further ones are."""
    file_names: tuple[Pattern, ...] = ()
    """The patterns for the names of those other fields that are files, if not all of them are."""


class Reply(Struct, frozen=True):
    """One of an operation's responses."""

    status: str
    """The status, such as `200`, `4XX` or `default`."""
    description: str
    success: bool
    """Whether the status is 2XX, or is `default` in an operation that has no 2XX."""
    payloads: tuple[Payload, ...]
    """The possible bodies, the preferred one first. It is empty if there is no body."""
    headers: tuple[Header, ...] = ()

    @property
    def streamable(self) -> tuple[Payload, ...]:
        """The bodies that a server may send piece by piece: a success's bytes, and its sequences of text."""
        payloads = self.payloads if self.success else ()
        return tuple(one for one in payloads if one.medium == "binary" or (one.framing and not one.parts))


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
    selectors: tuple[RouteSelector, ...] = ()
    """What a request must have besides the method and the path, such as the fixed query."""

    @property
    def template(self) -> str:
        """The path, with each parameter's name in braces."""
        return "".join([part if isinstance(part, str) else f"{{{part.name}}}" for part in self.path])

    @property
    def precedence(self) -> tuple[list[tuple[int, int]], int]:
        """The key by which servers order routes.

        At each segment, the one with more literal text is first, and `**` is last. Among equal paths, the
        one with more selectors is first.
        """
        text = "".join(
            part if isinstance(part, str) else (part.segments or "*").replace("*", "{") for part in self.path
        )
        steps = [(step.count("{{") + ("{" in step), -len(step.replace("{", ""))) for step in text.split("/")]
        if any(ANY_SEGMENTS in slot.segments for slot in self.parameters):
            steps.append((3, 0))  # it would also match a path that goes on
        return steps, -sum(1 + (selector.value is not None) for selector in self.selectors)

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
        pieces = _pieces(operation)
        spans = dict(piece for piece in pieces if not isinstance(piece, str))
        slots = [
            _spanning(slot, spans[slot.name]) if slot.place == "path" else slot
            for slot in slots
            if slot.place != "path" or slot.name in spans
        ]
        in_path = {slot.name: slot for slot in slots if slot.place == "path"}
        path = [
            _escaped(piece) if isinstance(piece, str) else in_path.get(piece[0]) or _escaped(piece[0])
            for piece in pieces
        ]
        query = operation.path.partition("#")[0].partition("?")[2]
        responses = [response for response in operation.responses if _status_order(response.status)]
        responses.sort(key=lambda response: _status_order(response.status) or ())
        is_head = operation.method == "head"
        has_success = any(one.status[0] == "2" for one in responses)
        first = self._first[_route_key(operation)]
        return Wire(
            () if operation.graphql else tuple(path),
            _escaped_query(query) if query else "",
            tuple(slots),
            _payloads(self._document, operation.body),
            tuple([self._reply(response, is_head, has_success) for response in responses]),
            "" if first.at == operation.at else first.route,
            selectors_of(operation),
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
            reply = Reply(status, response.description, success, payloads, response.headers)
            self._replies[key] = response, reply
        return self._replies[key][1]


def _pieces(operation: Operation) -> list[str | tuple[str, str]]:
    """Split a path into its texts and, for each placeholder, the parameter's name and its segments."""
    template = template_of(operation.path)
    declared = {one.name: one.encoding.segments for one in operation.parameters if one.place == "path"}
    pieces: list[str | tuple[str, str]] = []
    for index, text in enumerate(PLACEHOLDER.split(template if template.startswith("/") else f"/{template}")):
        if index % 2:
            name, segments = read_placeholder(text, declared)
            pieces.append((name, segments or declared.get(name, "")))
        elif text:
            pieces.append(text)
    return pieces


def _spanning(slot: Slot, segments: str) -> Slot:
    return replace(slot, segments=segments) if segments and slot.style == "simple" and not slot.json else slot


def _route_key(operation: Operation) -> tuple[object, ...]:
    """Return the parts of an operation that a server's router can see."""
    path = "".join(one if isinstance(one, str) else one[1] or "*" for one in _pieces(operation))
    return operation.method, path, operation.webhook, frozenset(selectors_of(operation))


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
    fields = _fields(document, dict(encoding.fields), schema) if encoding.fields else ()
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
        fields=tuple(fields),
    )


@cache
def _status_order(status: str) -> tuple[bool, bool, str] | None:
    """Return the sort key of a response status, or None if it is not a valid status."""
    is_valid = re.fullmatch("(?i)[1-5](?:[0-9]{2}|xx)|default", status)
    return (not status[0].isdigit(), not status.isdigit(), status) if is_valid else None


def _payloads(document: "Document", contents: tuple[Content, ...]) -> tuple[Payload, ...]:
    payloads = [_payload(document, content) for content in contents]
    if len(payloads) > 1:
        payloads.sort(key=_preference)
    return tuple(payloads)


def _preference(payload: Payload) -> tuple[int, bool, bool, bool]:
    """Return a sort key. JSON that goes by another name, or that is a sequence, comes after the others."""
    is_mislabelled = payload.medium == "json" and base_type(payload.media_type) == "text/plain"
    rank = _MEDIA.index("text" if is_mislabelled or payload.framing else payload.medium)
    return rank, payload.media_type != "application/json", is_mislabelled, "*+" in payload.media_type


def _payload(document: "Document", content: Content) -> Payload:
    written, model = content.media_type, document.models[content.model] if content.model else None
    if written == "application/json":
        return Payload(written, written, "json", model)
    if content.framing and model and isinstance(array := document.resolve(model.schema), Array):
        return _sequence(document, written, content.framing, model, array)
    medium = _medium(document, base_type(written), model)
    default = {"json": "application/json", "text": "text/plain"}.get(medium, "application/octet-stream")
    sent = written if can_be_sent(written) else default
    if medium in ("text", "binary"):
        return Payload(written, sent, medium, None)
    payload = Payload(written, sent, medium, model)
    if not model or medium == "json":
        return payload

    def form(schema: Schema) -> Payload:
        fields = tuple(_fields(document, content.encodings, schema))
        others, file_names = _other_fields(document, schema)
        return replace(payload, fields=fields, others=others, file_names=file_names)

    tag, members, usual = members_by_tag(document, model.schema)
    cases = tuple((tuple(values), form(member)) for member, values in members.items())
    return replace(form(usual), tag=tag, cases=cases)


def _sequence(document: "Document", written: str, framing: Framing, model: Model, array: Array) -> Payload:
    parts = parts_of(document, array, framing.content_types) if framing.kind == "parts" else ()
    sent = written if can_be_sent(written) else "multipart/mixed" if parts else "application/json"
    return Payload(written, sent, "json", model, (), framing, array.items, parts=parts)


def _other_fields(document: "Document", schema: Schema) -> tuple[Shape | None, tuple[Pattern, ...]]:
    """Return a form's `others` and `file_names`."""
    records = document.objects(schema)
    described = (record.additional for record in records)
    shapes = (shape_of(document, one) for one in described if one and not isinstance(one, Nothing))
    others = next((shape for shape in shapes if shape.kind != "any"), None)
    patterned = ((name, shape_of(document, one)) for record in records for name, one in record.patterns)
    files = [(name, shape) for name, shape in patterned if shape.takes_files]
    if not files:
        return others, ()
    names = () if others and others.takes_files else tuple(name for name, _ in files)
    return union_of([*(shape for _, shape in files), *([others] if others else [])]), names


def _medium(document: "Document", media_type: str, model: Model | None) -> Medium:
    if JSON.fullmatch(media_type):
        return "json"
    if media_type in ("application/x-www-form-urlencoded", "multipart/form-data"):
        return "multipart" if media_type.startswith("multipart") else "form"
    schema = document.resolve(model.schema) if model else Anything("")
    is_bytes = getattr(schema, "format", None) == "binary"
    if media_type in ANY and not (is_bytes or isinstance(schema, Anything)):
        # Frameworks write this where a handler names no media type. They then send a string as it is.
        return "text" if shape_of(document, schema, 0).kind == "string" else "json"
    if media_type == "text/plain" and shape_of(document, schema, 0).kind in ("object", "array"):
        return "json"  # ASP.NET lists this for every result, and no text is an object
    return "text" if TEXT.fullmatch(media_type) and not is_bytes else "binary"


def _fields(document: "Document", encodings: dict[str, Encoding], schema: Schema) -> Iterator[Slot]:
    records = document.objects(schema)
    parts = {name: part for record in reversed(records) for name, part in document.properties(record).items()}
    for name, part in parts.items():
        required = all(name in document.required(record) for record in records)
        yield _field(name, part, shape_of(document, part), encodings.get(name, Encoding()), required)


def _field(name: str, schema: Schema, shape: Shape, encoding: Encoding, required: bool) -> Slot:
    """Describe one field of a form. A nested value without a style is sent as JSON."""
    is_styled = bool(encoding.style or encoding.explode is not None or encoding.allow_reserved)
    media_type = "" if is_styled else encoding.media_type.partition(",")[0].strip()
    inner = shape.items if shape.kind == "array" and shape.items else shape
    is_nested = all(one.kind in ("object", "array") for one in inner.options or [inner])
    is_json = inner.kind != "file" and not is_styled and (_is_json(media_type) if media_type else is_nested)
    # JSON would quote the other members of such a union, and `form` would lose the object's name.
    kinds = {one.kind for one in shape.options}
    is_mixed = "object" in kinds and kinds.isdisjoint(("array", "file")) and not (is_styled or is_json)
    style = encoding.style or ("deepObject" if is_mixed else "form")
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
    return style in ("form", "deepObject", "cookie") if encoding.explode is None else encoding.explode


def _is_json(media_type: str) -> bool:
    return bool(JSON.fullmatch(base_type(media_type)))
