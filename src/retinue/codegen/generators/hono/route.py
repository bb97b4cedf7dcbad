"""An operation as the data from which `server.ts` serves it."""

from urllib.parse import unquote_plus

from retinue.codegen.authoring import Operation, Payload, Snippet, Wire, listed, quoted
from retinue.codegen.generators.hono.signature import HonoProjection
from retinue.codegen.generators.typescript_wire import (
    GROUPS,
    block,
    bodies_of,
    callable_name,
    mask_member,
    payload_literal,
    record,
    security_literal,
    slots_literal,
    status_key,
)
from retinue.codegen.generators.zod import ZodSchema
from retinue.codegen.lang.typescript import INDENT, literal


class HonoRoute(HonoProjection):
    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.camel}Route"

    def render(self, subject: Operation) -> Snippet:
        wire = self.wire()
        self.register("hono/server.ts", "type * as server")
        members = [
            f"service: {quoted(subject.tag.camel)}",
            f"operation: {quoted(callable_name(subject))}",
            f'method: "{subject.method.upper()}"',
            f"path: {quoted(wire.template)}",
        ]
        if any(subject.security):
            members.append(f"security: {security_literal(subject.security)}")
        members += [*self._parameters(wire), *self._bodies(wire), *self._replies(wire)]
        route = block([f"{member}," for member in members])
        return f"export const {self.identifier(subject)}: server.Route = {route};"

    def _parameters(self, wire: Wire) -> list[Snippet]:
        groups = []
        for place, model in self.subject.parameter_models.items():
            if slots := slots_literal(wire.at(place), to_read=True):
                schema = self.insert(ZodSchema, self.document.models[model])
                groups.append(f"{GROUPS[place]}: {record([f'slots: {slots}', f'schema: {schema}'])}")
        members = [f"parameters: {record(groups)}"] if groups else []
        if any(slot.explode and slot.shape.kind in ("object", "union") for slot in wire.parameters):
            # An open object would take these for its own.
            schemes = [one.scheme for all_of in self.subject.security for one in all_of]
            names = {scheme.parameter for scheme in schemes if scheme.place != "header"}
            names |= {unquote_plus(pair.partition("=")[0]) for pair in wire.query.split("&") if pair}
            members += [f"reserved: {literal(sorted(names))}"] if names else ()
        return members

    def _bodies(self, wire: Wire) -> list[Snippet]:
        if not (bodies := bodies_of(wire, self.subject)):
            return []
        members = [listed("bodies: [", [self._body(one) for one in bodies], "]", INDENT)]
        return [*members, "needsBody: true"] if self.subject.body_required else members

    def _body(self, payload: Payload) -> Snippet:
        schema = [f"schema: {self.insert(ZodSchema, payload.model)}"] if payload.model else []
        return payload_literal(self, payload, *schema, *mask_member(self, payload), to_read=True)

    def _replies(self, wire: Wire) -> list[Snippet]:
        offered = [one for reply in wire.replies for one in reply.payloads]
        if all(one.media_type == "application/json" and not mask_member(self, one) for one in offered):
            return []
        replies = []
        for reply in wire.replies:
            payloads = [
                payload_literal(self, one, *mask_member(self, one), to_read=False) for one in reply.payloads
            ]
            replies.append(listed(f"{status_key(reply)}: [", payloads, "]", INDENT))
        return [f"replies: {record(replies)}"]
