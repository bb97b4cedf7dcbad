"""Reading a request's size, and its usage from the reply as it passes, in any vendor's format."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from retinue.core.ports.models import ModelSettings, Price
from retinue.core.runs.usage import Tokens, tokens_in
from retinue.drivers.external import limits
from retinue.drivers.external.session import MALFORMED_ERRORS
from retinue.models.amounts import count_of, dollars_of
from retinue.models.failures import Refusal

_MODEL_CHARACTERS = 200
_SEARCH_DOLLARS = 0.01
_GENERATED = re.compile(
    rb'"(?:text|delta|content|thinking|partial_json|arguments|input|reasoning(?:_content)?)": ?"(.*?)(?<!\\)"'
)
# These events of OpenAI's repeat what its deltas have brought.
_REPEATING = re.compile(rb'"type": ?"response\.(?:[\w.]+\.done|completed|incomplete)"')
_ENCODED_FILE = re.compile(rb'(?:"data": ?"|;base64,)[A-Za-z0-9+/]{1000,}')


class _Generation(msgspec.Struct, rename="camel"):
    max_output_tokens: Any = None


class _Request(msgspec.Struct):
    model: Any = None
    tools: list[msgspec.Raw] | None = None
    service_tier: Any = None
    speed: Any = None
    max_tokens: Any = None
    max_output_tokens: Any = None
    max_completion_tokens: Any = None
    generation: _Generation = msgspec.field(default_factory=_Generation, name="generationConfig")


class Meter:
    """What is known of one request, and of its reply so far."""

    def __init__(self, path: str, body: bytes) -> None:
        request = _Request()
        with suppress(*MALFORMED_ERRORS):
            request = msgspec.json.decode(body, type=_Request)
        in_path = re.search(r"/models/([^:]+):", path)
        self.model = (
            str(in_path[1] if in_path else request.model or "").strip()[:_MODEL_CHARACTERS] or "unknown"
        )
        """The model that was asked for."""
        self.offers_tools = bool(request.tools)
        """Whether an agent is asking. A request for a title or a route offers none."""
        self._kind = "gemini" if in_path else "anthropic" if path.endswith("/messages") else "openai"
        service = {"service_tier": request.service_tier, "speed": request.speed}
        self._service = {name: str(value)[:_MODEL_CHARACTERS] for name, value in service.items() if value}
        text, files = _ENCODED_FILE.subn(b"", body)
        self.input = tokens_in(len(text)) + files * limits.FILE_TOKENS
        """An estimate of the tokens that are sent."""
        stated = (request.max_tokens, request.max_output_tokens, request.max_completion_tokens)
        longest = (*stated, request.generation.max_output_tokens, limits.OUTPUT_TOKENS)
        self.most_output = next(each for each in longest if isinstance(each, int) and 0 < each < 10**9)
        self.served_by: str | None = None
        """The model that the reply names."""
        self.billed: float | None = None
        self.refusal: Refusal | None = None
        self.is_complete = False
        """Whether the reply has given its final usage."""
        self.is_stream = False
        self._unread = bytearray()
        self._usage: dict[str, Any] = {}
        self._streamed = self._repeated = 0

    def settings(self, upstream: str) -> ModelSettings:
        """Return what the request's price depends on. A server on this machine is no vendor's."""
        url = None if urlsplit(upstream).hostname in ("localhost", "127.0.0.1", "::1") else upstream
        return ModelSettings(f"{self._kind}:{self.model}", base_url=url, options=self._service)

    def feed(self, chunk: bytes) -> None:
        if len(self._unread) < limits.FRAME_BYTES:
            self._unread += chunk
        if self.is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line.removeprefix(b"data:"))

    def finish(self) -> Tokens | None:
        """Return the tokens, estimated unless `is_complete`, or None if nothing can have been billed."""
        self._read(self._unread.removeprefix(b"data:"))
        reported, generated = None, self._streamed or self._repeated
        with suppress(*MALFORMED_ERRORS):
            reported = _tokens(self._usage) if self._usage else None
        self.is_complete &= bool(reported)
        if self.is_complete or (self.refusal and not reported and not generated):
            return reported
        tokens = reported or Tokens(self.input, 0)
        return replace(tokens, output=max(tokens.output, tokens_in(generated)))

    def surcharge(self, price: Price) -> float:
        """Return the dollars that Anthropic bills besides the tokens: searches, and caching for an hour."""
        with suppress(*MALFORMED_ERRORS):
            searches = count_of(self._usage.get("server_tool_use", {}).get("web_search_requests"))
            cached = count_of(self._usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens"))
            return (
                searches * _SEARCH_DOLLARS
                + cached * (2 * price.input - (price.cache_write or price.input)) / 1e6
            )
        return 0.0

    def _read(self, text: bytearray) -> None:
        size = sum(map(len, _GENERATED.findall(text)))
        if _REPEATING.search(text):
            self._repeated = max(self._repeated, size)
        else:
            self._streamed += size
        with suppress(*MALFORMED_ERRORS):
            if b'"usage' in text or b'"error"' in text:
                events = msgspec.json.decode(text)
                for event in events if isinstance(events, list) else [events]:
                    self._take(event)

    def _take(self, event: dict[str, Any]) -> None:
        reply = event.get("message") or event.get("response") or event
        if reply.get("error"):
            self.refusal = Refusal(reply)
        if model := reply.get("model") or reply.get("modelVersion"):
            self.served_by = str(model)[:_MODEL_CHARACTERS]
        # A later event repeats the counts that have grown, and may leave the others at zero.
        usage = reply.get("usage") or reply.get("usageMetadata") or {}
        if stated := {name: count for name, count in usage.items() if count}:
            self._usage |= stated
            self.billed = dollars_of(stated["cost"]) if "cost" in stated else None
            choices = reply.get("choices") or reply.get("candidates") or ()
            has_ended = all(each.get("finish_reason") or each.get("finishReason") for each in choices)
            has_output = bool(choices) or not stated.keys().isdisjoint(("output_tokens", "completion_tokens"))
            self.is_complete = has_ended and has_output and event.get("type") != "message_start"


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
        cache_write=written + count_of(details.get("cache_write_tokens")),
    )
