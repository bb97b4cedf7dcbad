"""An operation's `Route` for the run-time files, and its method in a service's protocol."""

from collections.abc import Sequence

from msgspec import Struct

from retinue.codegen.authoring import (
    LINE_CHARACTERS,
    GeneratorInfo,
    Member,
    NotSupported,
    Operation,
    Payload,
    Ref,
    Reply,
    Snippet,
    Wire,
    indented,
    quoted,
)
from retinue.codegen.generators.fastapi.replies import NAMES
from retinue.codegen.generators.python_http import literals
from retinue.codegen.generators.python_http.annotations import choices_of, either, model_type, payload_type
from retinue.codegen.generators.python_http.literals import call, mapping, sequence
from retinue.codegen.generators.python_http.publishing import source
from retinue.codegen.generators.python_http.signatures import (
    argument_names,
    documentation,
    function,
    has_choice,
    identifier,
    parameters_of,
    scheme_key,
    served_wire,
)
from retinue.codegen.lang.python import INDENT, LANGUAGE, literal

INFO = GeneratorInfo("fastapi")


class FastapiOptions(Struct, frozen=True, forbid_unknown_fields=True):
    sync: bool = False
    """Whether services have plain methods, which run in a thread, rather than `async` ones."""


def is_secured(operation: Operation) -> bool:
    """Whether any alternative of an operation's `security` asks for credentials."""
    return any(operation.security)


def _extra_arguments(operation: Operation, wire: Wire) -> list[str]:
    """Return the names of a method's arguments besides the operation's parameters."""
    extras = {
        "caller": is_secured(operation),
        "body": bool(wire.bodies),
        "content_type": has_choice(wire.bodies),
    }
    return [name for name, is_needed in extras.items() if is_needed]


def _from_streams(member: Member, name: str) -> str:
    """Publish the run-time file for streams, and import a name from it."""
    member.register("server/_streams.py", name, source=source(__file__, "_streams.py"))
    return name


class RouteConstant(Member):
    """The `Route` constant that describes an operation to the run-time files."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.snake.upper()}_ROUTE"

    def render(self, subject: Operation) -> Snippet:
        if subject.graphql:
            raise NotSupported("A GraphQL server has resolvers, not routes.")
        wire = served_wire(self, subject)
        if wire.hidden_by:
            raise NotSupported(f"A server cannot tell it from {wire.hidden_by}.")
        self.register("server/_routes.py", "Route")
        names = argument_names(
            [(slot.place, slot.name) for slot in wire.parameters], _extra_arguments(subject, wire)
        )
        slots = [literals.slot_of(self, slot, is_read=True) for slot in wire.parameters]
        models = {place: self.document.models[key] for place, key in subject.parameter_models.items()}
        security = [
            {scheme_key(requirement.scheme): list(requirement.scopes) for requirement in alternative}
            for alternative in subject.security
        ]
        code = call(
            "Route",
            quoted(subject.method.upper()),
            quoted(wire.template),
            quoted(ServiceMethod.identifier(subject)),
            selectors=sequence(
                [f"({quoted(one.place)}, {quoted(one.name)}, {literal(one.value)})" for one in wire.selectors]
            ),
            parameters=mapping(dict(zip(names, slots, strict=True))),
            models=mapping(
                {
                    place: f"lambda: {model_type(self, model)}"
                    for place, model in models.items()
                    if wire.at(place)
                }
            ),
            bodies=literals.bodies_of(self, wire.bodies, is_read=True),
            body_required=bool(wire.bodies) and subject.body_required,
            replies=literals.replies_of(self, wire, is_read=False),
            stream=_from_streams(self, "stream") if any(reply.streamable for reply in wire.replies) else "",
            switch=self._switch(wire, names),
            security=sequence(list(map(literal, security))) if is_secured(subject) else "",
            summary=quoted(subject.summary) if subject.summary else "",
            deprecated=subject.deprecated,
        )
        return f"{self.identifier(subject)} = {code}"

    def _switch(self, wire: Wire, names: Sequence[str]) -> Snippet:
        has_sequence = any(payload.framing for reply in wire.replies for payload in reply.payloads)
        if not (has_sequence and (switch := self.document.call(self.subject).switch)):
            return ""
        arguments = {(slot.place, slot.name): name for slot, name in zip(wire.parameters, names, strict=True)}
        keys = (
            switch.parameter
            if switch.parameter[0] == "body"
            else [arguments[switch.parameter[0], switch.parameter[1]]]
        )
        return f"({literal(list(keys))}, {literal(switch.value)})"


class ServiceMethod(Member):
    """An operation's method in the protocol of its tag."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return identifier(subject.member)

    def render(self, subject: Operation) -> Snippet:
        wire = self.document.wire(subject)
        extras = _extra_arguments(subject, wire)
        arguments = parameters_of(self, subject, extras)
        absent = [] if subject.body_required else ["None"]
        types = {
            "caller": ["Caller_contra", *([] if all(subject.security) else ["None"])],
            "body": [*(payload_type(self, payload) for payload in wire.bodies), *absent],
            "content_type": ["str", *absent],
        }
        named = [
            *(argument.declared() for argument in arguments),
            *(f"{name}: {either(types[name])}" for name in extras),
        ]
        opening = f"{'def' if self.options.sync else 'async def'} {self.identifier(subject)}"
        body = f"{documentation(subject, arguments)}\nraise NotImplementedError"
        return function(opening, ["self", *(["*", *named] if named else [])], self._return_type(wire), body)

    def _return_type(self, wire: Wire) -> Snippet:
        """Return the union of what a method may return.

        That is the bare body of the first success, a reply class for each status, or a FastAPI `Response`.
        """
        self.register("fastapi", "Response")
        by_class: dict[str, list[Snippet]] = {}
        for reply in wire.replies:
            self.register("server/replies.py", "*")
            by_class.setdefault(NAMES.get(reply.status, "Reply"), []).extend(self._body_types(reply))
        bare_types = next((self._body_types(reply) for reply in wire.replies if reply.success), ["None"])
        reply_types = [f"replies.{name}[{either(types)}]" for name, types in by_class.items()]
        choices = sorted(dict.fromkeys([*bare_types, *reply_types, "Response"]), key="None".__eq__)
        line = " | ".join(choices)
        return line if len(line) < LINE_CHARACTERS else "(\n" + indented("\n| ".join(choices), INDENT) + "\n)"

    def _body_types(self, reply: Reply) -> list[Snippet]:
        types = [payload_type(self, payload) for payload in reply.payloads]
        return [*types, *map(self._source_type, reply.streamable)] or ["None"]

    def _source_type(self, payload: Payload) -> Snippet:
        if not (model := payload.model) or not payload.item:
            return _from_streams(self, "Chunks")
        while isinstance(model.schema, Ref):
            model = self.document.models[model.schema.target]
        return f"{_from_streams(self, 'Items')}[{either(choices_of(self, model, payload.item))}]"
