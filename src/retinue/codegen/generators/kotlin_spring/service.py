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
    STATUSES,
    ServerProjection,
    media_words,
    server_name,
    server_path,
)
from retinue.codegen.lang.kotlin import INDENT, block, call, escaped, kdoc, literal

_ARGUMENTS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}


class Service(ServerProjection[Tag]):
    @staticmethod
    def identifier(subject: Tag) -> str:
        return server_name(subject.name, "Service")

    @staticmethod
    def export_path(subject: Tag) -> str:
        return server_path(subject.name, "Service")

    def definition(self, subject: Tag) -> Snippet:
        self.publish_runtime()
        methods = [self.embed(Method, operation) for operation in subject.operations]
        doc = "/** Implement this as a Spring bean, outside the generated folder. */\n"
        return doc + block(f"interface {self.identifier(subject)}", methods, "\n\n")


class OperationPart(ServerProjection[Operation], Member):
    @staticmethod
    def identifier(subject: Operation) -> str:
        name = subject.name
        return escaped(name.camel if name.pascal.isascii() else name.slug)

    def groups(self) -> list[tuple[str, str, Model]]:
        """The place, the argument's name and the model of each kind of parameter."""
        operation, models = self.subject, self.document.models
        places = [place for place in _ARGUMENTS if self.document.wire(operation).at(place)]
        return [(one, _ARGUMENTS[one], models[operation.parameter_models[one]]) for one in places]

    def has_choice_of_body(self) -> bool:
        """Whether its type depends on its media type."""
        return len({one.model or one.medium for one in self.document.wire(self.subject).bodies}) > 1


class Method(OperationPart):
    def definition(self, subject: Operation) -> Snippet:
        parameters = [f"{name}: {self.model(model)}" for _, name, model in self.groups()]
        if bodies := self.document.wire(subject).bodies:
            code = self.insert(Contents, subject) if self.has_choice_of_body() else self.type_of(bodies[0])
            parameters.append(f"body: {code if subject.body_required else code.rstrip('?') + '?'}")
        paragraphs = [
            subject.summary,
            subject.description,
            f"`{subject.route}`",
            "Deprecated." * subject.deprecated,
        ]
        doc = kdoc(Notes("\n\n".join(dict.fromkeys(filter(None, paragraphs)))))
        signature = call(f"fun {self.identifier(subject)}", [*parameters, "call: Call"])
        return f"{doc}{signature}: {self.insert(Replies, subject)}"


class Contents(ServerProjection[Operation]):
    """A request's body, where its type depends on its media type."""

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
    """A class for each status and media type."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return server_name(subject.name, "Reply")

    @staticmethod
    def export_path(subject: Operation) -> str:
        return server_path(subject.tag, "Replies")

    def definition(self, subject: Operation) -> Snippet:
        self.publish_runtime()
        classes, replies = [], self.document.wire(subject).replies
        if not any(reply.success for reply in replies):
            replies = (Reply("2XX", "The document lists no success.", True, ()), *replies)
        for reply in replies:
            name = STATUSES.get(reply.status, f"Status{reply.status}")
            names = [name, *(f"{name}As{word}" for word in media_words(reply.payloads)[1:])]
            payloads: tuple[Payload | None, ...] = reply.payloads or (None,)
            classes += [self._class(*pair, reply) for pair in zip(names, payloads, strict=True)]
        return block(
            f"sealed class {self.identifier(subject)}(answer: Answer) : Reply(answer)", classes, "\n\n"
        )

    def _class(self, name: str, payload: Payload | None, reply: Reply) -> Snippet:
        parameters, arguments = (
            ([], [reply.status]) if reply.status.isdigit() else (["status: Int"], ["status"])
        )
        if payload:
            # Only the service knows the boundary of a multipart body, or which type of a range it sends.
            is_raw = payload.medium in ("form", "multipart")
            parameters.append(f"val body: {'ByteArray' if is_raw else self.type_of(payload)}")
            code = literal(payload.content_type)
            if "*" in payload.media_type or payload.medium == "multipart":
                parameters.append(f"contentType: String = {code}")
                code = "contentType"
            arguments += [code, "jsonBytes(body)" if payload.medium == "json" else "body"]
        if reply.status.endswith("XX"):
            arguments.append(f"statuses = {reply.status[0]}00..{reply.status[0]}99")
        opening = call(f"class {name}", parameters) if parameters else f"object {name}"
        parent = f"{self.identifier(self.subject)}(Answer({', '.join(arguments)}))"
        between = " " if len(opening + parent) < LINE_CHARACTERS + 20 else f"\n{INDENT}"
        return f"{kdoc(Notes(reply.description))}{opening} :{between}{parent}"
