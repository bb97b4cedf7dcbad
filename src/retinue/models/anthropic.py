"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct, convert
from msgspec.structs import asdict

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import Finish, Message, ModelReply, Prompt, ToolResult
from retinue.core.runs.usage import Tokens
from retinue.models.amounts import Count
from retinue.models.draft import EMPTY, Part, ReplyBuilder, parts_of, safe_identifier
from retinue.models.failures import Refusal
from retinue.models.json_text import as_text, encode
from retinue.models.limits import ANTHROPIC_OUTPUT_TOKENS, MODEST_OUTPUT_TOKENS, QUOTED_CHARACTERS
from retinue.models.wire import WireFormat

_CACHED = {"cache_control": {"type": "ephemeral"}}
_CACHED_END = b"," + encode(_CACHED)[1:]
_USER = b']},{"role":"user","content":['
_ASSISTANT = b']},{"role":"assistant","content":['
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}
# Later versions add nothing that is used here. They refuse `temperature`, and not every host has them.
_VERSION = {"anthropic-version": "2023-06-01"}


class Messages(WireFormat):
    path = "/messages"
    headers = _VERSION

    def __init__(self, max_output_tokens: int | None) -> None:
        self._max_tokens = max_output_tokens or ANTHROPIC_OUTPUT_TOKENS
        self._may_lower = not max_output_tokens

    def adapt(self, refusal: Refusal) -> bool:
        is_about_limit = re.search(rf"max_?(output_?)?tokens|\b{self._max_tokens}\b", refusal.text, re.I)
        if not (self._may_lower and refusal.status in (400, 422) and is_about_limit):
            return False
        self._max_tokens, self._may_lower = MODEST_OUTPUT_TOKENS, False
        return True

    def fields(self, request: ModelRequest) -> dict[str, Any]:
        tools: list[dict[str, Any]] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        system: list[dict[str, Any]] = (
            [{"type": "text", "text": request.system}] if request.system.strip() else []
        )
        # The cache runs from the tools through the system prompt, so one mark covers both.
        for block in (tools + system)[-1:]:
            block |= _CACHED
        return {"max_tokens": self._max_tokens, "tools": tools or None, "system": system or None}

    def fragment(self, message: Message) -> bytes:
        """Encode a message as content blocks, which `joined` groups into turns."""
        match message:
            case Prompt(text):
                return encode({"type": "text", "text": text if text.strip() else EMPTY})
            case ModelReply():
                return b",".join(encode(_block(part)) for part in parts_of(message))
            case ToolResult(call, text, error):
                block: dict[str, Any] = {"type": "tool_result", "tool_use_id": safe_identifier(call)}
                if error:
                    return encode(block | {"content": text if text.strip() else error, "is_error": True})
                return encode(block | ({"content": text} if text.strip() else {}))

    def joined(self, request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
        pieces: list[bytes] = []
        user_turn_ends = []
        current = None
        for message, fragment in zip(request.messages, fragments, strict=True):
            role = _ASSISTANT if type(message) is ModelReply else _USER
            if current is _USER and role is _ASSISTANT:
                user_turn_ends.append(len(pieces) - 1)
            pieces += (b"," if role is current else role, fragment)
            current = role
        if current is _USER:
            user_turn_ends.append(len(pieces) - 1)
        # The last mark writes the cache. The one before finds the previous request's entry, which the
        # server would miss by itself once a turn has more than 20 blocks.
        for end in user_turn_ends[-2:]:
            pieces[end] = pieces[end][:-1] + _CACHED_END
        if pieces:
            pieces[0] = pieces[0].removeprefix(b"]},")
            pieces.append(b"]}")
        return pieces

    def reader(self, draft: ReplyBuilder) -> "_Reader":
        return _Reader(draft)


def _block(part: Part) -> dict[str, Any]:
    match part.kind:
        case "text":
            return {"type": "text", "text": part.text}
        case "call":
            return {
                "type": "tool_use",
                "id": safe_identifier(part.id),
                "name": part.name,
                "input": Raw(part.text),
            }
        case "opaque":
            return part.fields


class _StopDetails(Struct):
    category: str | None = None
    explanation: str | None = None


class _Block(Struct):
    """A content block, or a delta to one."""

    type: str = ""
    id: str | None = None
    name: str | None = None
    input: Any = None
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Usage(Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class _Message(Struct):
    content: list[dict[str, Any]]
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Reader:
    def __init__(self, draft: ReplyBuilder) -> None:
        self._draft = draft
        self._blocks: dict[int, Part] = {}
        self._inputs: dict[int, Any] = {}
        self._counts: dict[str, int] = {}
        self._finish: Finish = "done"

    def event(self, event: dict[str, Any]) -> bool:
        match event:
            case {"type": "content_block_delta", "index": int(index)}:
                self._extend(index, convert(event.get("delta"), _Block))
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                self._begin(index, block)
            case {"type": "message_start", "message": dict(message)}:
                self._count(message.get("usage"))
            case {"type": "message_delta"}:
                self._count(event.get("usage"))
                self._stop(convert(event.get("delta"), _Block))
            case {"type": "message_stop"}:
                self._draft.finish = self._finish
                return True
            case {"type": "error"}:
                raise Refusal(event)
        return False

    def whole(self, body: dict[str, Any]) -> None:
        message = convert(body, _Message)
        for index, block in enumerate(message.content):
            self._begin(index, block)
        self._count(body.get("usage"))
        self._stop(message)
        self._draft.finish = self._finish

    def done(self) -> None:
        """Ignore `[DONE]`, since only `message_stop` shows that a reply is complete."""

    def close(self) -> None:
        for index, part in self._blocks.items():
            if part.fields.get("type") == "thinking":
                part.fields = part.fields | {"thinking": part.text} if part.fields["signature"] else {}
            # A truncated call's `input` is the part that could be parsed, so it would look complete.
            cut = self._draft.finish != "done" and part is self._draft.parts[-1]
            if self._inputs.get(index) and not part.pieces and not cut:
                self._draft.extend(part, as_text(self._inputs[index]))

    def _begin(self, index: int, fields: dict[str, Any]) -> None:
        block = convert(fields, _Block)
        match block.type:
            case "text":
                part = Part("text")
            case "tool_use":
                part = Part("call", id=block.id or "", name=block.name or "")
                self._inputs[index] = block.input
            case "thinking":
                part = Part("opaque", fields | {"signature": block.signature or ""})
            case _:
                part = Part("opaque", fields if block.type == "redacted_thinking" else {})
        self._blocks[index] = self._draft.begin(part)
        self._draft.extend(part, block.text or block.thinking)

    def _extend(self, index: int, delta: _Block) -> None:
        if index not in self._blocks:
            raise ValueError(f"block {index} was never started")
        part = self._blocks[index]
        self._draft.extend(part, delta.text or delta.partial_json or delta.thinking)
        if delta.signature and "signature" in part.fields:
            part.fields["signature"] += delta.signature

    def _stop(self, end: _Block | _Message) -> None:
        reason = end.stop_reason
        if reason == "refusal" and (details := end.stop_details):
            why = ": ".join(filter(None, (details.category, details.explanation)))
            self._draft.refusal = why[:QUOTED_CHARACTERS]
        if reason == "schema_enforcement_failed":  # Its calls must not be run.
            raise Refusal(f"it ended with `{reason}`")
        self._finish = _FINISHES.get(reason or "", self._finish)

    def _count(self, reported: Any) -> None:
        """Record reported usage. The counts are running totals, and a later event may leave some out."""
        usage = asdict(convert(reported or {}, _Usage))
        self._counts |= {name: count for name, count in usage.items() if count}
        fresh, output, read, written = (self._counts.get(name, 0) for name in usage)
        if fresh + read + written:  # Some gateways send zeros for counts that they lack.
            self._draft.tokens = Tokens(fresh + read + written, output, read, written)
