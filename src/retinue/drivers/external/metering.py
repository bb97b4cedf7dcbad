"""Reading a request's usage from a model's reply as it passes, in any vendor's format."""

from contextlib import suppress
from typing import Any

import msgspec

from retinue.core.runs.usage import Tokens
from retinue.drivers.external import limits
from retinue.drivers.external.session import MALFORMED_ERRORS
from retinue.models.amounts import count_of

_MODEL_CHARACTERS = 200


class Meter:
    def __init__(self, *, is_stream: bool) -> None:
        self._is_stream = is_stream
        self._unread = bytearray()
        self._model: str | None = None
        self._usage: dict[str, Any] = {}

    def feed(self, chunk: bytes) -> None:
        if len(self._unread) < limits.FRAME_BYTES:
            self._unread += chunk
        if self._is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line.removeprefix(b"data:"))

    def result(self) -> tuple[str | None, Tokens | None]:
        """Return the model and the tokens, each if the reply has named them so far."""
        self._read(self._unread.removeprefix(b"data:"))
        with suppress(*MALFORMED_ERRORS):
            return self._model, _tokens(self._usage) if self._usage else None
        return self._model, None

    def _read(self, text: bytearray) -> None:
        with suppress(*MALFORMED_ERRORS):
            if b'"usage' in text:
                event = msgspec.json.decode(text)
                reply = event.get("message") or event.get("response") or event
                usage = reply.get("usage") or reply.get("usageMetadata") or {}
                # A later event repeats the counts that have grown, and may leave the others at zero.
                self._usage |= {name: count for name, count in usage.items() if count}
                if model := reply.get("model") or reply.get("modelVersion"):
                    self._model = str(model)[:_MODEL_CHARACTERS]


def _tokens(usage: dict[str, Any]) -> Tokens:
    def total(*names: str) -> int:
        return sum(count_of(usage.get(name)) for name in names)

    details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details") or {}
    # Only Anthropic counts cached tokens apart from the input.
    read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    return Tokens(
        input=total("input_tokens", "prompt_tokens", "promptTokenCount") + read + written,
        output=total("output_tokens", "completion_tokens", "candidatesTokenCount", "thoughtsTokenCount"),
        cache_read=read + total("cachedContentTokenCount") + count_of(details.get("cached_tokens")),
        cache_write=written,
    )
