"""What an operation's method returns."""

import re
from typing import Any

from retinue.codegen.authoring import (
    Document,
    File,
    Operation,
    Payload,
    Projection,
    Snippet,
    String,
    snake,
)
from retinue.codegen.generators.python_http.annotations import choices_of, either, payload_type

REDIRECTED = Payload("*/*", "application/octet-stream", "binary", None)
"""The result of an operation that declares only a redirect."""
_FILE_WORDS = re.compile(r"(?:^|_)(?:download|content|file|attachment|raw|export)s?(?:_|$)")


class Results:
    """The bodies of an operation's successes."""

    def __init__(self, document: Document, operation: Operation) -> None:
        self._document, self._operation = document, operation
        call = document.call(operation)
        self.switch = call.switch
        declared = [reply.payloads for reply in document.wire(operation).replies if reply.success]
        self._by_status = [(REDIRECTED,)] if call.only_redirects else declared
        self.payloads = [payload for payloads in self._by_status for payload in payloads]
        self.streamed = [payload for payload in self.payloads if self._is_streamed(payload)]
        self.has_choice = any(len(payloads) > 1 for payloads in self._by_status)

    @property
    def may_be_file(self) -> bool:
        """Whether the result is a download that the document calls a JSON string."""
        first = self.payloads[0] if self.payloads else None
        if not (first and first.model and first.medium == "json") or self._operation.graphql:
            return False
        if any(one.medium != "binary" and one.model is not first.model for one in self.payloads):
            return False
        schema = self._document.resolve(first.model.schema)
        if not isinstance(schema, String) or schema.format:
            return isinstance(schema, File) or getattr(schema, "format", "") == "binary"
        words = f"{self._operation.name.snake}_{snake(self._operation.path.rpartition('/')[2])}"
        is_named = self._operation.method == "get" and bool(_FILE_WORDS.search(words))
        return is_named or any(one.medium == "binary" for one in self.payloads)

    def types(self, projection: Projection[Any], accepted: str | None, stream_class: str) -> list[Snippet]:
        """Return the type of each success, when the caller asks for the media type `accepted`."""
        types = []
        for payloads in self._by_status:
            usual = sorted(payloads, key=self._is_streamed) if self.switch else payloads
            chosen = [payload for payload in payloads if payload.media_type == accepted] or usual
            types += self._choices(projection, chosen[0], stream_class) if chosen else ["None"]
        return types or ["None"]

    def _choices(self, projection: Projection[Any], payload: Payload, stream_class: str) -> list[Snippet]:
        if payload.model and payload.item and self._is_streamed(payload):
            projection.register("client/_streams.py", stream_class)
            return [f"{stream_class}[{either(choices_of(projection, payload.model, payload.item))}]"]
        if self._operation.method == "subscription":
            projection.register("client/_streams.py", stream_class)
            return [f"{stream_class}[{payload_type(projection, payload)}]"]
        if payload.medium == "json" and self.may_be_file:
            return ["str", "bytes"]
        return [payload_type(projection, payload)]

    def _is_streamed(self, payload: Payload) -> bool:
        """A multipart sequence is a list, unless it has no end or the caller asks for it as a stream."""
        if not payload.parts:
            return payload.framing is not None
        is_switched = self.switch is not None and payload is self.switch.payload
        return is_switched or payload.media_type.startswith("multipart/x-mixed-replace")
