"""The Chat Completions API, which comes from OpenAI and which most other servers implement."""

from collections.abc import Sequence
from typing import Any

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import Message, ModelReply, Prompt, ToolResult
from retinue.models.chat_reader import NO_REASONING, ChatReader
from retinue.models.draft import ReplyBuilder, parts_of, safe_identifier
from retinue.models.json_text import encode
from retinue.models.kinds import BEDROCK, VERTEX
from retinue.models.wire import WireFormat, with_commas

_ID_LENGTH = 40
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""The placeholder signature that Gemini requires on a call that another model made."""


class Chat(WireFormat):
    path = "/chat/completions"

    def __init__(self, kind: str, model: str, max_output_tokens: int | None, *, streamed: bool) -> None:
        self._kind = kind
        self._limit = max_output_tokens
        self._unsigned = _UNSIGNED if kind == "gemini" or (kind == VERTEX and "gemini" in model) else {}
        # DeepSeek wants reasoning back with every reply, even one that had none or that another model wrote.
        is_deepseek = kind == "deepseek" or (kind == "openai-chat" and "deepseek" in model.lower())
        self._unreasoned = {"reasoning_content": NO_REASONING} if is_deepseek else {}
        is_claude = kind == "openrouter" and model.lstrip("~").startswith("anthropic/")
        self._fields = {
            # OpenAI's newer models refuse the old name, and not every server knows the new one.
            "max_completion_tokens" if kind in ("openai-chat", BEDROCK) else "max_tokens": max_output_tokens,
            "stream_options": {"include_usage": True} if streamed else None,
            "cache_control": {"type": "ephemeral"} if is_claude else None,  # Claude caches only when asked.
        }

    def fields(self, request: ModelRequest) -> dict[str, Any]:
        return self._fields | {"tools": functions_of(request)}

    def arranged(self, fields: dict[str, Any]) -> dict[str, Any]:
        if self._kind == VERTEX and "/" not in fields["model"]:
            fields["model"] = f"google/{fields['model']}"
        return fields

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
        return with_system(request, fragments)

    def reader(self, draft: ReplyBuilder) -> ChatReader:
        return ChatReader(draft, self._limit, is_openrouter=self._kind == "openrouter")

    def _assistant(self, reply: ModelReply) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": None, **self._unreasoned}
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


def functions_of(request: ModelRequest) -> list[dict[str, Any]] | None:
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in request.tools
    )
    return [{"type": "function", "function": each} for each in functions] or None


def with_system(request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
    system = [encode({"role": "system", "content": request.system})] if request.system else []
    return with_commas([*system, *fragments])
