"""The types of an operation's input and of its errors."""

from retinue.codegen.authoring import Document, NotSupported, Operation, Payload, Projection, Snippet, Wire
from retinue.codegen.generators.fetch.runtime import INFO, WHOLE_API, FetchRuntime, safe_name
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


def has_input(document: Document, operation: Operation) -> bool:
    """Whether the function's first argument can hold anything."""
    wire = document.wire(operation)
    return bool(wire.parameters or bodies_of(wire, operation))


def needs_input(document: Document, operation: Operation) -> bool:
    """Whether the function's first argument is required."""
    wire = document.wire(operation)
    return bool(wire.bodies and operation.body_required) or any(slot.required for slot in wire.parameters)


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
        if operation.method in ("subscription", "trace", "track", "connect"):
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
        required = {slot.place for slot in wire.parameters if slot.required}
        members = [
            f"{GROUPS[place]}{'' if place in required else '?'}: {type_of(self, self.document.models[model])}"
            for place, model in subject.parameter_models.items()
            if place in places
        ]
        if len(bodies) > 1:
            choices = [record([*members, *self._body(payload, bodies)], ";") for payload in bodies]
            return f"export type {name} ={union(choices)};"
        if bodies:
            members += self._body(bodies[0], bodies)
        return f"export interface {name} {block([f'{member};' for member in members])}"

    def _body(self, payload: Payload, bodies: tuple[Payload, ...]) -> list[Snippet]:
        if payload.medium == "binary":
            self.register("fetch/wire.ts", "type * as wire")
        content = body_type(self, payload, binary="wire.Bytes")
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
        replies = self.wire().replies
        start = f"export type {self.identifier(subject)} = client."
        self.register("fetch/client.ts", "type * as client")
        if subject.graphql:
            field = body_type(self, replies[0].payloads[0])
            return f"{start}GraphQLFailure<{{ {key(subject.path)}?: {field} | null }}>;"
        bodies = []
        for reply in replies:
            if not reply.success:
                types = dict.fromkeys([body_type(self, payload) for payload in reply.payloads])
                bodies.append(f"{status_key(reply)}: {' | '.join(types) or 'unknown'}")
        return f"{start}Failure<{record(bodies, ';')}>;" if bodies else f"{start}ApiError;"
