"""What an operation's function takes, gives and rejects with."""

import re
from functools import lru_cache

from msgspec.structs import replace

from retinue.codegen.authoring import (
    Document,
    NotSupported,
    Operation,
    Payload,
    Projection,
    Reply,
    Schema,
    Slot,
    Snippet,
    StreamSwitch,
    String,
    Wire,
    find_input,
    quoted,
    shape_of,
)
from retinue.codegen.generators.fetch.api import INFO, WHOLE_API, FetchRuntime
from retinue.codegen.generators.fetch.publishing import safe_name, use
from retinue.codegen.generators.typescript_wire import (
    GROUPS,
    block,
    bodies_of,
    body_type,
    media_type,
    record,
    status_key,
    type_of,
    union,
)
from retinue.codegen.lang.typescript import LANGUAGE, file_stem, key

_BYTES = Payload("*/*", "application/octet-stream", "binary", None)
_HEADER_NAME = re.compile(r"(?!(?:constructor|__proto__|toString|valueOf)$)[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SCALARS = ("string", "integer", "number", "boolean")


def has_input(document: Document, operation: Operation) -> bool:
    """Whether the function's first argument can hold anything."""
    wire = document.wire(operation)
    return bool(wire.parameters or bodies_of(wire, operation))


def needs_input(document: Document, operation: Operation) -> bool:
    """Whether the function's first argument is required."""
    wire = document.wire(operation)
    return bool(wire.bodies and operation.body_required) or bool(_needed(document, operation))


def _needed(document: Document, operation: Operation) -> list[Slot]:
    """Return the parameters that the caller must give. The client makes up an idempotency key."""
    made_up = "header", document.call(operation).idempotency_header
    slots = document.wire(operation).parameters
    return [slot for slot in slots if slot.required and (slot.place, slot.name) != made_up]


def is_stream(payload: Payload) -> bool:
    """Whether a successful response's items are handed over one by one."""
    return bool(payload.framing and not payload.parts)


@lru_cache(maxsize=1)
def replies_of(document: Document, operation: Operation) -> list[Reply]:
    """Return the responses as the caller gets them, without the stream that an input switches to."""
    call, replies = document.call(operation), document.wire(operation).replies
    if call.only_redirects:
        return [Reply("2XX", "", True, (_BYTES,)), *(replace(reply, success=False) for reply in replies)]
    switched = call.switch and call.switch.payload
    return [
        replace(reply, payloads=payloads)
        for reply in replies
        if (payloads := tuple(_as_read(document, one) for one in reply.payloads if one is not switched))
        or not reply.payloads
    ]


def _as_read(document: Document, payload: Payload) -> Payload:
    """Return a payload as bytes if its schema says so, although its media type is JSON."""
    schema = document.resolve(payload.model.schema) if payload.model else None
    is_binary = isinstance(schema, String) and schema.format == "binary"
    return replace(payload, medium="binary", model=None) if is_binary else payload


def switch_schema(document: Document, operation: Operation, switch: StreamSwitch) -> Schema:
    """Return the schema of the input that switches to a stream."""
    return find_input(document, operation, ".".join(switch.parameter[1:]), "stream_param")[1]


def streams_by_default(document: Document, operation: Operation, switch: StreamSwitch) -> bool:
    """Whether the input that switches to a stream does so when it is absent."""
    parts = document.unfolded(switch_schema(document, operation, switch))
    return any(one.notes and one.notes.default == switch.value for one in parts)


def header_kinds(document: Document, operation: Operation) -> dict[str, str | list[str]]:
    """Return the kind of each header that a success declares, as `headers.ts` takes it."""
    kinds: dict[str, str | list[str]] = {}
    for reply in document.wire(operation).replies:
        for header in reply.headers if reply.success else ():
            if not _HEADER_NAME.fullmatch(header.name):
                continue
            shape = shape_of(document, header.schema)
            scalar = shape.items if shape.kind == "array" and shape.items else shape
            kind = scalar.kind if scalar.kind in _SCALARS else "string"
            kinds.setdefault(header.name, kind if scalar is shape else [kind])
    return kinds


class FetchProjection(Projection[Operation]):
    """The base class of an operation's definitions, which go into the file of its tag."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"fetch/operations/{file_stem(subject.tag)}.ts"

    def wire(self) -> Wire:
        """Return the operation's wire format. Raises `NotSupported` if `fetch` cannot send it."""
        operation = self.subject
        if operation.webhook:
            raise NotSupported("A webhook is called by the API, and not by its client.")
        if operation.method in ("trace", "track", "connect"):
            raise NotSupported(f"`fetch` cannot send a {operation.method}.")
        wire = self.document.wire(operation)
        if wire.bodies and operation.body_required and not bodies_of(wire, operation):
            raise NotSupported(f"`fetch` cannot send a body with {operation.method.upper()}.")
        self.require(FetchRuntime, WHOLE_API)
        return wire


class FetchInput(FetchProjection):
    """The type of the function's first argument."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}Args"

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Operation) -> Snippet:
        wire, name = self.wire(), self.identifier(subject)
        bodies = bodies_of(wire, subject)
        if not (wire.parameters or bodies):
            return f"export type {name} = Record<string, never>;"
        if subject.graphql:
            return f"export type {name} = {body_type(self, bodies[0])};"
        places = {slot.place for slot in wire.parameters}
        required = {slot.place for slot in _needed(self.document, subject)}
        members = [
            f"{GROUPS[place]}{'' if place in required else '?'}: {self._group(place)}"
            for place in subject.parameter_models
            if place in places
        ]
        if len(bodies) > 1:
            choices = [record([*members, *self._body(payload, bodies)], ";") for payload in bodies]
            return f"export type {name} ={union(choices)};"
        if bodies:
            members += self._body(bodies[0], bodies)
        return f"export interface {name} {block([f'{member};' for member in members])}"

    def _group(self, place: str) -> Snippet:
        group = type_of(self, self.document.models[self.subject.parameter_models[place]])
        name = self.document.call(self.subject).idempotency_header
        if place == "header" and any(slot.required and slot.name == name for slot in self.wire().at(place)):
            return f"Omit<{group}, {quoted(name)}> & Partial<Pick<{group}, {quoted(name)}>>"
        return group

    def _body(self, payload: Payload, bodies: tuple[Payload, ...]) -> list[Snippet]:
        if payload.medium == "binary":
            self.register("fetch/client.ts", "type * as client")
        content = body_type(self, payload, binary="client.Upload")
        body = f"body{'' if self.subject.body_required else '?'}: {content}"
        if len(bodies) == 1 and "*" not in payload.media_type:
            return [body]
        return [f"contentType{'?' if payload is bodies[0] else ''}: {media_type(payload)}", body]


class FetchError(FetchProjection):
    """The type of the errors that the function rejects with."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return safe_name(f"{subject.name.pascal}Error")

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Operation) -> Snippet:
        self.wire()
        replies, start = replies_of(self.document, subject), f"export type {self.identifier(subject)} = "
        if subject.graphql:
            result, graphql = body_type(self, replies[0].payloads[0]), use(self, "graphql")
            if subject.path:
                return f"{start}{graphql}.GraphQLFailure<{{ {key(subject.path)}?: {result} | null }}>;"
            return f"{start}{graphql}.GraphQLFailure<{result}>;"
        self.register("fetch/client.ts", "type * as client")
        bodies = []
        for reply in replies:
            if not reply.success:
                types = dict.fromkeys([body_type(self, payload) for payload in reply.payloads])
                bodies.append(f"{status_key(reply)}: {' | '.join(types) or 'unknown'}")
        return f"{start}client.Failure<{record(bodies, ';')}>;" if bodies else f"{start}client.ApiError;"
