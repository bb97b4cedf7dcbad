"""One operation's line in the catalog."""

import re
from typing import Any

from msgspec import Struct
from msgspec.json import encode

from retinue.codegen.authoring import (
    GeneratorInfo,
    Member,
    NotSupported,
    Operation,
    Snippet,
    Wire,
    fingerprint,
)
from retinue.codegen.generators.tools.arguments import ToolArguments
from retinue.codegen.generators.tools.keywords import Json
from retinue.codegen.generators.tools.limits import (
    DESCRIPTION_CHARACTERS,
    DETAILS_CHARACTERS,
    NAME_CHARACTERS,
)
from retinue.codegen.generators.tools.outline import outline
from retinue.codegen.generators.tools.parameters import security_of
from retinue.codegen.generators.tools.words import shorten

_SAFE_METHODS = ("get", "head", "options", "trace", "query")
_RESERVED = ("api_search", "api_describe", "api_call")


class ToolEnrichment(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings for one operation's tool."""

    name: str | None = None
    description: str | None = None
    hide: bool = False
    pin: dict[str, Any] = {}
    """Fixed values by argument name. The values under `body` are properties of the body."""


class ToolEntry(Member):
    generator = GeneratorInfo("tools")

    @staticmethod
    def identifier(subject: Operation) -> str:
        name = subject.name.slug
        if len(name) > NAME_CHARACTERS:
            return f"{name[: NAME_CHARACTERS - 9].rstrip('_')}_{fingerprint(name)}"
        return f"{name}_" if name in _RESERVED else name

    def render(self, subject: Operation) -> Snippet:
        enrichment: ToolEnrichment = self.enrichment or ToolEnrichment()
        if subject.webhook or subject.method == "subscription":
            raise NotSupported(f"A {'webhook' if subject.webhook else 'subscription'} cannot be called.")
        if enrichment.hide:
            raise NotSupported("An enrichment hides it.")
        wire = self.document.wire(subject)
        arguments = ToolArguments(self.document, subject, enrichment.pin)
        line = {
            "name": self.identifier(subject) if enrichment.name is None else _validated_name(enrichment.name),
            "id": subject.item if subject.item != subject.route else "",
            **_descriptions(subject, enrichment.description),
            "tags": subject.tags,
            "deprecated": subject.deprecated,
            "capabilities": ["network"] if subject.method in _SAFE_METHODS else ["network", "external"],
            "method": subject.method if subject.graphql else subject.method.upper(),
            "path": subject.path if subject.graphql else _path(wire),
            "server": subject.servers[0].default_url if subject.servers else "",
            "graphql": subject.graphql,
            "arguments": arguments.schema(),
            "pinned": enrichment.pin,
            "parameters": arguments.slots,
            "body": arguments.body,
            **self._reply(wire),
            "security": security_of(self.document, subject, wire.parameters),
        }
        return encode({key: value for key, value in line.items() if value}).decode()

    def _reply(self, wire: Wire) -> Json:
        framings = [one.framing for reply in wire.replies for one in reply.payloads if one.framing]
        # A sequence that an argument asks for is not the usual answer.
        switch = self.document.call(self.subject).switch if framings else None
        payloads = [
            next((one for one in reply.payloads if not (switch and one.framing)), reply.payloads[0])
            for reply in wire.replies
            if reply.success and reply.payloads
        ]
        types = dict.fromkeys(payload.media_type for payload in payloads)
        model = next((payload.model for payload in payloads if payload.model), None)
        return {
            "framing": next((one.kind for one in framings if one.kind in ("data", "lines", "records")), ""),
            "accept": ", ".join(name.strip() for name in types if name.isascii() and name.isprintable()),
            "returns": outline(self.document, model.schema) if model else "",
        }


def _validated_name(name: str) -> str:
    if not re.fullmatch(f"[A-Za-z0-9_-]{{1,{NAME_CHARACTERS}}}", name):
        raise ValueError(f"`name` must be 1 to {NAME_CHARACTERS} letters, digits, `_` or `-`, all in ASCII.")
    if name in _RESERVED:
        raise ValueError(f"The name `{name}` belongs to one of Retinue's own tools. Choose another.")
    return name


def _descriptions(operation: Operation, override: str | None) -> Json:
    """Return a tool's `description` and `details`. An `override` replaces all of the document's text."""
    if override is not None:
        return {"description": override}
    details = shorten(operation.description, DETAILS_CHARACTERS)
    description = shorten(operation.summary.strip() or details, DESCRIPTION_CHARACTERS)
    if details == description or not (operation.summary.strip() or description.endswith("…")):
        details = details.removeprefix(description).lstrip()
    return {"description": description, "details": details}


def _path(wire: Wire) -> str:
    return f"{wire.template}?{wire.query}" if wire.query else wire.template
