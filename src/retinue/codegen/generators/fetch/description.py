"""Describes an operation to `transport.ts`, with only the steps that it needs."""

import re
from typing import Any

from msgspec.structs import replace

from retinue.codegen.authoring import (
    Operation,
    Payload,
    Projection,
    Ref,
    Requirement,
    Schema,
    Shape,
    Slot,
    Snippet,
    String,
    fields_of,
    listed,
    quoted,
)
from retinue.codegen.generators.fetch.publishing import use
from retinue.codegen.generators.fetch.signature import header_kinds, is_stream, replies_of, streams_by_default
from retinue.codegen.generators.typescript_wire import (
    GROUPS,
    INHERITED,
    bigint_parser,
    bigint_places,
    bodies_of,
    date_places,
    integer_places,
    mask_function,
    mask_member,
    payload_literal,
    record,
    slots_literal,
    status_key,
    validator_of,
    with_dates,
)
from retinue.codegen.lang.typescript import INDENT, key, literal

_SCALARS = ("string", "integer", "number", "boolean")


def input_keys(operation: Operation, keys: tuple[str, ...]) -> list[str]:
    """Return the keys that lead to a request's value in the function's first argument."""
    if operation.graphql or not keys:
        return list(keys[1:])
    return [GROUPS.get(keys[0], keys[0]), *keys[1:]]


class Description:
    """The members of an operation's `Operation` in `transport.ts`, or of its `Query` in `graphql.ts`."""

    def __init__(self, projection: Projection[Any], operation: Operation) -> None:
        self._projection, self._operation = projection, operation
        self._document = document = projection.document
        self._wire, self._call = document.wire(operation), document.call(operation)
        self._bodies = bodies_of(self._wire, operation)
        self._is_strict = projection.options.strict
        self._validates = projection.options.validate or self._is_strict

    def of_request(self) -> list[Snippet]:
        operation = self._operation
        members = [f'method: "{operation.method.upper()}"', f"path: {quoted(self._wire.template)}"]
        write = [*self._checks(), *self._server(), *self._parameters(), *self._security(), *self._switch()]
        finish = [*self._cookies(), *self._body()]
        if any(len(reply.payloads) > 1 for reply in self._wire.replies if reply.success):
            finish.append(self._name("request.accept"))
        if header := self._call.idempotency_header:
            finish.append(self._step("request.idempotent", quoted(header)))
        if operation.method not in ("get", "head") or not self._call.repeatable:
            expects_302 = any(reply.status in ("302", "3XX") for reply in self._wire.replies)
            finish.append(self._step("request.redirects", "true" if expects_302 else ""))
        return [*members, *self._accept(), *self._steps(write, finish), *self._reading()]

    def of_query(self) -> list[Snippet]:
        operation, result = self._operation, self._wire.replies[0].payloads[0]
        members = [f"name: {quoted(operation.operation_name)}"]
        if operation.path:
            members.append(f"field: {quoted(operation.path)}")
        members.append(f"query: {_text_block(operation.graphql)}")
        members += self._steps([*self._checks(), *self._server()], [])
        if result.model and self._is_strict:
            schema = validator_of(self._projection, result.model)
            members.append(
                f"check: {self._step('validation.reply', schema, quoted(operation.path or 'data'))}"
            )
        return members

    def _name(self, name: str) -> Snippet:
        """Return the reference to `module.export` of the run-time files."""
        module, _, export = name.partition(".")
        return f"{use(self._projection, module)}.{export}"

    def _step(self, name: str, *arguments: Snippet) -> Snippet:
        given = list(filter(None, arguments))
        if len(given) == 1:
            return f"{self._name(name)}({given[0]})"
        return listed(f"{self._name(name)}(", given, ")", INDENT)

    def _steps(self, write: list[Snippet], finish: list[Snippet]) -> list[Snippet]:
        lists = {"write": write, "finish": finish}
        members = ["repeatable: true"] if self._call.repeatable else []
        return members + [listed(f"{name}: [", steps, "]", INDENT) for name, steps in lists.items() if steps]

    def _checks(self) -> list[Snippet]:
        """Return the steps that refuse an input before anything is sent."""
        projection, models = self._projection, self._document.models
        groups = {
            GROUPS[place]: models[name]
            for place, name in self._operation.parameter_models.items()
            if self._wire.at(place)
        }
        schemas = {name: [model.schema] for name, model in groups.items()}
        schemas["body"] = [payload.model.schema for payload in self._bodies if payload.model]
        places = {name: found for name, one in schemas.items() if (found := integer_places(projection, one))}
        steps = [self._step("integers.ofInput", literal(places))] if places else []
        if groups and self._validates:
            table = record([f"{name}: {validator_of(projection, one)}" for name, one in groups.items()])
            header = self._call.idempotency_header
            steps.append(self._step("validation.parameters", table, header and quoted(header)))
        if self._bodies and self._validates:
            payloads = [self._checked(payload) for payload in self._bodies]
            is_required = literal(self._operation.body_required)
            if self._operation.graphql:
                return [*steps, self._step("validation.variables", self._schema(self._bodies[0]))]
            steps.append(self._step("validation.body", is_required, *payloads))
        return steps

    def _schema(self, payload: Payload) -> Snippet:
        return validator_of(self._projection, payload.model) if payload.model else ""

    def _checked(self, payload: Payload) -> Snippet:
        schema = [f"schema: {self._schema(payload)}"] if payload.model else []
        bare = replace(payload, fields=(), cases=(), framing=None)
        extras = [*schema, *mask_member(self._projection, payload)]
        return payload_literal(self._projection, bare, *extras, to_read=False)

    def _server(self) -> list[Snippet]:
        server = next(iter(self._operation.servers or self._document.servers), None)
        steps = []
        if server and (self._operation.servers or "{" in server.url):
            usual = {name: variable.default for name, variable in server.variables.items()}
            steps.append(self._step("request.server", quoted(server.url), literal(usual) if usual else ""))
        is_whole = server and re.match(r"\w+:", server.default_url)
        return steps if is_whole else [*steps, self._name("request.needsServer")]

    def _parameters(self) -> list[Snippet]:
        steps = [self._step("request.fixedQuery", quoted(self._wire.query))] if self._wire.query else []
        for place in ("path", "query", "header"):
            if not (slots := self._wire.at(place)):
                continue
            styles = slots_literal(slots, to_read=False)
            if place == "header":
                steps.append(self._step("request.headers", styles))
            elif styles or not all(map(_is_simple, slots)) or (place == "path" and self._has_unusual_path()):
                steps.append(self._step(f"request.styled{place.title()}", styles))
            else:
                steps.append(self._name(f"request.{place}"))
        return steps

    def _has_unusual_path(self) -> bool:
        """Whether a placeholder is only a part of a segment, or has a name that every object inherits."""
        is_inherited = any(slot.name in INHERITED for slot in self._wire.at("path"))
        return is_inherited or bool(re.search(r"[^/]\{|\}[^/]", self._wire.template))

    def _cookies(self) -> list[Snippet]:
        slots = self._wire.at("cookie")
        schemes = (one.scheme for alternative in self._operation.security for one in alternative)
        if not (slots or any(scheme.kind == "key" and scheme.place == "cookie" for scheme in schemes)):
            return []
        return [self._step("request.cookies", slots_literal(slots, to_read=False))]

    def _security(self) -> list[Snippet]:
        sendable = (
            [self._requirement(one) for one in alternative if one.scheme.kind != "other"]
            for alternative in self._operation.security
        )
        alternatives = list(filter(None, sendable))
        is_inherited = any(one.scheme.key in INHERITED for each in self._operation.security for one in each)
        if len(alternatives) == 1 and len(alternatives[0]) == 1 and not is_inherited:
            return [self._step("auth.only", *alternatives[0][0])]
        lists = [listed("[", [f"[{', '.join(parts)}]" for parts in one], "]", INDENT) for one in alternatives]
        return [self._step("auth.first", *lists)] if lists else []

    def _requirement(self, requirement: Requirement) -> list[Snippet]:
        scheme = requirement.scheme
        if scheme.token_url:
            kind = self._step("oauth.token", quoted(scheme.token_url))
        elif scheme.kind == "key":
            kind = self._step(f"auth.{scheme.place}", quoted(scheme.parameter))
        else:
            kind = self._name(f"auth.{scheme.kind}")
        return [
            quoted(scheme.key),
            kind,
            *([literal(list(requirement.scopes))] if requirement.scopes else []),
        ]

    def _switch(self) -> list[Snippet]:
        steps = [self._name("responses.whole")] if self._may_stream_undeclared() else []
        if not (switch := self._call.switch):
            return steps
        keys, value = literal(input_keys(self._operation, switch.parameter)), literal(switch.value)
        usual = value if streams_by_default(self._document, self._operation, switch) else ""
        return [*steps, self._step("streams.when", keys, value, self._reply(switch.payload), usual)]

    def _may_stream_undeclared(self) -> bool:
        """Whether the result is JSON, although the operation has the input `stream`."""
        names = {slot.name for slot in self._wire.at("query")}
        if self._bodies and (model := self._bodies[0].model):
            names.update(fields_of(self._document, model.schema))
        if "stream" not in names:
            return False
        successes = (reply for reply in replies_of(self._document, self._operation) if reply.success)
        payloads = [one for reply in successes for one in reply.payloads]
        return bool(payloads) and all(one.medium == "json" and not one.framing for one in payloads)

    def _body(self) -> list[Snippet]:
        projection, bodies = self._projection, self._bodies
        if [payload.media_type for payload in bodies] == ["application/json"]:
            mask = mask_function(projection, bodies[0])
            return [*([self._step("request.mask", mask)] if mask else []), self._name("request.json")]
        payloads = [
            payload_literal(projection, payload, *mask_member(projection, payload), to_read=False)
            for payload in bodies
        ]
        return [self._step("bodies.write", *payloads)] if payloads else []

    def _accept(self) -> list[Snippet]:
        if self._call.only_redirects:
            return []
        replies = replies_of(self._document, self._operation)
        preferred = [reply.payloads[0].media_type for reply in replies if reply.success and reply.payloads]
        accept = ", ".join(dict.fromkeys(name for name in preferred if name.isascii() and name.isprintable()))
        return [f"accept: {quoted(accept.strip())}"] if accept else []

    def _reading(self) -> list[Snippet]:
        members = []
        if kinds := header_kinds(self._document, self._operation):
            table = record([f"{key(name)}: {literal(kind)}" for name, kind in kinds.items()])
            members.append(f"declared: {self._step('headers.read', table)}")
        replies = replies_of(self._document, self._operation)
        if self._is_simply_json():
            schemas = [one.model.schema for reply in replies for one in reply.payloads if one.model]
            parse = self._parser(schemas)
            return [*members, f"parse: {parse}"] if parse else members
        entries = [
            listed(
                f"{status_key(reply)}: [",
                [self._reply(one, reply.success) for one in reply.payloads],
                "]",
                INDENT,
            )
            for reply in replies
        ]
        return [*members, f"read: {self._step('responses.read', record(entries))}"]

    def _is_simply_json(self) -> bool:
        """Whether every success is JSON or a 204, and every error JSON, with nothing to check or convert."""
        replies = replies_of(self._document, self._operation)
        payloads = [payload for reply in replies for payload in reply.payloads]
        successes = [reply for reply in replies if reply.success and reply.status != "204"]
        if self._is_strict or not successes or not all(reply.payloads for reply in successes):
            return False
        return all(
            one.medium == "json"
            and not (one.framing or self._is_string(one))
            and not (one.model and bigint_places(self._projection, one.model.schema))
            and not (one.model and date_places(self._projection, one.model.schema))
            for one in payloads
        )

    def _is_string(self, payload: Payload) -> bool:
        """Whether a JSON body is only a string."""
        if (
            payload.medium != "json"
            or not payload.model
            or date_places(self._projection, payload.model.schema)
        ):
            return False
        parts = list(self._document.unfolded(payload.model.schema))
        return all(isinstance(one, Ref | String) and not one.nullable for one in parts)

    def _parser(self, schemas: list[Schema], inner: Snippet = "", *, of_items: bool = False) -> Snippet:
        places = integer_places(self._projection, schemas)
        name = "integers.around" if inner or of_items else "integers.parser"
        return self._step(name, literal(places), inner) if places else inner

    def _reply(self, payload: Payload, is_success: bool = False) -> Snippet:
        extras = ["isString: true"] if self._is_string(payload) else []
        if payload.medium in ("form", "multipart"):
            decode = self._name("decoding.form")
            if payload.model:
                decode = with_dates(self._projection, "decoder", payload.model.schema, decode)
            extras.append(f"decode: {decode}")
        if is_success and is_stream(payload):
            extras.append(f"stream: {self._name('streams.open')}")
        schemas = [payload.model.schema] if payload.model and payload.medium == "json" else []
        parse = self._parser(
            schemas, bigint_parser(self._projection, payload), of_items=bool(payload.framing)
        )
        if schemas:
            parse = with_dates(self._projection, "parser", payload.item or schemas[0], parse)
        if parse:
            extras.append(f"parse: {parse}")
        if payload.model and self._is_strict:
            extras.append(f"check: {self._step('validation.reply', self._schema(payload))}")
        return payload_literal(self._projection, payload, *extras, to_read=True)


def _is_scalar(shape: Shape) -> bool:
    return all(one.kind in _SCALARS for one in shape.options or [shape])


def _is_simple(slot: Slot) -> bool:
    """Whether a parameter is a scalar or, in the query, a list of them."""
    items = slot.shape.items if slot.place == "query" and slot.shape.kind == "array" else None
    return _is_scalar(items or slot.shape)


def _text_block(text: str) -> Snippet:
    """Return a query as a template literal.

    Indenting would change a GraphQL block string, so a query that has one stays on one line.
    """
    if '"""' in text or not text.replace("\n", "").isprintable():
        return quoted(text)
    return "`" + text.strip().replace("\\", "\\\\").replace("`", "\\`").replace("${", "\\${") + "`"
