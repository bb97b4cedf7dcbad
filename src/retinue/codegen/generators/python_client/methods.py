"""One operation: what the run time must know of it, and the methods that call it."""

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
from retinue.codegen.generators.python_http import literals
from retinue.codegen.generators.python_http.annotations import (
    choices_of,
    either,
    literal_type,
    payload_type,
    typing,
)
from retinue.codegen.generators.python_http.literals import call, mapping, sequence
from retinue.codegen.generators.python_http.publishing import runtime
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
_OPTIONS = ("options", "timeout", "headers", "on_response")


def server_of(projection: Projection[Any], server: Server) -> Snippet:
    variables = server.variables.items()
    return call(
        runtime(projection, "encoding", "Server"),
        quoted(server.url),
        defaults=mapping({name: quoted(one.default) for name, one in variables}),
        choices=mapping({name: literal(list(one.choices)) for name, one in variables if one.choices}),
    )


class Description(Member):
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
                "Operation", '"POST"', quoted(subject.path), replies=replies, graphql=_lines(subject.graphql)
            )
        else:
            security = [[scheme_key(need.scheme) for need in needs] for needs in subject.security if needs]
            code = call(
                "Operation",
                quoted(subject.method.upper()),
                quoted(wire.template + (wire.query and f"?{wire.query}")),
                parameters=sequence([literals.slot_of(self, one, is_read=False) for one in wire.parameters]),
                bodies=literals.bodies_of(self, wire.bodies, is_read=False),
                body_required=bool(wire.bodies) and subject.body_required,
                replies=replies,
                security=security and literal(security),
                server=subject.servers and server_of(self, subject.servers[0]),
            )
        return f"{self.identifier(subject)} = {code}"


class SyncMethod(Member):
    generator, language = INFO, LANGUAGE
    is_async: ClassVar[bool] = False

    @staticmethod
    def identifier(subject: Operation) -> str:
        return identifier(subject.name)

    def render(self, subject: Operation) -> Snippet:
        wire = self.document.wire(subject)
        self.register("client/_sessions.py", "Options")
        return self._graphql(subject, wire) if subject.graphql else self._rest(subject, wire)

    def _rest(self, operation: Operation, wire: Wire) -> Snippet:
        offered = [one for reply in wire.replies if reply.success for one in reply.payloads]
        chooses = any(len(reply.payloads) > 1 for reply in wire.replies if reply.success)
        extras = {"body": bool(wire.bodies), "content_type": has_choice(wire.bodies), "accept": chooses}
        passed = {name: name for name, is_taken in extras.items() if is_taken}
        arguments = parameters_of(self, operation, [*_OPTIONS, *passed])
        by_slot = dict(zip(map(id, wire.parameters), arguments, strict=True))
        in_path = (by_slot[id(part)].declared() for part in wire.path if isinstance(part, Slot))
        positional = list(dict.fromkeys(in_path))
        named = [
            one.declared() + ("" if one.required else " = None")
            for slot, one in zip(wire.parameters, arguments, strict=True)
            if slot.place != "path"
        ]
        if wire.bodies:
            types = [payload_type(self, one) for one in wire.bodies]
            body = either(types) if operation.body_required else f"{either([*types, 'None'])} = None"
            positional.append(f"body: {body}")
        if extras["content_type"]:
            named.append(f"content_type: {media_types(self, wire.bodies)} | None = None")
        values = sequence([one.name for one in arguments]) or "[]"
        code = self._body(wire, documentation(operation, arguments, self._errors(wire)), values, passed)
        if chooses:
            return self._overloaded(wire, offered, positional, named, code)
        return self._method(positional, named, either(self._results(wire, None)), code)

    def _overloaded(
        self, wire: Wire, offered: list[Payload], positional: list[str], named: list[str], code: Snippet
    ) -> Snippet:
        """The result's type follows `accept`."""
        usual = self._results(wire, None)
        by_result: dict[str, list[str]] = {either(usual): []}
        for name in dict.fromkeys(one.media_type for one in offered):
            by_result.setdefault(either(self._results(wire, name)), []).append(name)
        signatures = []
        for result, names in by_result.items():
            choices = [literal_type(self, names)] if names else []
            accept = f"{either([*choices, 'None'])} = None" if result == either(usual) else choices[0]
            signatures.append(([*named, f"accept: {accept}"], result))
        if len(signatures) == 1:
            return self._method(positional, *signatures[0], code)
        overloads = [
            f"@{typing(self, 'overload')}\n{self._method(positional, *one, '...')}" for one in signatures
        ]
        general = self._method(positional, [*named, "accept: str | None = None"], typing(self, "Any"), code)
        return "\n".join([*overloads, general])

    def _graphql(self, operation: Operation, wire: Wire) -> Snippet:
        arguments, variables = [], {}
        if (owner := wire.bodies[0].model if wire.bodies else None) and isinstance(owner.schema, Object):
            parts = owner.schema.properties
            names = argument_names([("variable", name) for name in parts], _OPTIONS)
            variables = dict(zip(parts, names, strict=True))
            arguments = [
                Argument(variables[name], choices_of(self, owner, part), name in owner.schema.required, part)
                for name, part in parts.items()
            ]
        if not all(one.required for one in arguments):
            self.register("pydantic", "MISSING")  # null is a value of its own
        named = [one.declared("MISSING") + ("" if one.required else " = MISSING") for one in arguments]
        code = self._body(wire, documentation(operation, arguments), "[]", {"body": mapping(variables)})
        return self._method([], named, either(self._results(wire, None)), code)

    def _results(self, wire: Wire, accepted: str | None) -> list[Snippet]:
        results = []
        for payloads in (reply.payloads for reply in wire.replies if reply.success):
            chosen = [one for one in payloads if one.media_type == accepted] or payloads
            results.append(payload_type(self, chosen[0]) if chosen else "None")
        return results or ["None"]

    def _errors(self, wire: Wire) -> str:
        statuses: dict[Snippet, list[str]] = {}
        for reply in wire.replies:
            if not reply.success and reply.payloads and reply.payloads[0].model:
                statuses.setdefault(payload_type(self, reply.payloads[0]), []).append(reply.status)
        bodies = [f"`{name}` for {', '.join(group)}" for name, group in statuses.items()]
        return f"The `body` of an `ApiError` is {'; '.join(bodies)}." if bodies else ""

    def _body(self, wire: Wire, doc: Snippet, values: Snippet, more: dict[str, Snippet]) -> Snippet:
        has_result = any(reply.payloads for reply in wire.replies if reply.success)
        opening = f"{'return ' if has_result else ''}{'await ' if self.is_async else ''}self._call"
        sending = call(opening, Description.identifier(self.subject), values, "options", **more)
        return f"{doc}\n{sending}" if doc else sending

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


def _lines(text: str) -> Snippet:
    lines = list(map(quoted, text.splitlines(keepends=True)))
    return "".join(lines) if len(lines) < 2 else "(\n" + "".join(f"{INDENT}{one}\n" for one in lines) + ")"
