"""The Chat Completions API, which comes from OpenAI and which most other servers implement."""

from collections.abc import Sequence
from typing import Any

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import Message, ModelReply, Prompt, ToolResult
from retinue.models.chat_reader import ChatReader
from retinue.models.draft import ReplyBuilder, parts_of, safe_identifier
from retinue.models.endpoint import Endpoint
from retinue.models.json_text import encode
from retinue.models.wire import bearer, with_commas

_ID_LENGTH = 40
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""The placeholder signature that Gemini requires on a call that another model made."""


class Chat:
    path = "/chat/completions"
    conversation = "messages"

    def __init__(self, kind: str, max_output_tokens: int | None, *, streamed: bool) -> None:
        self._limit = max_output_tokens
        self._unsigned = _UNSIGNED if kind == "gemini" else {}
        self._fields = {
            # OpenAI's newer models refuse the old name, and Ollama ignores the new one.
            "max_completion_tokens" if kind == "openai-chat" else "max_tokens": max_output_tokens,
            "stream_options": {"include_usage": True} if streamed else None,
        }

    def headers(self, endpoint: Endpoint) -> dict[str, str]:
        return bearer(endpoint)

    def fields(self, request: ModelRequest) -> dict[str, Any]:
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in request.tools
        )
        return self._fields | {
            "tools": [{"type": "function", "function": each} for each in functions] or None
        }

    def fragment(self, message: Message) -> bytes:
        match message:
            case Prompt(text):
                return encode({"role": "user", "content": text})
            case ModelReply():
                return encode(self._assistant(message))
            case ToolResult(call, text):
                return encode(
                    {"role": "tool", "tool_call_id": safe_identifier(call, _ID_LENGTH), "content": text}
                )

    def joined(self, request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
        system = [encode({"role": "system", "content": request.system})] if request.system else []
        return with_commas([*system, *fragments])

    def reader(self, draft: ReplyBuilder) -> ChatReader:
        return ChatReader(draft, self._limit)

    def _assistant(self, reply: ModelReply) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": None}
        for part in parts_of(reply):
            match part.kind:
                case "text":
                    message["content"] = part.text
                case "call":
                    call = {"id": safe_identifier(part.id, _ID_LENGTH), "type": "function"}
                    function = {"function": {"name": part.name, "arguments": part.text}}
                    fields = part.fields if reply.echo else self._unsigned
                    message.setdefault("tool_calls", []).append(call | function | fields)
                case "opaque":
                    message |= part.fields
        return message
