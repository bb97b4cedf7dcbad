"""An operation's function: its signature, and the description that it passes to the run-time files."""

from retinue.codegen.authoring import Operation, Payload, Reply, Snippet, Wire, listed, quoted
from retinue.codegen.generators.fetch.runtime import safe_name, server_literal
from retinue.codegen.generators.fetch.signature import (
    FetchError,
    FetchInput,
    FetchProjection,
    needs_input,
)
from retinue.codegen.generators.typescript_wire import (
    GROUPS,
    block,
    bodies_of,
    body_type,
    callable_name,
    mask_member,
    media_type,
    operation_comment,
    payload_literal,
    publish_runtime,
    record,
    security_literal,
    slots_literal,
    status_key,
)
from retinue.codegen.generators.zod import ZodSchema
from retinue.codegen.lang.typescript import INDENT


class FetchFunction(FetchProjection):
    """The function that calls one operation."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return safe_name(callable_name(subject))

    def render(self, subject: Operation) -> Snippet:
        wire = self.wire()
        self.register("fetch/client.ts", "type * as client")
        self.register("fetch/transport.ts", "* as transport")
        name, doc = self.identifier(subject), operation_comment(subject)
        input_type = self.insert(FetchInput, subject)
        error = self.insert(FetchError, subject)
        optional = "" if needs_input(self.document, subject) else "?"

        def signature(parameter: Snippet, options: Snippet, result: Snippet) -> Snippet:
            return f"export function {name}(\n  {parameter},\n  {options},\n): client.Call<{result}, {error}>"

        successes = [reply for reply in wire.replies if reply.success]
        parameter = f"input{optional}: {input_type}"
        head = doc + signature(parameter, "options?: client.Options", self._result(successes))
        if choices := self._accept_choices(successes):
            # The default signature is the last overload, since `ReturnType` sees only that one.
            explicit = f"input: {input_type}{' | undefined' if optional else ''}"
            overloads = [
                signature(explicit, f"options: client.Options & {{ accept: {' | '.join(types)} }}", result)
                for result, types in choices.items()
            ]
            head = ";\n".join([*overloads, head, signature(parameter, "options?: client.Options", "unknown")])
        if subject.graphql:
            sender, members = "graphql", self._query(wire)
        else:
            sender, members = "send", self._request(wire)
        call = f"return transport.{sender}(input, options, {block([f'{member},' for member in members])});"
        return f"{head} {block([call])}"

    def _result(self, successes: list[Reply], accept: str = "") -> Snippet:
        """Return the type of a successful result, when the caller asks for the media type `accept`."""
        types = []
        for reply in successes:
            chosen = [payload for payload in reply.payloads if payload.media_type == accept] or reply.payloads
            types.append(body_type(self, chosen[0]) if chosen else "undefined")
        return " | ".join(dict.fromkeys(types)) or "unknown"

    def _accept_choices(self, successes: list[Reply]) -> dict[Snippet, list[Snippet]]:
        """Return the media types that a caller may ask for, grouped by the type of the result."""
        choices: dict[Snippet, list[Snippet]] = {}
        if any(len(reply.payloads) > 1 for reply in successes):
            payloads = {payload.media_type: payload for reply in successes for payload in reply.payloads}
            for name in sorted(payloads, key=lambda name: name.count("*")):
                choices.setdefault(self._result(successes, name), []).append(media_type(payloads[name]))
        return choices

    def _query(self, wire: Wire) -> list[Snippet]:
        """Return the members of the `Query` in `transport.ts` for a GraphQL operation."""
        members = [f"field: {quoted(self.subject.path)}", f"query: {_text_block(self.subject.graphql)}"]
        for member_name, payloads in (("variables", wire.bodies), ("result", wire.replies[0].payloads)):
            if payloads:
                members += self._schema(payloads[0], member_name)
        return members

    def _request(self, wire: Wire) -> list[Snippet]:
        """Return the members of the `Operation` in `transport.ts` for an HTTP operation."""
        operation = self.subject
        members = [f'method: "{operation.method.upper()}"', f"path: {quoted(wire.template)}"]
        if wire.query:
            members.append(f"search: {quoted(wire.query)}")
        if operation.servers:
            members.append(f"server: {server_literal(operation.servers[0])}")
        sendable = [
            [requirement for requirement in alternative if requirement.scheme.kind != "other"]
            for alternative in operation.security
        ]
        if any(sendable):
            members.append(f"security: {security_literal(filter(None, sendable))}")
        return [*members, *self._parameters(wire), *self._bodies(wire), *self._replies(wire)]

    def _parameters(self, wire: Wire) -> list[Snippet]:
        styles, schemas = [], []
        for place, model in self.subject.parameter_models.items():
            slots = wire.at(place)
            if described_slots := slots_literal(slots, to_read=False):
                styles.append(f"{GROUPS[place]}: {described_slots}")
            if self.options.validate and slots:
                schemas.append(f"{GROUPS[place]}: {self.insert(ZodSchema, self.document.models[model])}")
        tables = {"parameters": styles, "schemas": schemas}
        return [f"{name}: {record(entries)}" for name, entries in tables.items() if entries]

    def _bodies(self, wire: Wire) -> list[Snippet]:
        bodies = bodies_of(wire, self.subject)
        members = []
        if bodies and self.subject.body_required and self.options.validate:
            members.append("needsBody: true")
        described = [(payload, [*self._schema(payload), *mask_member(self, payload)]) for payload in bodies]
        if any(
            self.options.validate or extras or payload.media_type != "application/json"
            for payload, extras in described
        ):
            payloads = [
                payload_literal(self, payload, *extras, to_read=False) for payload, extras in described
            ]
            members.append(listed("bodies: [", payloads, "]", INDENT))
        return members

    def _replies(self, wire: Wire) -> list[Snippet]:
        preferred = [
            reply.payloads[0].media_type for reply in wire.replies if reply.success and reply.payloads
        ]
        accept = ", ".join(dict.fromkeys(name for name in preferred if name.isascii() and name.isprintable()))
        members = [f"accept: {quoted(accept.strip())}"] if accept else []
        media = {payload.medium for reply in wire.replies for payload in reply.payloads}
        has_empty_success = any(
            reply.success and not reply.payloads and reply.status != "204" for reply in wire.replies
        )
        has_sequence = any(payload.framing for reply in wire.replies for payload in reply.payloads)
        if (
            has_sequence
            or media - {"json"}
            or (media and self.options.validate)
            or (accept and has_empty_success)
        ):
            replies = []
            for reply in wire.replies:
                payloads = [self._reply(payload) for payload in reply.payloads]
                replies.append(listed(f"{status_key(reply)}: [", payloads, "]", INDENT))
            members.append(f"replies: {record(replies)}")
        return members

    def _reply(self, payload: Payload) -> Snippet:
        extras = self._schema(payload)
        if payload.medium in ("form", "multipart"):
            publish_runtime(self, "fetch", "decoding.ts")
            self.register("fetch/decoding.ts", "* as decoding")
            extras.append("decode: decoding.form")
        return payload_literal(self, payload, *extras, to_read=True)

    def _schema(self, payload: Payload, member_name: str = "schema") -> list[Snippet]:
        if payload.model and self.options.validate:
            return [f"{member_name}: {self.insert(ZodSchema, payload.model)}"]
        return []


def _text_block(text: str) -> Snippet:
    """Return a query as a template literal.

    Indenting would change a GraphQL block string, so a query that has one stays on one line.
    """
    if '"""' in text or not text.replace("\n", "").isprintable():
        return quoted(text)
    return "`" + text.strip().replace("\\", "\\\\").replace("`", "\\`").replace("${", "\\${") + "`"
