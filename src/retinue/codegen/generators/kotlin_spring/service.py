"""The interface that the user implements, and the types of its methods."""

from retinue.codegen.authoring import (
    LINE_CHARACTERS,
    Member,
    Model,
    Notes,
    Operation,
    Payload,
    Reply,
    Snippet,
    Tag,
)
from retinue.codegen.generators.kotlin_spring.projection import (
    STATUS_NAMES,
    ServerProjection,
    framing_of,
    media_words,
    server_name,
    server_path,
)
from retinue.codegen.lang.kotlin import INDENT, block, call, escaped, kdoc, literal

_ARGUMENTS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}


class Service(ServerProjection[Tag]):
    """The service interface of a tag."""

    @staticmethod
    def identifier(subject: Tag) -> str:
        return server_name(subject.name, "Service")

    @staticmethod
    def export_path(subject: Tag) -> str:
        return server_path(subject.name, "Service")

    def definition(self, subject: Tag) -> Snippet:
        self.publish_runtime()
        methods = [self.embed(ServiceMethod, operation) for operation in subject.operations]
        doc = "/** Implement this as a Spring bean, outside the generated folder. */\n"
        return doc + block(f"interface {self.identifier(subject)}", methods, "\n\n")


class OperationMember(ServerProjection[Operation], Member):
    """The base class of an operation's methods in the service and in the controller."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return escaped(subject.member.camel)

    def parameter_groups(self) -> list[tuple[str, str, Model]]:
        """Return the place, the argument's name and the model for each place that has parameters."""
        operation, models = self.subject, self.document.models
        places = [place for place in _ARGUMENTS if self.document.wire(operation).at(place)]
        return [(place, _ARGUMENTS[place], models[operation.parameter_models[place]]) for place in places]

    def has_several_body_types(self) -> bool:
        """Whether the type of the request's body depends on its media type."""
        bodies = self.document.wire(self.subject).bodies
        return len({"binary" if payload.parts else payload.model or payload.medium for payload in bodies}) > 1


class ServiceMethod(OperationMember):
    """An operation's method in a service interface."""

    def definition(self, subject: Operation) -> Snippet:
        parameters = [f"{name}: {self.model(model)}" for _, name, model in self.parameter_groups()]
        if bodies := self.document.wire(subject).bodies:
            if self.has_several_body_types():
                code = self.insert(RequestContent, subject)
            else:
                code = self.type_of(bodies[0])
            parameters.append(f"body: {code if subject.body_required else code.rstrip('?') + '?'}")
        paragraphs = [
            subject.summary,
            subject.description,
            f"`{subject.route}`",
            "Deprecated." if subject.deprecated else "",
        ]
        doc = kdoc(Notes("\n\n".join(dict.fromkeys(filter(None, paragraphs)))))
        signature = call(f"fun {self.identifier(subject)}", [*parameters, "call: Call"])
        return f"{doc}{signature}: {self.insert(Replies, subject)}"


class RequestContent(ServerProjection[Operation]):
    """A sealed interface for a request body whose type depends on its media type."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return server_name(subject.name, "Content")

    @staticmethod
    def export_path(subject: Operation) -> str:
        return server_path(subject.tag, "Replies")

    def definition(self, subject: Operation) -> Snippet:
        name, bodies = self.identifier(subject), self.document.wire(subject).bodies
        classes = [
            f"{kdoc(Notes(f'`{body.media_type}`'))}class As{word}(val value: {self.type_of(body)}) : {name}"
            for word, body in zip(media_words(bodies), bodies, strict=True)
        ]
        return block(f"sealed interface {name}", classes, "\n\n")


class Replies(ServerProjection[Operation]):
    """A sealed class for an operation's replies, with a subclass for each status and media type."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return server_name(subject.name, "Reply")

    @staticmethod
    def export_path(subject: Operation) -> str:
        return server_path(subject.tag, "Replies")

    def definition(self, subject: Operation) -> Snippet:
        self.publish_runtime()
        classes = []
        replies = self.document.wire(subject).replies
        if not any(reply.success for reply in replies):
            replies = (Reply("2XX", "The document lists no success.", True, ()), *replies)
        for reply in replies:
            name = STATUS_NAMES.get(reply.status, f"Status{reply.status}")
            names = [name, *(f"{name}As{word}" for word in media_words(reply.payloads)[1:])]
            payloads: tuple[Payload | None, ...] = reply.payloads or (None,)
            classes += [self._class(*pair, reply) for pair in zip(names, payloads, strict=True)]
            streams = reply.streamable
            classes += [
                self._class(f"Streaming{own if len(streams) > 1 else name}", payload, reply, streams=True)
                for own, payload in zip(names, payloads, strict=True)
                if payload in streams
            ]
        return block(
            f"sealed class {self.identifier(subject)}(answer: Answer) : Reply(answer)", classes, "\n\n"
        )

    def _class(self, name: str, payload: Payload | None, reply: Reply, *, streams: bool = False) -> Snippet:
        is_exact = reply.status.isdigit()
        parameters = [] if is_exact else ["status: Int"]
        arguments = [reply.status if is_exact else "status"]
        if payload:
            body_type, content = self._stream(payload) if streams else self._whole(payload)
            parameters.append(f"val body: {body_type}")
            code = literal(payload.content_type)
            # Only the service knows the boundary of a multipart body, or which type of a range it sends.
            if "*" in payload.media_type or payload.medium == "multipart" or payload.parts:
                parameters.append(f"contentType: String = {code}")
                code = "contentType"
            arguments += [code, content]
        if reply.status.endswith("XX"):
            arguments.append(f"statuses = {reply.status[0]}00..{reply.status[0]}99")
        opening = call(f"class {name}", parameters) if parameters else f"object {name}"
        parent = f"{self.identifier(self.subject)}(Answer({', '.join(arguments)}))"
        between = " " if len(opening + parent) < LINE_CHARACTERS + 20 else f"\n{INDENT}"
        code = f"{kdoc(Notes(reply.description))}{opening} :{between}{parent}"
        if streams and payload and not payload.framing:
            return block(code, [_input_stream_constructor(parameters)])
        return code

    def _whole(self, payload: Payload) -> tuple[Snippet, Snippet]:
        """Return the type of `body`, and the expression for the content of its `Answer`."""
        if payload.medium in ("form", "multipart"):
            return "ByteArray", "body"
        if payload.medium != "json" or payload.parts:
            return self.type_of(payload), "body"
        write = f"{framing_of(payload.framing)}.join" if payload.framing else "jsonBytes"
        return self.type_of(payload), f"{write}(body)"

    def _stream(self, payload: Payload) -> tuple[Snippet, Snippet]:
        """Return the same for a body that is sent piece by piece."""
        self.publish_streams()
        if not payload.framing:
            return "Sequence<ByteArray>", "Chunks(body)"
        return f"Sequence<{self.item_type(payload)}>", f"Chunks(body, {framing_of(payload.framing)})"


def _input_stream_constructor(parameters: list[Snippet]) -> Snippet:
    """Return a constructor that is like the primary one, but takes the body as an `InputStream`."""
    own = ["body: java.io.InputStream" if one.startswith("val body") else one for one in parameters]
    names = [one.partition(":")[0] for one in own]
    arguments = ["ChunksOf(body)" if name == "body" else name for name in names]
    return f"{call('constructor', own)} : {call('this', arguments)}"
