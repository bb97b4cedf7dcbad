"""A controller reads a request, and hands it to the service."""

from retinue.codegen.authoring import Operation, Payload, Requirement, Shape, Slot, Snippet, Tag
from retinue.codegen.generators.kotlin_spring.projection import (
    ServerProjection,
    media_words,
    server_name,
    server_path,
)
from retinue.codegen.generators.kotlin_spring.routes import mapping_of
from retinue.codegen.generators.kotlin_spring.service import Contents, OperationPart, Service
from retinue.codegen.lang.kotlin import block, call, literal

_ANNOTATIONS = "org.springframework.web.bind.annotation"


class Controller(ServerProjection[Tag]):
    @staticmethod
    def identifier(subject: Tag) -> str:
        return server_name(subject.name, "Controller")

    @staticmethod
    def export_path(subject: Tag) -> str:
        return server_path(subject.name, "Controller")

    def definition(self, subject: Tag) -> Snippet:
        name = self.identifier(subject)
        # The tag `rest` has a controller of the annotation's own name.
        annotation = "SpringController" if name == "RestController" else "RestController"
        self.register(_ANNOTATIONS, "RestController" + f" as {annotation}" * (name == "RestController"))
        parameters = [f"private val service: {self.insert(Service, subject)}"]
        if any(any(operation.security) for operation in subject.operations):
            parameters.append("private val authenticator: Authenticator")
        handlers = [self.embed(Handler, operation) for operation in subject.operations]
        return f"@{annotation}\n" + block(call(f"class {name}", parameters), handlers, "\n\n")


class Handler(OperationPart):
    def definition(self, subject: Operation) -> Snippet:
        mapping = mapping_of(self.document, subject)
        wire, name = self.document.wire(subject), self.identifier(subject)
        self.register(_ANNOTATIONS, "RequestMapping")
        self.register(_ANNOTATIONS, "RequestMethod")
        self.register("org.springframework.web.context.request", "ServletWebRequest")
        lines, arguments = [], []
        if any(subject.security):
            alternatives = [call("listOf", map(_demand, one)) for one in subject.security]
            lines.append(call("authenticate", ["authenticator", *alternatives]))
        for place, argument, model in self.groups():
            slots = [one for one in wire.path if isinstance(one, Slot)] if place == "path" else wire.at(place)
            lines.append(call(f"val {argument} by {argument}", [self.reader_of(model), *map(_slot, slots)]))
            arguments.append(argument)
        if wire.bodies:
            lines.append(
                call(f"val body by {'body' if subject.body_required else 'optionalBody'}", self._media())
            )
            arguments.append("body")
        lines.append(call(f"service.{name}", [*arguments, "call"]))
        route = "".join(one if isinstance(one, str) else "{}" for one in wire.path)
        route += f"?{wire.query}" if wire.query else ""
        annotation = f"@RequestMapping({literal(mapping)}, method = [RequestMethod.{subject.method.upper()}])"
        opening = f"fun {name}(request: ServletWebRequest) = serve(request, {literal(route)})"
        return f"{annotation}\n{block(opening, lines)}"

    def _media(self) -> list[Snippet]:
        bodies = self.document.wire(self.subject).bodies
        media = list(map(self._medium, bodies))
        if not self.has_choice_of_body():
            return media
        contents = self.insert(Contents, self.subject)
        words = media_words(bodies)
        return [f"{one}.into {{ {contents}.As{word}(it) }}" for one, word in zip(media, words, strict=True)]

    def _medium(self, body: Payload) -> Snippet:
        reader = [] if body.medium in ("text", "binary") else [self.reader_of(body.model)]
        return call(f"{body.medium}Body", [literal(body.media_type), *reader, *map(_slot, body.fields)])


def _demand(requirement: Requirement) -> Snippet:
    scheme = requirement.scheme
    where = [scheme.place, scheme.parameter] if scheme.kind == "key" else []
    return call(scheme.kind, map(literal, [scheme.key, *where, *requirement.scopes]))


def _slot(slot: Slot) -> Snippet:
    style = "json" if slot.json else slot.style
    arguments = [literal(slot.name)] if slot.json else [literal(slot.name), _shape(slot.shape)]
    if style != "deepObject" and slot.explode != (style == "form"):
        arguments.append(f"explode = {str(slot.explode).lower()}")
    return call(style, arguments)


def _shape(shape: Shape) -> Snippet:
    match shape.kind:
        case "array":
            return call("array", [_shape(shape.items) if shape.items else "any"])
        case "object":
            properties = [f"{literal(name)} to {_shape(part)}" for name, part in shape.properties.items()]
            return call("record", properties + ([f"others = {_shape(shape.items)}"] if shape.items else []))
        case "union":
            return call("either", map(_shape, shape.options))
    return "number" if shape.kind == "integer" else shape.kind
