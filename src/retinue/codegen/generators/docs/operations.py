"""The page of each group, with a section for each operation."""

from collections.abc import Sequence

from retinue.codegen.authoring import (
    Member,
    Operation,
    Paging,
    Payload,
    Projection,
    Reply,
    Requirement,
    Slot,
    Snippet,
    Tag,
    Wire,
)
from retinue.codegen.generators.docs.layout import FOLDER, HOME, INFO, LANGUAGE
from retinue.codegen.generators.docs.markdown import block, blocks, code, line, link, prose, table, text
from retinue.codegen.generators.docs.schemas import Fields, described, json_code, model_link

_PLACES = {"path": "Path parameter", "query": "Query parameter", "header": "Header", "cookie": "Cookie"}
_MEDIA = {"text": "text", "binary": "bytes"}
_FRAMINGS = {
    "lines": "JSON values, one on each line",
    "records": "JSON values, each after a record separator",
    "events": "server-sent events",
    "data": "server-sent events, each with JSON as its data",
    "parts": "parts",
}


class OperationSection(Member):
    """What an operation takes and gives. Its name is its only heading, so that its anchor is unique."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return subject.member.camel

    def render(self, subject: Operation) -> Snippet:
        wire = self.document.wire(subject)
        return blocks(
            f"## {text(self.identifier(subject))}",
            code(_route(subject)),
            "**Deprecated.**" if subject.deprecated else "",
            prose(subject.summary),
            prose(subject.description) if subject.description != subject.summary else "",
            *(self._graphql(wire) if subject.graphql else self._http(wire)),
            *self._calling(),
        )

    def _graphql(self, wire: Wire) -> list[str]:
        parts = [block("graphql", self.subject.graphql.strip())]
        for payload in wire.bodies:
            parts += ["**Variables**", self._payload(payload)]
        for reply in wire.replies:
            for payload in reply.payloads[:1]:
                parts += ["**Each result**" if self.subject.method == "subscription" else "**Result**"]
                parts.append(self._payload(payload))
        return parts

    def _http(self, wire: Wire) -> list[str]:
        operation = self.subject
        parts = ["This is a webhook: the API sends the request to you."] if operation.webhook else []
        if operation.servers:
            parts.append(f"Server: {' or '.join(code(one.url) for one in operation.servers)}.")
        if any(operation.security):
            parts.append(f"Credentials: {', or '.join(map(_credentials, operation.security))}.")
        for place, heading in _PLACES.items():
            fields = Fields(self)
            for slot in wire.at(place):
                fields.add(slot.name, slot.schema, slot.required, _style(slot))
            parts.append(fields.table(heading))
        parts += self._bodies(f"**Body**{'' if operation.body_required else ' (optional)'}", wire.bodies)
        for reply in wire.replies:
            parts += self._reply(reply)
        return parts

    def _reply(self, reply: Reply) -> list[str]:
        is_error = not reply.success and reply.status[0] not in "13"
        status = "Any other status" if reply.status == "default" else reply.status
        label = f"**{'Error' if is_error else 'Response'}: {status}** {line(reply.description)}".rstrip()
        headers = Fields(self)
        for header in reply.headers:
            headers.add(header.name, header.schema, header.required)
        return [label, *self._bodies("Body", reply.payloads), headers.table("Response header")]

    def _bodies(self, label: str, payloads: Sequence[Payload]) -> list[str]:
        """Describe each body once, with all the media types that it may have."""
        media_types: dict[str, list[str]] = {}
        for payload in payloads:
            media_types.setdefault(self._payload(payload), []).append(code(payload.media_type))
        parts = []
        for words, names in media_types.items():
            opening = f"{label} as {' or '.join(names)}:"
            is_short = words.startswith("Type: ")
            parts.append(f"{opening} {words.removeprefix('Type: ')}" if is_short else blocks(opening, words))
        return parts

    def _payload(self, payload: Payload) -> str:
        if not payload.model:
            return f"Type: {_MEDIA.get(payload.medium, 'any')}."
        stream = f"A sequence of {_FRAMINGS[payload.framing.kind]}." if payload.framing else ""
        if payload.model.tag:
            return blocks(stream, described(self, payload.model.schema))
        return blocks(stream, f"Type: {model_link(self, payload.model)}.")

    def _calling(self) -> list[str]:
        if self.subject.webhook:
            return []
        call, parts = self.document.call(self.subject), []
        if call.paging:
            parts.append(f"**Pages.** {_paging(call.paging)}")
        if switch := call.switch:
            parts.append(f"**Streaming.** Set {_input(switch.parameter)} to {json_code(switch.value)}.")
        if call.idempotency_header:
            parts.append(f"**Retries.** The header {code(call.idempotency_header)} makes it safe to repeat.")
        return parts


class GroupPage(Projection[Tag]):
    """The page of a group. Each operation has an example for each client that is being generated."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Tag) -> str:
        return subject.name.pascal

    @staticmethod
    def export_path(subject: Tag) -> str:
        return f"{FOLDER}/operations/{subject.name.kebab}.md"

    def render(self, subject: Tag) -> Snippet:
        rows, sections = [], []
        guides = self.client_guides(self.options.imports)
        for operation in subject.operations:
            name = OperationSection.identifier(operation)
            rows.append(
                [link(text(name), f"#{name.lower()}"), code(_route(operation)), line(_gist(operation))]
            )
            sections.append(self.embed(OperationSection, operation))
            for guide in guides:
                if example := guide.examples.get(operation):
                    client = link(text(guide.generator), f"../{client_page(guide.generator)}")
                    sections += [f"**Example** with {client}:", example]
        contents = table(("Operation", "Request", "Summary"), rows)
        return blocks(f"# {text(subject.name.pascal)} operations", HOME, contents, *sections)


def client_page(generator: str) -> str:
    return f"clients/{generator}.md"


def _route(operation: Operation) -> str:
    return f"{operation.method} {operation.path or operation.item}" if operation.graphql else operation.route


def _gist(operation: Operation) -> str:
    """Return the first sentence about an operation."""
    paragraph = (operation.summary or operation.description).strip().partition("\n\n")[0]
    return "".join(paragraph.partition(". ")[:2])


def _credentials(alternative: Sequence[Requirement]) -> str:
    needs = [
        code(one.scheme.key) + (f" with {' and '.join(map(code, one.scopes))}" if one.scopes else "")
        for one in alternative
    ]
    return " and ".join(needs) or "none"


def _style(slot: Slot) -> str:
    """Return the sentence on how a parameter is written, if that is not plain from its type."""
    if slot.json:
        return "Sent as JSON."
    has_parts = any(one.kind in ("array", "object") for one in (slot.shape, *slot.shape.options))
    if not has_parts and slot.style not in ("label", "matrix"):
        return ""
    return f"Style: `{slot.style}`{', exploded' if slot.explode else ''}."


def _field(keys: Sequence[str]) -> str:
    return code(".".join(keys))


def _input(keys: Sequence[str]) -> str:
    return _field(keys[1:])


def _paging(paging: Paging) -> str:
    words = [f"The items are in {_field(paging.items)}." if paging.items else "The body is a page of items."]
    match paging.style:
        case "cursor":
            sources = [_field(paging.next)] if paging.next else []
            sources += [f"the last item's {_field(paging.item_cursor)}"] if paging.item_cursor else []
            words.append(
                f"For the next page, set {_input(paging.parameter)} to {', or else '.join(sources)}."
            )
        case "url":
            words.append(f"The next page is at the address in {_field(paging.next)}.")
        case "link":
            words.append("The next page is at the `next` address of the `Link` header.")
        case _:
            counted = "items" if paging.style == "offset" else "pages"
            words.append(f"{_input(paging.parameter)} counts {counted} from {paging.first}.")
    if paging.has_next:
        words.append(f"{_field(paging.has_next)} is false on the last page.")
    if paging.total_pages:
        words.append(f"{_field(paging.total_pages)} is the number of pages.")
    return " ".join(words)
