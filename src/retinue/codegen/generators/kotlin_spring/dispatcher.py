"""The controller that finds the handlers which Spring's own routing cannot."""

from typing import Any

from retinue.codegen.authoring import Api, Member, Operation, Snippet, template
from retinue.codegen.generators.kotlin_spring.controller import Controller, HandlerMethod
from retinue.codegen.generators.kotlin_spring.projection import ANNOTATIONS, ServerProjection
from retinue.codegen.generators.kotlin_spring.routes import is_dispatched, mapping_of, raw_route
from retinue.codegen.lang.kotlin import block, call, escaped, literal

_RUNTIME = template(__file__, "Routes.kt")


class Dispatcher(ServerProjection[Api]):
    """A controller for methods that Spring does not know, and for paths that it cannot tell apart."""

    @staticmethod
    def identifier(subject: Api) -> str:
        return "Dispatcher"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "kotlin/server/Dispatcher.kt"

    def definition(self, subject: Api) -> Snippet:
        self.publish_kotlin("kotlin/server/Routes.kt", _RUNTIME)
        self.register("org.springframework.web.context.request", "ServletWebRequest")
        self.register(ANNOTATIONS, "RequestMapping")
        # The tag `rest` has a class of the annotation's own name.
        self.register(ANNOTATIONS, "RestController as SpringController")
        document = self.document
        mappings = dict.fromkeys(
            mapping_of(document, one) for one in subject.operations if is_dispatched(document, one)
        )
        if any(mapping.method for mapping in mappings):
            self.register(ANNOTATIONS, "RequestMethod")
        parameters = []
        routes: dict[Operation, Snippet] = {}
        for tag in subject.tags:
            # Spring may prefer one of these mappings to an operation's own, so its neighbours are routed too.
            reached = [
                one for one in tag.operations if any(map(mapping_of(document, one).overlaps, mappings))
            ]
            if reached:
                controller = f"of{tag.name.pascal}"
                parameters.append(f"{escaped(controller)}: {self.insert(Controller, tag)}")
                routes |= {one: self._route(one, escaped(controller)) for one in reached}
        # HEAD routes come first, since a GET route answers HEAD requests too.
        ordered = sorted(routes, key=lambda one: (one.method != "head", document.wire(one).precedence))
        members = [call("private val routes = listOf", map(routes.__getitem__, ordered))]
        members += [
            f"{mapping.annotation()}\nfun route{number}(request: ServletWebRequest) = "
            f"dispatch(request, {literal(mapping.path())}, routes)"
            for number, mapping in enumerate(mappings, 1)
        ]
        opening = call("class Dispatcher", parameters) + self.streaming_base(routes)
        return "@SpringController\n" + block(opening, members, "\n\n")

    def _route(self, operation: Operation, controller: str) -> Snippet:
        wire = self.document.wire(operation)
        selectors = [
            call("Selector", [literal(place), literal(name), "null" if value is None else literal(value)])
            for place, name, value in wire.selectors
        ]
        handler = f"{controller}::{HandlerMethod.identifier(operation)}"
        return call(
            "Route", [literal(operation.method.upper()), literal(raw_route(wire)), handler, *selectors]
        )


class Dispatching(Member):
    """Asks for the `Dispatcher` if an operation needs it. It has no code or file of its own."""

    generator = Dispatcher.generator
    language = Dispatcher.language

    @staticmethod
    def identifier(subject: Any) -> str:
        return "dispatching"

    @classmethod
    def export_path(cls, subject: Any) -> str:
        return f"{cls.__module__}.{cls.__qualname__}"

    def render(self, subject: Any) -> Snippet:
        if any(is_dispatched(self.document, operation) for operation in subject.operations):
            self.require(Dispatcher, subject)
        return ""
