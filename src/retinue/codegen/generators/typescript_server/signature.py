"""The types of a handler's request and of its replies."""

from retinue.codegen.authoring import (
    Document,
    NotSupported,
    Operation,
    Payload,
    Projection,
    Reply,
    Snippet,
    StreamSwitch,
    Wire,
    quoted,
)
from retinue.codegen.generators.typescript_wire import (
    GROUPS,
    block,
    bodies_of,
    body_type,
    media_type,
    publish_runtime,
    record,
    type_of,
    union,
)
from retinue.codegen.lang.typescript import LANGUAGE, file_stem


def stream_switch(document: Document, operation: Operation) -> StreamSwitch | None:
    """Return the input that tells whether a source yields items or bytes, if it may yield either."""
    has_choice = any(len(reply.streamable) > 1 for reply in document.wire(operation).replies)
    return document.call(operation).switch if has_choice else None


class ServerProjection(Projection[Operation]):
    """The base class of an operation's definitions, which go into the file of its tag."""

    language = LANGUAGE

    @classmethod
    def export_path(cls, subject: Operation) -> str:
        return f"{cls.generator.name}/operations/{file_stem(subject.tag)}.ts"

    def streaming(self) -> Snippet:
        """Publish and import `streaming.ts`, and return its name."""
        publish_runtime(self, self.generator.name, "streaming.ts")
        # No operation's name has a `$`.
        self.register(f"{self.generator.name}/streaming.ts", "* as $streaming")
        return "$streaming"

    def wire(self) -> Wire:
        """Return the operation's wire format. Raises `NotSupported` if no route can serve it."""
        operation = self.subject
        if operation.graphql:
            raise NotSupported("A GraphQL operation has no route of its own.")
        if operation.webhook:
            raise NotSupported("A webhook is called by the API, and not served by it.")
        if operation.method in ("trace", "track", "connect"):
            raise NotSupported(f"A `Request` cannot have the method {operation.method.upper()}.")
        wire = self.document.wire(operation)
        if wire.bodies and operation.body_required and not bodies_of(wire, operation):
            raise NotSupported(f"A `Request` has no body with {operation.method.upper()}.")
        if wire.hidden_by:
            raise NotSupported(f"A server cannot tell it from {wire.hidden_by}.")
        return wire


class ServerRequest(ServerProjection):
    """The type of the validated request that a handler receives."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}Request"

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Operation) -> Snippet:
        wire = self.wire()
        name = f"{self.identifier(subject)}<Caller = unknown>"
        members = [
            f"{GROUPS[place]}: {type_of(self, self.document.models[model])}"
            for place, model in subject.parameter_models.items()
            if wire.at(place)
        ]
        caller = f"caller{'' if subject.security and all(subject.security) else '?'}: Caller"
        bodies = bodies_of(wire, subject)
        if len(bodies) > 1:
            choices = [
                [f"contentType: {quoted(payload.media_type)}", f"body: {body_type(self, payload)}"]
                for payload in bodies
            ]
            if not subject.body_required:
                choices.append(["contentType?: undefined", "body?: undefined"])
            records = [record([*members, *choice, caller], ";") for choice in choices]
            return f"export type {name} ={union(records)};"
        members += [
            f"body{'' if subject.body_required else '?'}: {body_type(self, payload)}" for payload in bodies
        ]
        return f"export interface {name} {block([f'{member};' for member in [*members, caller]])}"


class ServerReply(ServerProjection):
    """The union of the replies that a handler may return."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}Reply"

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Operation) -> Snippet:
        replies = self.wire().replies
        self.register(f"{self.generator.name}/server.ts", "type * as server")
        choices = []
        for index, reply in enumerate(replies):
            status = f"status: {_statuses(reply, replies[:index])}"
            bodies = [self._body(payload, reply) for payload in reply.payloads] or [["body?: undefined"]]
            bodies += [self._source(payload, reply) for payload in reply.streamable]
            choices += [record([status, *body], ";") for body in bodies]
        if not any(reply.success for reply in replies):  # a document may describe only errors
            choices.insert(0, "{ status: server.Status<2>; body?: unknown }")
        return f"export type {self.identifier(subject)} ={union(choices)};"

    def _body(self, payload: Payload, reply: Reply) -> list[Snippet]:
        body = f"body: {body_type(self, payload, binary='server.Bytes')}"
        if len(reply.payloads) == 1 and "*" not in payload.media_type:
            return [body]
        whole = next((one for one in reply.payloads if not one.framing), None)
        is_implied = payload is reply.payloads[0] or (payload is whole and not payload.model)
        return [f"contentType{'?' if is_implied else ''}: {media_type(payload)}", body]

    def _source(self, payload: Payload, reply: Reply) -> list[Snippet]:
        """Return the members of a reply whose body is sent piece by piece."""
        item = f"{body_type(self, payload)}[number]" if payload.framing else "Uint8Array"
        body = f"body: {self.streaming()}.Source<{item}>"
        if len(reply.payloads) == 1 and "*" not in payload.media_type:
            return [body]
        switch = stream_switch(self.document, self.subject)
        usual = next((one for one in reply.streamable if not (switch and one.framing)), reply.streamable[0])
        is_implied = payload is usual or (switch and payload is switch.payload)
        return [f"contentType{'?' if is_implied else ''}: {media_type(payload)}", body]


def _statuses(reply: Reply, earlier: tuple[Reply, ...]) -> Snippet:
    """Return the type of the statuses that `reply` covers and no earlier reply does."""
    if reply.status.isdigit():
        return reply.status
    is_default = reply.status == "default"
    covered = "server.Status" if is_default else f"server.Status<{reply.status[0]}>"
    taken = [_statuses(other, ()) for other in earlier if is_default or other.status[0] == reply.status[0]]
    return f"Exclude<{covered}, {' | '.join(taken)}>" if taken else covered
