"""Describes an operation as the `Route` that `serving.ts` serves."""

from typing import ClassVar

from retinue.codegen.authoring import Operation, Payload, Snippet, Wire, listed, quoted
from retinue.codegen.generators.typescript_server.outlines import ModelOutline, outline_member
from retinue.codegen.generators.typescript_server.signature import ServerProjection, stream_switch
from retinue.codegen.generators.typescript_wire import (
    GROUPS,
    bigint_parser,
    block,
    bodies_of,
    integer_places,
    mask_member,
    method_name,
    payload_literal,
    publish_runtime,
    record,
    security_literal,
    selectors_literal,
    slots_literal,
    status_key,
    validator_of,
)
from retinue.codegen.lang.typescript import INDENT, literal


class ServerRoute(ServerProjection):
    """An operation's `Route` constant."""

    outline: ClassVar[type[ModelOutline]]

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.camel}Route"

    def render(self, subject: Operation) -> Snippet:
        wire = self.wire()
        self.register(f"{self.generator.name}/server.ts", "type * as server")
        members = [
            f"service: {quoted(subject.tag.camel)}",
            f"operation: {quoted(method_name(subject))}",
            f'method: "{subject.method.upper()}"',
            f"path: {quoted(wire.template)}",
        ]
        if wire.selectors:
            members.append(f"selectors: {selectors_literal(wire)}")
        if any(subject.security):
            members.append(f"security: {security_literal(subject.security)}")
        members += [*self._parameters(wire), *self._bodies(wire), *self._replies(wire)]
        route = block([f"{member}," for member in members])
        return f"export const {self.identifier(subject)}: server.Route = {route};"

    def _parameters(self, wire: Wire) -> list[Snippet]:
        groups = []
        for place, model in self.subject.parameter_models.items():
            if slots := slots_literal(wire.at(place), to_read=True):
                schema = validator_of(self, self.document.models[model])
                groups.append(f"{GROUPS[place]}: {record([f'slots: {slots}', f'schema: {schema}'])}")
        members = [f"parameters: {record(groups)}"] if groups else []
        if any(
            slot.style == "querystring" or (slot.explode and slot.shape.kind in ("object", "union"))
            for slot in wire.parameters
        ):
            # An object that allows any property would take API keys and the fixed query for properties.
            schemes = [
                requirement.scheme for alternative in self.subject.security for requirement in alternative
            ]
            names = {scheme.parameter for scheme in schemes if scheme.place != "header"}
            names |= {selector.name for selector in wire.selectors if selector.place == "query"}
            if names:
                members.append(f"reserved: {literal(sorted(names))}")
        return members

    def _bodies(self, wire: Wire) -> list[Snippet]:
        if not (bodies := bodies_of(wire, self.subject)):
            return []
        members = [listed("bodies: [", [self._body(payload) for payload in bodies], "]", INDENT)]
        return [*members, "needsBody: true"] if self.subject.body_required else members

    def _body(self, payload: Payload) -> Snippet:
        schema = [f"schema: {validator_of(self, payload.model)}"] if payload.model else []
        parse = [f"parse: {parser}"] if (parser := self._parser(payload)) else []
        return payload_literal(self, payload, *schema, *parse, *mask_member(self, payload), to_read=True)

    def _parser(self, payload: Payload) -> Snippet:
        """Return the function that reads JSON without rounding an integer, if the body has any."""
        exact = bigint_parser(self, payload)
        schemas = [payload.model.schema] if payload.model and payload.medium == "json" else []
        if not (places := integer_places(self, schemas)):
            return exact
        publish_runtime(self, self.generator.name, "integers.ts")
        self.register(f"{self.generator.name}/integers.ts", "* as $integers")
        return f"$integers.around({', '.join(filter(None, [literal(places), exact]))})"

    def _replies(self, wire: Wire) -> list[Snippet]:
        replies, is_plain = [], True
        for reply in wire.replies:
            payloads = []
            for payload in reply.payloads:
                more = [*mask_member(self, payload), *outline_member(self, self.outline, payload)]
                if payload in reply.streamable:
                    more.append(f"sender: {self.streaming()}.{'items' if payload.framing else 'bytes'}")
                is_plain = is_plain and payload.media_type == "application/json" and not more
                payloads.append(payload_literal(self, payload, *more, to_read=False))
            replies.append(listed(f"{status_key(reply)}: [", payloads, "]", INDENT))
        members = [] if is_plain else [f"replies: {record(replies)}"]
        if switch := stream_switch(self.document, self.subject):
            place, *keys = switch.parameter
            members.append(f"switch: {literal([[GROUPS.get(place, place), *keys], switch.value])}")
        return members
