"""An operation's description for the run-time files, and the methods that call it."""

from typing import Any, ClassVar

from retinue.codegen.authoring import (
    GeneratorInfo,
    Member,
    NotSupported,
    Object,
    Operation,
    Payload,
    Projection,
    Server,
    Slot,
    Snippet,
    Wire,
    quoted,
)
from retinue.codegen.generators.python_client.dicts import input_choices
from retinue.codegen.generators.python_http import literals
from retinue.codegen.generators.python_http.annotations import (
    choices_of,
    either,
    literal_type,
    payload_type,
    typing,
)
from retinue.codegen.generators.python_http.literals import call, mapping, sequence
from retinue.codegen.generators.python_http.publishing import runtime, source
from retinue.codegen.generators.python_http.signatures import (
    Argument,
    argument_names,
    documentation,
    function,
    has_choice,
    identifier,
    media_types,
    parameters_of,
    scheme_key,
    served_wire,
)
from retinue.codegen.lang.python import INDENT, LANGUAGE, literal

INFO = GeneratorInfo("python-client")
_CALL_OPTIONS = ("options", "timeout", "headers", "on_response")


def server_of(projection: Projection[Any], server: Server) -> Snippet:
    """Return the run-time `Server` for a server of the document."""
    variables = server.variables.items()
    return call(
        runtime(projection, "encoding", "Server"),
        quoted(server.url),
        defaults=mapping({name: quoted(variable.default) for name, variable in variables}),
        choices=mapping(
            {name: literal(list(variable.choices)) for name, variable in variables if variable.choices}
        ),
    )


class OperationConstant(Member):
    """The `Operation` constant that describes an operation to the run-time files."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"_{subject.name.snake.upper()}"

    def render(self, subject: Operation) -> Snippet:
        if subject.method == "subscription":
            raise NotSupported("A subscription needs a stream, and the client sends single requests.")
        wire = served_wire(self, subject)
        self.register("client/_operations.py", "Operation")
        replies = literals.replies_of(self, wire, is_read=True)
        if subject.graphql:
            code = call(
                "Operation",
                '"POST"',
                quoted(subject.path),
                bodies=literals.bodies_of(self, wire.bodies, is_read=False),
                replies=replies,
                graphql=_multiline_literal(subject.graphql),
            )
        else:
            security = [
                [scheme_key(requirement.scheme) for requirement in alternative]
                for alternative in subject.security
                if alternative
            ]
            code = call(
                "Operation",
                quoted(subject.method.upper()),
                quoted(f"{wire.template}?{wire.query}" if wire.query else wire.template),
                parameters=sequence(
                    [literals.slot_of(self, slot, is_read=False) for slot in wire.parameters]
                ),
                bodies=literals.bodies_of(self, wire.bodies, is_read=False),
                body_required=bool(wire.bodies) and subject.body_required,
                replies=replies,
                security=literal(security) if security else "",
                server=server_of(self, subject.servers[0]) if subject.servers else "",
            )
        return f"{self.identifier(subject)} = {code}"


class SyncMethod(Member):
    """The method that calls an operation."""

    generator, language = INFO, LANGUAGE
    is_async: ClassVar[bool] = False

    @staticmethod
    def identifier(subject: Operation) -> str:
        return identifier(subject.member)

    def render(self, subject: Operation) -> Snippet:
        wire = self.document.wire(subject)
        self.register("client/_sessions.py", "Options")
        return self._graphql(subject, wire) if subject.graphql else self._rest(subject, wire)

    def _rest(self, operation: Operation, wire: Wire) -> Snippet:
        payloads = [payload for reply in wire.replies if reply.success for payload in reply.payloads]
        has_accept = any(len(reply.payloads) > 1 for reply in wire.replies if reply.success)
        extras = {"body": bool(wire.bodies), "content_type": has_choice(wire.bodies), "accept": has_accept}
        passed = {name: name for name, is_needed in extras.items() if is_needed}
        arguments = parameters_of(self, operation, [*_CALL_OPTIONS, *passed])
        by_slot = dict(zip(map(id, wire.parameters), arguments, strict=True))
        in_path = (by_slot[id(part)].declared() for part in wire.path if isinstance(part, Slot))
        positional = list(dict.fromkeys(in_path))
        named = [
            argument.declared() + ("" if argument.required else " = None")
            for slot, argument in zip(wire.parameters, arguments, strict=True)
            if slot.place != "path"
        ]
        if wire.bodies:
            types = [
                choice
                for one in wire.bodies
                for choice in (
                    input_choices(self, one.model, one.model.schema)
                    if one.model
                    else [payload_type(self, one)]
                )
            ]
            body = either(types) if operation.body_required else f"{either([*types, 'None'])} = None"
            positional.append(f"body: {body}")
        if extras["content_type"]:
            named.append(f"content_type: {media_types(self, wire.bodies)} | None = None")
        values = sequence([argument.name for argument in arguments]) or "[]"
        code = self._body(wire, documentation(operation, arguments, self._error_note(wire)), values, passed)
        if has_accept:
            return self._overloaded(wire, payloads, positional, named, code)
        return self._method(positional, named, either(self._result_types(wire, None)), code)

    def _overloaded(
        self, wire: Wire, payloads: list[Payload], positional: list[str], named: list[str], code: Snippet
    ) -> Snippet:
        """Return a method whose result type depends on `accept`, with an overload for each type."""
        defaults = self._result_types(wire, None)
        by_result: dict[str, list[str]] = {either(defaults): []}
        for name in dict.fromkeys(payload.media_type for payload in payloads):
            by_result.setdefault(either(self._result_types(wire, name)), []).append(name)
        signatures = []
        for result, names in by_result.items():
            choices = [literal_type(self, names)] if names else []
            accept = f"{either([*choices, 'None'])} = None" if result == either(defaults) else choices[0]
            signatures.append(([*named, f"accept: {accept}"], result))
        if len(signatures) == 1:
            return self._method(positional, *signatures[0], code)
        overloads = [
            f"@{typing(self, 'overload')}\n{self._method(positional, *signature, '...')}"
            for signature in signatures
        ]
        general = self._method(positional, [*named, "accept: str | None = None"], typing(self, "Any"), code)
        return "\n".join([*overloads, general])

    def _graphql(self, operation: Operation, wire: Wire) -> Snippet:
        arguments, variables = [], {}
        owner = wire.bodies[0].model if wire.bodies else None
        if owner and isinstance(owner.schema, Object):
            parts = owner.schema.properties
            names = argument_names([("variable", name) for name in parts], _CALL_OPTIONS)
            variables = dict(zip(parts, names, strict=True))
            arguments = [
                Argument(variables[name], choices_of(self, owner, part), name in owner.schema.required, part)
                for name, part in parts.items()
            ]
        body = mapping(variables)
        if not all(argument.required for argument in arguments):
            self.publish("client/_variables.py", source(__file__, "_variables.py"), "NOT_GIVEN", "NotGiven")
            for name in ("NOT_GIVEN", "NotGiven", "_given"):
                self.register("client/_variables.py", name)
            body = call("_given", body)
        named = [
            argument.declared("NotGiven") + ("" if argument.required else " = NOT_GIVEN")
            for argument in arguments
        ]
        code = self._body(wire, documentation(operation, arguments), "[]", {"body": body})
        return self._method([], named, either(self._result_types(wire, None)), code)

    def _result_types(self, wire: Wire, accepted: str | None) -> list[Snippet]:
        """Return the result type of each success, when the caller asks for the media type `accepted`."""
        results = []
        for payloads in (reply.payloads for reply in wire.replies if reply.success):
            chosen = [payload for payload in payloads if payload.media_type == accepted] or payloads
            results.append(payload_type(self, chosen[0]) if chosen else "None")
        return results or ["None"]

    def _error_note(self, wire: Wire) -> str:
        """Return the sentence of the docstring that names the types of error bodies."""
        statuses: dict[Snippet, list[str]] = {}
        for reply in wire.replies:
            if not reply.success and reply.payloads and reply.payloads[0].model:
                statuses.setdefault(payload_type(self, reply.payloads[0]), []).append(reply.status)
        bodies = [f"`{name}` for {', '.join(group)}" for name, group in statuses.items()]
        return f"The `body` of an `ApiError` is {'; '.join(bodies)}." if bodies else ""

    def _body(self, wire: Wire, doc: Snippet, values: Snippet, keywords: dict[str, Snippet]) -> Snippet:
        has_result = any(reply.payloads for reply in wire.replies if reply.success)
        opening = f"{'return ' if has_result else ''}{'await ' if self.is_async else ''}self._call"
        statement = call(opening, OperationConstant.identifier(self.subject), values, "options", **keywords)
        return f"{doc}\n{statement}" if doc else statement

    def _method(self, positional: list[str], named: list[str], result: Snippet, body: Snippet) -> Snippet:
        options = f"**options: {typing(self, 'Unpack')}[Options]"
        parameters = ["self", *positional, *(["*", *named] if named else []), options]
        return function(
            f"{'async def' if self.is_async else 'def'} {self.identifier(self.subject)}",
            parameters,
            result,
            body,
        )


class AsyncMethod(SyncMethod):
    is_async = True


def _multiline_literal(text: str) -> Snippet:
    """Return a text as adjacent string literals, one per line."""
    lines = list(map(quoted, text.splitlines(keepends=True)))
    return "".join(lines) if len(lines) < 2 else "(\n" + "".join(f"{INDENT}{line}\n" for line in lines) + ")"
