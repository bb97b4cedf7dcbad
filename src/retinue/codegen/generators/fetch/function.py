"""An operation's function: a signature, and a description for the run-time files."""

from retinue.codegen.authoring import Operation, Payload, Reply, Snippet, Wire, listed, quoted
from retinue.codegen.generators.fetch.runtime import server_literal, unclaimed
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
    @staticmethod
    def identifier(subject: Operation) -> str:
        return unclaimed(callable_name(subject))

    def render(self, subject: Operation) -> Snippet:
        wire = self.wire()
        self.register("fetch/client.ts", "type * as client")
        self.register("fetch/transport.ts", "* as transport")
        name, doc = self.identifier(subject), operation_comment(subject)
        arguments, error = self.insert(FetchInput, subject), self.insert(FetchError, subject)
        optional = "" if needs_input(self.document, subject) else "?"

        def signature(given: Snippet, options: Snippet, result: Snippet) -> Snippet:
            return f"export function {name}(\n  {given},\n  {options},\n): client.Call<{result}, {error}>"

        successes = [reply for reply in wire.replies if reply.success]
        given = f"input{optional}: {arguments}"
        head = doc + signature(given, "options?: client.Options", self._result(successes))
        if choices := self._choices(successes):
            # The usual signature is the last, which is the one that `ReturnType` sees.
            first = f"input: {arguments}{' | undefined' if optional else ''}"
            overloads = [
                signature(first, f"options: client.Options & {{ accept: {' | '.join(types)} }}", result)
                for result, types in choices.items()
            ]
            head = ";\n".join([*overloads, head, signature(given, "options?: client.Options", "unknown")])
        verb, members = ("graphql", self._query(wire)) if subject.graphql else ("send", self._request(wire))
        call = f"return transport.{verb}(input, options, {block([f'{member},' for member in members])});"
        return f"{head} {block([call])}"

    def _result(self, successes: list[Reply], accept: str = "") -> Snippet:
        types = [
            body_type(self, next((one for one in payloads if one.media_type == accept), payloads[0]))
            if (payloads := reply.payloads)
            else "undefined"
            for reply in successes
        ]
        return " | ".join(dict.fromkeys(types)) or "unknown"

    def _choices(self, successes: list[Reply]) -> dict[Snippet, list[Snippet]]:
        """The media types that a caller may ask for, by the result that they give."""
        choices: dict[Snippet, list[Snippet]] = {}
        if any(len(reply.payloads) > 1 for reply in successes):
            offered = {one.media_type: one for reply in successes for one in reply.payloads}
            for name in sorted(offered, key=lambda name: name.count("*")):
                choices.setdefault(self._result(successes, name), []).append(media_type(offered[name]))
        return choices

    def _query(self, wire: Wire) -> list[Snippet]:
        members = [f"field: {quoted(self.subject.path)}", f"query: {_text_block(self.subject.graphql)}"]
        for role, payloads in (("variables", wire.bodies), ("result", wire.replies[0].payloads)):
            members += self._schema(payloads[0], role) if payloads else ()
        return members

    def _request(self, wire: Wire) -> list[Snippet]:
        operation = self.subject
        members = [f'method: "{operation.method.upper()}"', f"path: {quoted(wire.template)}"]
        if wire.query:
            members.append(f"search: {quoted(wire.query)}")
        if operation.servers:
            members.append(f"server: {server_literal(operation.servers[0])}")
        sendable = [[one for one in all_of if one.scheme.kind != "other"] for all_of in operation.security]
        if any(sendable):
            members.append(f"security: {security_literal(filter(None, sendable))}")
        return [*members, *self._parameters(wire), *self._bodies(wire), *self._replies(wire)]

    def _parameters(self, wire: Wire) -> list[Snippet]:
        styles, schemas = [], []
        for place, model in self.subject.parameter_models.items():
            slots = wire.at(place)
            if unusual := slots_literal(slots, to_read=False):
                styles.append(f"{GROUPS[place]}: {unusual}")
            if self.options.validate and slots:
                schemas.append(f"{GROUPS[place]}: {self.insert(ZodSchema, self.document.models[model])}")
        return [
            f"{role}: {record(all_)}" for role, all_ in (("parameters", styles), ("schemas", schemas)) if all_
        ]

    def _bodies(self, wire: Wire) -> list[Snippet]:
        bodies = bodies_of(wire, self.subject)
        members = (
            ["needsBody: true"] if bodies and self.subject.body_required and self.options.validate else []
        )
        described = [(one, [*self._schema(one), *mask_member(self, one)]) for one in bodies]
        if any(
            self.options.validate or more or one.media_type != "application/json" for one, more in described
        ):
            payloads = [payload_literal(self, one, *more, to_read=False) for one, more in described]
            members.append(listed("bodies: [", payloads, "]", INDENT))
        return members

    def _replies(self, wire: Wire) -> list[Snippet]:
        preferred = [
            reply.payloads[0].media_type for reply in wire.replies if reply.success and reply.payloads
        ]
        accept = ", ".join(dict.fromkeys(one for one in preferred if one.isascii() and one.isprintable()))
        members = [f"accept: {quoted(accept.strip())}"] if accept else []
        media = {one.medium for reply in wire.replies for one in reply.payloads}
        bare = any(one.success and not one.payloads and one.status != "204" for one in wire.replies)
        if media - {"json"} or (media and self.options.validate) or (accept and bare):
            replies = [
                listed(f"{status_key(reply)}: [", [self._reply(one) for one in reply.payloads], "]", INDENT)
                for reply in wire.replies
            ]
            members.append(f"replies: {record(replies)}")
        return members

    def _reply(self, payload: Payload) -> Snippet:
        more = self._schema(payload)
        if payload.medium in ("form", "multipart"):
            publish_runtime(self, "fetch", "decoding.ts")
            self.register("fetch/decoding.ts", "* as decoding")
            more.append("decode: decoding.form")
        return payload_literal(self, payload, *more, to_read=True)

    def _schema(self, payload: Payload, role: str = "schema") -> list[Snippet]:
        if payload.model and self.options.validate:
            return [f"{role}: {self.insert(ZodSchema, payload.model)}"]
        return []


def _text_block(text: str) -> Snippet:
    """Indenting changes a block string, so a query that has one stays on one line."""
    if '"""' in text or not text.replace("\n", "").isprintable():
        return quoted(text)
    return "`" + text.strip().replace("\\", "\\\\").replace("`", "\\`").replace("${", "\\${") + "`"
