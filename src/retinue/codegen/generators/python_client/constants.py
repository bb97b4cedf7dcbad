"""An operation's description for the run-time files."""

from typing import Any

from retinue.codegen.authoring import (
    Enum,
    GeneratorInfo,
    Member,
    Operation,
    Paging,
    Payload,
    Projection,
    Server,
    Snippet,
    StreamSwitch,
    Wire,
    fields_of,
    quoted,
)
from retinue.codegen.generators.python_client.dicts import file_class
from retinue.codegen.generators.python_client.results import REDIRECTED, Results
from retinue.codegen.generators.python_http import literals
from retinue.codegen.generators.python_http.literals import call, mapping, sequence
from retinue.codegen.generators.python_http.publishing import publish_runtime, runtime, source
from retinue.codegen.generators.python_http.signatures import scheme_key, served_wire
from retinue.codegen.lang.python import INDENT, LANGUAGE, literal

INFO = GeneratorInfo("python-client")
# The run-time files that only some APIs need, each with the names that the package exports from it.
_OPTIONAL = {
    "_headers": (),
    "_oauth": ("ClientCredentials",),
    "_pages": (),
    "_signatures": ("WebhookVerificationError", "verify_webhook"),
    "_streams": ("AsyncStream", "Stream", "StreamError"),
    "_subscriptions": (),
    "_uploads": (),
    "_variables": ("NOT_GIVEN", "NotGiven"),
}


def optional(projection: Projection[Any], module: str, name: str) -> str:
    """Add a run-time file that only some APIs need to the output, import a name from it, and return that."""
    _publish(projection, module)
    projection.register(f"client/{module}.py", name)
    return name


def _publish(projection: Projection[Any], module: str) -> None:
    projection.publish(f"client/{module}.py", source(__file__, f"{module}.py"), *_OPTIONAL[module])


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


def switches_by_dict(wire: Wire, switch: StreamSwitch) -> bool:
    """Return whether the type of a dict that is the body can tell if it asks for the stream."""
    is_key = switch.parameter[0] == "body" and len(switch.parameter) == 2
    return is_key and all(one.model or one.medium in ("text", "binary") for one in wire.bodies)


class OperationConstant(Member):
    """The `Operation` constant that describes an operation to the run-time files, and its `Paging`."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"_{subject.name.snake.upper()}"

    @classmethod
    def paging_name(cls, subject: Operation) -> str:
        return f"{cls.identifier(subject)}__PAGING"  # no operation's name has two underscores in a row

    def render(self, subject: Operation) -> Snippet:
        wire, behaviour = served_wire(self, subject), self.document.call(subject)
        self.register("client/_operations.py", "Operation")
        common = {
            "repeatable": behaviour.repeatable,
            "idempotency_header": behaviour.idempotency_header and quoted(behaviour.idempotency_header),
        }
        code = self._graphql(subject, wire, common) if subject.graphql else self._rest(subject, wire, common)
        lines = [f"{self.identifier(subject)} = {code}"]
        if behaviour.paging:
            lines.append(f"{self.paging_name(subject)} = {self._paging(behaviour.paging)}")
        return "\n".join(lines)

    def _graphql(self, operation: Operation, wire: Wire, common: dict[str, object]) -> Snippet:
        return call(
            "Operation",
            '"POST"',
            quoted(operation.path),
            bodies=literals.bodies_of(self, wire.bodies, is_read=False),
            replies=literals.replies_of(self, wire, is_read=True),
            graphql=_multiline_literal(operation.graphql),
            operation_name=quoted(operation.operation_name),
            **common,
            streams=self._subscription() if operation.method == "subscription" else "",
        )

    def _subscription(self) -> Snippet:
        _publish(self, "_streams")
        publish_runtime(self, ["sequences"])
        return f"{optional(self, '_subscriptions', 'Subscription')}()"

    def _rest(self, operation: Operation, wire: Wire, common: dict[str, object]) -> Snippet:
        results = Results(self.document, operation)
        # Scopes matter only where the client fetches the token itself.
        security = [
            {scheme_key(one.scheme): list(one.scopes if one.scheme.token_url else ()) for one in alternative}
            for alternative in operation.security
            if alternative
        ]
        return call(
            "Operation",
            quoted(operation.method.upper()),
            quoted(f"{wire.template}?{wire.query}" if wire.query else wire.template),
            parameters=sequence([literals.slot_of(self, slot, is_read=False) for slot in wire.parameters]),
            bodies=literals.bodies_of(self, wire.bodies, is_read=False),
            body_required=bool(wire.bodies) and operation.body_required,
            replies=self._replies(operation, wire),
            security=literal(security) if security else "",
            server=server_of(self, operation.servers[0]) if operation.servers else "",
            **common,
            may_be_file=results.may_be_file,
            streams=self._streams(wire, results) if results.streamed else "",
            uploads=self._uploads(wire.bodies),
        )

    def _replies(self, operation: Operation, wire: Wire) -> Snippet:
        if not self.document.call(operation).only_redirects:
            return literals.replies_of(self, wire, is_read=True)
        payloads = {"2XX": (REDIRECTED,), **{reply.status: reply.payloads for reply in wire.replies}}
        bodies = {
            status: literals.bodies_of(self, group, is_read=True, masked=False) or "[]"
            for status, group in payloads.items()
        }
        return mapping(bodies)

    def _streams(self, wire: Wire, results: Results) -> Snippet:
        return call(
            optional(self, "_streams", "Streams"),
            literal(list(dict.fromkeys(one.media_type for one in results.streamed))),
            switch=self._switch(wire, results.switch) if results.switch else "",
            declares_error=any(map(self._declares_error, results.streamed)),
        )

    def _declares_error(self, payload: Payload) -> bool:
        document, kind = self.document, payload.framing and payload.framing.kind
        if kind != "events" or not payload.item:
            return kind == "data" and "error" in fields_of(document, payload.item)
        names = filter(
            None, (document.properties(one).get("event") for one in document.objects(payload.item))
        )
        return any(
            isinstance(one, Enum) and "error" in one.values
            for name in names
            for one in document.unfolded(name)
        )

    def _switch(self, wire: Wire, switch: StreamSwitch) -> Snippet:
        place, name, *inner = switch.parameter
        if place == "body":
            model = wire.bodies[0].model
            assert model
            schema = model.schema
            is_required = any(name in self.document.required(one) for one in self.document.objects(schema))
            for key in (name, *inner):
                schema = fields_of(self.document, schema)[key]
        else:
            slot = next(one for one in wire.at(place) if one.name == name)
            schema, is_required = slot.schema, slot.required
        is_default = any(one.notes and one.notes.default is True for one in self.document.unfolded(schema))
        return call(
            optional(self, "_streams", "Switch"),
            literal(list(switch.parameter)),
            literal(switch.value),
            is_always_sent=is_default or (is_required and not inner),
            by_dict=switches_by_dict(wire, switch),
        )

    def _uploads(self, bodies: tuple[Payload, ...]) -> Snippet:
        has_files = any(one.medium in ("binary", "multipart") or one.parts for one in bodies)
        if not (has_files or any(one.framing for one in bodies)):
            return ""
        forms = [form for one in bodies for form in (one, *(case for _, case in one.cases))]
        fields = [field for form in forms if form.medium == "multipart" for field in form.fields]
        files = {field.name for field in fields if field.shape.takes_files or field.shape.kind == "any"}
        texts = list(dict.fromkeys(field.name for field in fields if field.name not in files))
        return call(
            optional(self, "_uploads", "Uploads"),
            file=file_class(self) if has_files else "",
            texts=literal(texts) if texts else "",
        )

    def _paging(self, paging: Paging) -> Snippet:
        names = ("items", "parameter", "next", "item_cursor", "has_next", "total_pages")
        keys = {name: literal(list(getattr(paging, name))) for name in names if getattr(paging, name)}
        return call(optional(self, "_pages", "Paging"), quoted(paging.style), **keys, first=paging.first)


def _multiline_literal(text: str) -> Snippet:
    """Return a text as adjacent string literals, one per line."""
    lines = list(map(quoted, text.splitlines(keepends=True)))
    return "".join(lines) if len(lines) < 2 else "(\n" + "".join(f"{INDENT}{line}\n" for line in lines) + ")"
