"""Controllers, which read a request and pass it to a service."""

from retinue.codegen.authoring import Operation, Payload, Requirement, Shape, Slot, Snippet, Tag
from retinue.codegen.generators.kotlin_spring.projection import (
    ANNOTATIONS,
    ServerProjection,
    framing_of,
    media_words,
    server_name,
    server_path,
)
from retinue.codegen.generators.kotlin_spring.routes import raw_route, request_mapping
from retinue.codegen.generators.kotlin_spring.service import OperationMember, RequestContent, Service
from retinue.codegen.lang.kotlin import block, call, literal


class Controller(ServerProjection[Tag]):
    """The controller class of a tag."""

    @staticmethod
    def identifier(subject: Tag) -> str:
        return server_name(subject.name, "Controller")

    @staticmethod
    def export_path(subject: Tag) -> str:
        return server_path(subject.name, "Controller")

    def definition(self, subject: Tag) -> Snippet:
        name = self.identifier(subject)
        if name == "RestController":  # for the tag `rest`, the class would shadow the annotation
            annotation = "SpringController"
            self.register(ANNOTATIONS, f"RestController as {annotation}")
        else:
            annotation = "RestController"
            self.register(ANNOTATIONS, annotation)
        parameters = [f"private val service: {self.insert(Service, subject)}"]
        if any(any(operation.security) for operation in subject.operations):
            parameters.append("private val authenticator: Authenticator")
        handlers = [self.embed(HandlerMethod, operation) for operation in subject.operations]
        opening = call(f"class {name}", parameters) + self.streaming_base(subject.operations)
        return f"@{annotation}\n" + block(opening, handlers, "\n\n")


class HandlerMethod(OperationMember):
    """An operation's method in a controller."""

    def definition(self, subject: Operation) -> Snippet:
        annotation = request_mapping(self.document, subject)
        wire, name = self.document.wire(subject), self.identifier(subject)
        if annotation:
            self.register(ANNOTATIONS, "RequestMapping")
            self.register(ANNOTATIONS, "RequestMethod")
        self.register("org.springframework.web.context.request", "ServletWebRequest")
        lines, arguments = [], []
        if any(subject.security):
            alternatives = [
                call("listOf", map(_requirement, alternative)) for alternative in subject.security
            ]
            lines.append(call("authenticate", ["authenticator", *alternatives]))
        for place, argument, model in self.parameter_groups():
            slots = wire.at(place)
            if place == "path":  # in the order of the route's placeholders
                slots = [part for part in wire.path if isinstance(part, Slot)]
            lines.append(call(f"val {argument} by {argument}", [self.reader_of(model), *map(_slot, slots)]))
            arguments.append(argument)
        if wire.bodies:
            delegate = "body" if subject.body_required else "optionalBody"
            lines.append(call(f"val body by {delegate}", self._media()))
            arguments.append("body")
        lines.append(call(f"service.{name}", [*arguments, "call"]))
        route = raw_route(wire)
        if wire.query:
            route += f" {wire.query}"
        opening = f"fun {name}(request: ServletWebRequest) = serve(request, {literal(route)})"
        return f"{annotation}\n{block(opening, lines)}".lstrip()

    def _media(self) -> list[Snippet]:
        """Return a `Medium` of `Exchange.kt` for each media type of the request's body."""
        bodies = self.document.wire(self.subject).bodies
        media = list(map(self._medium, bodies))
        if not self.has_several_body_types():
            return media
        contents = self.insert(RequestContent, self.subject)
        words = media_words(bodies)
        return [
            f"{medium}.into {{ {contents}.As{word}(it) }}" for medium, word in zip(media, words, strict=True)
        ]

    def _medium(self, body: Payload) -> Snippet:
        if body.parts:
            return call("binaryBody", [literal(body.media_type)])
        reader = [] if body.medium in ("text", "binary") else [self.reader_of(body.model)]
        if body.framing:
            return call("sequenceBody", [literal(body.media_type), *reader, framing_of(body.framing)])
        form = [_form(body)] if body.medium in ("form", "multipart") else []
        return call(f"{body.medium}Body", [literal(body.media_type), *reader, *form])


def _form(body: Payload) -> Snippet:
    others = [f"others = {_shape(body.others)}"] if body.others else []
    usual = call("formOf", [*map(_slot, body.fields), *others])
    cases = [
        f"{call('listOf', map(literal, values))} to {own}"
        for values, case in body.cases
        if (own := _form(case)) != usual
    ]
    return call("byTag", [literal(body.tag), usual, *cases]) if cases else usual


def _requirement(requirement: Requirement) -> Snippet:
    scheme = requirement.scheme
    where = [scheme.place, scheme.parameter] if scheme.kind == "key" else []
    return call(scheme.kind, map(literal, [scheme.key, *where, *requirement.scopes]))


def _slot(slot: Slot) -> Snippet:
    if slot.fields:
        return call("queryForm", [literal(slot.name), *map(_slot, slot.fields)])
    if slot.style == "querystring":
        return call("querystring", [literal(slot.name), *([] if slot.json else [_shape(slot.shape)])])
    style = "json" if slot.json else slot.style
    arguments = [literal(slot.name)] if slot.json else [literal(slot.name), _shape(slot.shape)]
    if style != "deepObject" and slot.explode != (style in ("form", "cookie")):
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
