"""A sample function for each model, a handler factory for each operation, and the list of all handlers."""

from typing import Any

from retinue.codegen.authoring import (
    BANNER,
    Api,
    GeneratorInfo,
    Model,
    Notes,
    NotSupported,
    Operation,
    Payload,
    Projection,
    Ref,
    Reply,
    Snippet,
    Wire,
    indented,
    listed,
    quoted,
    template,
)
from retinue.codegen.generators.msw.examples import UntypedDict, documented_values
from retinue.codegen.generators.msw.pages import paging_literal
from retinue.codegen.generators.msw.samples import InvalidValue, samples_of
from retinue.codegen.generators.typescript import Type
from retinue.codegen.generators.typescript_wire import (
    bigint_places,
    date_places,
    framing_literal,
    publish_runtime,
    selectors_literal,
    use_bigints,
    use_dates,
)
from retinue.codegen.lang.typescript import (
    INDENT,
    LANGUAGE,
    ModelProjection,
    OperationProjection,
    comment,
    file_stem,
    key,
    literal,
    module_of,
)

_INFO = GeneratorInfo("msw")
_RUNTIME = "msw/mocking.ts"
_SOURCE = template(__file__, "mocking.ts")
_SETTINGS = template(__file__, "settings.ts")


class SampleFunction(ModelProjection):
    """The function that returns a model's sample."""

    generator = _INFO

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"sample{subject.name.pascal}"

    @staticmethod
    def export_path(subject: Model) -> str:
        return f"msw/samples/{module_of(subject)}"

    def render(self, subject: Model) -> Snippet:
        value, failures = samples_of(self.document).of(subject)
        for at in failures:
            self.warn(
                at,
                "msw: No value was found that fits this schema, so its sample does not. Give mocks `data`.",
            )
        doc = "/** This does not fit its schema: no value was found that does. */\n" if failures else ""
        code = self._code(value)
        if failures:
            code = code.removesuffix(" as never") + " as never"
        if places := bigint_places(self, subject.schema):
            code = f"{use_bigints(self)}.revived({code}, {places}) as {self.insert(Type, subject)}"
        if places := date_places(self, subject.schema):
            code = f"{use_dates(self)}.revived({code}, {places}) as {self.insert(Type, subject)}"
        body = indented(f"return {code};", INDENT)
        return (
            f"{doc}export function {self.identifier(subject)}(): {self.insert(Type, subject)} {{\n{body}\n}}"
        )

    def _code(self, value: Any) -> Snippet:
        owner = samples_of(self.document).owner(value)
        if owner and owner is not self.subject:
            return f"{self.insert(SampleFunction, owner)}()"
        match value:
            case InvalidValue():
                return self._code(value.value)
            case dict():
                members = [f"{key(name)}: {self._code(member)}" for name, member in value.items()]
                return _braced(members) + (" as never" if isinstance(value, UntypedDict) else "")
            case list():
                return listed("[", list(map(self._code, value)), "]", INDENT)
            case bytes():
                return f"new globalThis.Blob([{quoted(value.decode())}])"
        return literal(value)


class Mock(OperationProjection):
    """The factory of an operation's handler."""

    generator = _INFO

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"mock{subject.name.pascal}"

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"msw/operations/{file_stem(subject.tag)}.ts"

    def render(self, subject: Operation) -> Snippet:
        if subject.webhook:
            raise NotSupported("A webhook is a request that the API sends.")
        wire = self.document.wire(subject)
        code = self._graphql(subject, wire) if subject.graphql else self._route(subject, wire)
        doc = comment(Notes(subject.summary, deprecated=subject.deprecated))
        return f"{doc}export const {self.identifier(subject)} = {code};"

    def _graphql(self, subject: Operation, wire: Wire) -> Snippet:
        _publish(self)
        publish_runtime(self, "msw", "streaming.ts")
        self.register("msw/graphql.ts", "* as graphql", source=template(__file__, "graphql.ts"))
        result = wire.replies[0].payloads[0].model
        variables = next((one.model for one in wire.bodies), None)
        assert result
        types = [
            self.insert(Type, variables) if variables else "Record<string, never>",
            self.insert(Type, result),
        ]
        members = [f"name: {quoted(subject.operation_name)}"]
        if subject.path:
            members.append(f"field: {quoted(subject.path)}")
        members.append(f"sample: {self.insert(SampleFunction, result)}")
        kind = "subscription" if subject.method == "subscription" else "operation"
        return f"graphql.{kind}<{', '.join(types)}>({_braced(members)})"

    def _route(self, subject: Operation, wire: Wire) -> Snippet:
        if wire.hidden_by:
            raise NotSupported(f"A request for it cannot be told from one for {wire.hidden_by}.")
        self.register(_RUNTIME, "* as mocking")
        _publish(self)
        names = " | ".join(quoted(slot.name) for slot in wire.at("path")) or "never"
        body_model = next(
            (one.model for one in wire.bodies if one.medium == "json" and not one.framing), None
        )
        if body_model:
            sent = self.insert(Type, body_model)
            if date_places(self, body_model.schema):
                sent = f"{use_dates(self)}.Written<{sent}>"
            types = f"<{names}, {sent}>"
        else:
            types = "" if names == "never" else f"<{names}>"
        route = [quoted(subject.method.upper()), quoted(wire.template), *_route_options(subject, wire)]
        # No `Response` can have a status below 200.
        replies = [reply for reply in wire.replies if reply.status[0] != "1"] or [Reply("200", "", True, ())]
        default_status = _status(next((reply for reply in replies if reply.success), replies[0]))
        table = _braced([f"{_status(reply)}: {self._body(reply)}" for reply in replies])
        return (
            f"mocking\n  .route{types}({', '.join(route)})\n"
            f"{indented(f'.replies({default_status}, {table})', INDENT)}"
        )

    def _body(self, reply: Reply) -> Snippet:
        if not reply.payloads:
            return "mocking.empty"
        call, usual = self.document.call(self.subject), reply.payloads[0]
        sequence = next((one for one in reply.payloads if one.framing), None) if reply.success else None
        whole = next((one for one in reply.payloads if not one.framing), None)
        if sequence and whole and (call.switch or whole is usual):
            asks = [["header", "Accept"], sequence.content_type.partition(";")[0]]
            if call.switch:
                asks = [
                    list(call.switch.parameter),
                    str(call.switch.value).lower(),
                ]
            arguments = [self._streamed(whole, reply), self._streamed(sequence, reply), *map(literal, asks)]
            return listed(f"{self._module('streams')}.switched(", arguments, ")", INDENT)
        if call.paging and reply.success and usual.model is call.paging.page:
            arguments = [self._whole(usual), paging_literal(self.document, call.paging)]
            return listed(f"{self._module('pages')}.paged(", arguments, ")", INDENT)
        return self._streamed(usual, reply)

    def _module(self, name: str) -> Snippet:
        """Publish and import a run-time file that only some operations need, and return its name."""
        for one in (name, "inputs"):
            self.publish(f"msw/{one}.ts", template(__file__, f"{one}.ts"))
        if name == "streams":
            publish_runtime(self, "msw", "streaming.ts")
        self.register(f"msw/{name}.ts", f"* as {name}")
        return name

    def _streamed(self, payload: Payload, reply: Reply) -> Snippet:
        if payload not in reply.streamable:
            return self._whole(payload)
        return f"{self._module('streams')}.{'items' if payload.framing else 'bytes'}({self._whole(payload)})"

    def _whole(self, payload: Payload) -> Snippet:
        if payload.medium in ("text", "binary"):
            return f"mocking.{payload.medium}({quoted(payload.content_type)})"
        model = payload.model
        while model and isinstance(model.schema, Ref) and not model.schema.nullable:
            if list(documented_values(self.document, model.schema)):
                break
            model = self.document.models[model.schema.target]
        sample = self.insert(SampleFunction, model) if model else "mocking.anything"
        if payload.framing:
            framing = framing_literal(self, payload)
            return f"mocking.sequence({sample}, {quoted(payload.content_type)}, {framing})"
        if payload.medium == "json" and payload.content_type != "application/json":
            return f"mocking.json({sample}, {quoted(payload.content_type)})"
        return f"mocking.{payload.medium}({sample})"


class Handlers(Projection[Api]):
    """The list with the default handler of every operation."""

    generator = _INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "handlers"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "msw/handlers.ts"

    def render(self, subject: Api) -> Snippet:
        _publish(self)
        self.register("msw", "type HttpHandler")
        ordered = sorted(subject.operations, key=lambda operation: self.document.wire(operation).precedence)
        handlers = listed("[", [f"{self.insert(Mock, operation)}()" for operation in ordered], "]", INDENT)
        doc = "/** Every operation with its sample. A literal path comes before one with a placeholder. */"
        # Re-exported by name, so that the index exports nothing else from that module.
        settings = 'export { configureMocks, type MockSettings } from "./settings.js";'
        return f"{settings}\n\n{doc}\nexport const handlers: HttpHandler[] = {handlers};"


def _publish(projection: Projection[Any]) -> None:
    """Add the run-time files to the output."""
    url = next((server.default_url for server in projection.document.servers), "")
    projection.publish(_RUNTIME, _SOURCE)
    publish_runtime(projection, "msw", "routing.ts", "json.ts")
    settings = _SETTINGS.replace('"DOCUMENT_URL"', quoted(url))
    projection.publish("msw/settings.ts", f"// {BANNER}\n\n{settings}")


def _route_options(operation: Operation, wire: Wire) -> list[Snippet]:
    """Return the `RouteOptions` of `mocking.ts`, if the route needs any."""
    members = [f"url: {quoted(server.default_url)}" for server in operation.servers[:1]]
    if wire.selectors:
        members.append(f"selectors: {selectors_literal(wire)}")
    if patterns := [[slot.name, slot.pattern] for slot in wire.at("path") if slot.segments]:
        members.append(f"patterns: {literal(patterns)}")
    return [_braced(members)] if members else []


def _status(reply: Reply) -> Snippet:
    return reply.status if reply.status.isdigit() else quoted(reply.status)


def _braced(members: list[Snippet]) -> Snippet:
    code = listed("{ ", members, " }", INDENT) if members else "{}"
    return "{" + code[2:-2] + "}" if code.startswith("{ \n") else code
