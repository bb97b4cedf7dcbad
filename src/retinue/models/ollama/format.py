"""The wire format of Ollama's `/api/chat`."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct, convert, field

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import Message, ModelReply, Prompt, ToolResult
from retinue.core.runs.usage import Tokens
from retinue.models.amounts import Count
from retinue.models.chat import functions_of, with_system
from retinue.models.draft import Part, ReplyBuilder, parts_of
from retinue.models.framing import JsonLines
from retinue.models.json_text import as_text, encode
from retinue.models.wire import WireFormat

# Otherwise it drops the oldest messages of a long prompt, and more of them as the reply grows.
KEEP_ALL = {"truncate": False, "shift": False}
_TOP_FIELDS = ("model", "stream", "tools", "think", "format", "keep_alive")


class OllamaChat(WireFormat):
    path = "/api/chat"
    framing = JsonLines

    def __init__(self, max_output_tokens: int | None) -> None:
        self.window: int | None = None
        self._limit = max_output_tokens
        self._tool_names: dict[str, str] = {}

    def fields(self, request: ModelRequest) -> dict[str, Any]:
        return {"tools": functions_of(request), "max_tokens": self._limit}

    def arranged(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Move the model's parameters under `options`, and give OpenAI's names Ollama's."""
        top = {name: fields.pop(name) for name in _TOP_FIELDS if name in fields}
        if effort := fields.pop("reasoning_effort", None):
            top["think"] = effort != "none" and effort
        if limit := fields.pop("max_tokens", None):
            fields["num_predict"] = limit
        if isinstance(fields.get("stop"), str):
            fields["stop"] = [fields["stop"]]
        if self.window:
            fields["num_ctx"] = self.window
        return top | KEEP_ALL | {"options": fields}

    def fragment(self, message: Message) -> bytes:
        match message:
            case Prompt(text):
                return encode({"role": "user", "content": text})
            case ModelReply():
                return encode(self._assistant(message))
            case ToolResult(call, text):
                name = self._tool_names.get(call, "")
                return encode({"role": "tool", "tool_call_id": call, "tool_name": name, "content": text})

    def joined(self, request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
        return with_system(request, fragments)

    def reader(self, draft: ReplyBuilder) -> "_Reader":
        return _Reader(draft)

    def _assistant(self, reply: ModelReply) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": ""}
        for part in parts_of(reply):
            match part.kind:
                case "text":
                    message["content"] = part.text
                case "call":
                    self._tool_names[part.id] = part.name
                    function = {"name": part.name, "arguments": Raw(part.text)}
                    message.setdefault("tool_calls", []).append({"id": part.id, "function": function})
                case "opaque":
                    message["thinking"] = part.fields.get("reasoning", "")
        return message


class _Function(Struct):
    name: str = ""
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(Struct):
    done: bool
    message: _Message = field(default_factory=_Message)
    done_reason: str | None = None
    prompt_eval_count: Count = 0
    eval_count: Count = 0


class _Reader:
    def __init__(self, draft: ReplyBuilder) -> None:
        self._draft = draft
        self._thinking, self._text = draft.begin(Part("opaque")), draft.begin(Part("text"))

    def event(self, event: dict[str, Any]) -> bool:
        draft, line = self._draft, convert(event, _Line)
        draft.extend(self._thinking, line.message.thinking)
        draft.extend(self._text, line.message.content)
        for call in line.message.tool_calls or ():
            part = draft.begin(Part("call", id=call.id, name=call.function.name))
            draft.extend(part, as_text(call.function.arguments))
        if line.done:
            draft.finish = "length" if line.done_reason == "length" else "done"
            if line.prompt_eval_count:
                draft.tokens = Tokens(line.prompt_eval_count, line.eval_count)
        return line.done

    def whole(self, body: dict[str, Any]) -> None:
        self.event(body)

    def done(self) -> None:
        """Ignore `[DONE]`, which Ollama does not send."""

    def close(self) -> None:
        if self._thinking.pieces:
            self._thinking.fields["reasoning"] = self._thinking.text
