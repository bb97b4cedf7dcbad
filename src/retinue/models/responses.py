"""OpenAI's Responses API, used without state: the server stores nothing, and reasoning travels encrypted."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, convert

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import Message, ModelReply, Prompt, ToolResult
from retinue.core.runs.usage import Tokens
from retinue.models.amounts import Count
from retinue.models.draft import Part, ReplyBuilder, parts_of, safe_identifier
from retinue.models.failures import Refusal
from retinue.models.json_text import as_text, encode
from retinue.models.wire import InputDetails, WireFormat, with_commas

_WITHOUT_REASONING = ("gpt-3", "gpt-4", "chatgpt")
"""The prefixes of the models that may refuse a request for encrypted reasoning."""


class Responses(WireFormat):
    path = "/responses"
    conversation = "input"

    def __init__(self, model: str, max_output_tokens: int | None) -> None:
        self._fields = {
            "store": False,
            "include": None if model.startswith(_WITHOUT_REASONING) else ["reasoning.encrypted_content"],
            "max_output_tokens": max_output_tokens,
        }

    def arranged(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Rename the options that were written for Chat Completions."""
        if "reasoning_effort" in fields:
            fields["reasoning"] = {"effort": fields.pop("reasoning_effort")}
        if "verbosity" in fields:
            fields["text"] = {"verbosity": fields.pop("verbosity")}
        if "max_completion_tokens" in fields:
            fields["max_output_tokens"] = fields.pop("max_completion_tokens")
        return fields

    def adapt(self, refusal: Refusal) -> bool:
        # The name of an Azure deployment need not show that its model does not reason.
        is_refused = "encrypted content is not supported" in refusal.text.lower()
        return is_refused and bool(self._fields.pop("include", None))

    def fields(self, request: ModelRequest) -> dict[str, Any]:
        tools = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,  # The default would make every optional argument required.
            }
            for tool in request.tools
        ]
        return self._fields | {"instructions": request.system or None, "tools": tools or None}

    def fragment(self, message: Message) -> bytes:
        match message:
            case Prompt(text):
                return encode({"role": "user", "content": text})
            case ModelReply():
                return b",".join(encode(_item(part)) for part in parts_of(message))
            case ToolResult(call, text):
                return encode(
                    {"type": "function_call_output", "call_id": safe_identifier(call), "output": text}
                )

    def joined(self, request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
        return with_commas(fragments)

    def reader(self, draft: ReplyBuilder) -> "_Reader":
        return _Reader(draft)


def _item(part: Part) -> dict[str, Any]:
    match part.kind:
        case "text" if "id" in part.fields:
            content = [{"type": "output_text", "text": part.text, "annotations": []}]
            return {
                "type": "message",
                "role": "assistant",
                "status": "completed",
                "content": content,
            } | part.fields
        case "text":
            return {"role": "assistant", "content": part.text} | part.fields
        case "call":
            call = {"call_id": safe_identifier(part.id), "name": part.name, "arguments": part.text}
            return {"type": "function_call"} | call | part.fields
        case "opaque":
            return part.fields


class _Content(Struct):
    type: str = ""
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    type: str
    id: str | None = None
    status: str | None = None
    phase: str | None = None
    content: list[_Content] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    summary: list[Any] | None = None
    encrypted_content: str | None = None


class _Usage(Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    input_tokens_details: InputDetails | None = None


class _Response(Struct):
    status: str | None = None
    service_tier: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    error: Any = None
    incomplete_details: dict[str, Any] | None = None


class _Reader:
    """Reads a reply. Deltas only show text early, and the finished items, which repeat it all, are kept."""

    def __init__(self, draft: ReplyBuilder) -> None:
        self._draft = draft
        self._parts: dict[int, Part] = {}
        self._items: dict[int, _Item] = {}
        self._finished: set[int] = set()

    def event(self, event: dict[str, Any]) -> bool:
        index = convert(event.get("output_index") or 0, int)
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._draft.extend(self._part(index, _Item("message")), convert(event.get("delta"), str))
            case "response.function_call_arguments.delta" if index in self._parts:
                self._draft.extend(self._parts[index], convert(event.get("delta"), str))
            case "response.output_item.added":
                self._part(index, convert(event.get("item"), _Item))
            case "response.output_item.done":
                self._finish_item(index, convert(event.get("item"), _Item))
            case "response.completed" | "response.incomplete" | "response.failed" as name:
                response = convert(event.get("response"), _Response)
                self._end(response, name.removeprefix("response."))
                return True
            case "error":
                raise Refusal(event)
        return False

    def whole(self, body: dict[str, Any]) -> None:
        response = convert(body, _Response)
        if response.output is None:
            raise ValueError("it has no `output`")
        self._end(response, "completed")

    def done(self) -> None:
        """Ignore `[DONE]`, since only the response's own last event shows that it is complete."""

    def close(self) -> None:
        reasoned = False
        for index, part in self._parts.items():
            item = self._items[index]
            if item.type == "reasoning" and item.encrypted_content and index in self._finished:
                reasoned = True
                part.fields = {"type": item.type, "summary": item.summary or []}
                part.fields["encrypted_content"] = item.encrypted_content
            if item.phase and part.kind == "text":
                part.fields["phase"] = item.phase
            # The server pairs reasoning with what followed it by these ids.
            if reasoned and item.id and (part.fields or part.kind != "opaque"):
                part.fields["id"] = item.id

    def _part(self, index: int, item: _Item) -> Part:
        if index not in self._parts:
            part = Part(
                "text" if item.type == "message" else "call" if item.type == "function_call" else "opaque"
            )
            part.id, part.name = item.call_id or "", item.name or ""
            self._parts[index], self._items[index] = self._draft.begin(part), item
        return self._parts[index]

    def _finish_item(self, index: int, item: _Item) -> None:
        part = self._part(index, item)
        self._items[index] = item
        self._finished.add(index)
        if part.kind == "call":
            part.id, part.name = item.call_id or part.id, item.name or part.name
            if (arguments := as_text(item.arguments)) and arguments != part.text:
                part.pieces.clear()
                self._draft.extend(part, arguments)
        elif part.kind == "text" and not part.pieces:
            for content in item.content or ():
                self._draft.extend(part, content.text or content.refusal)

    def _end(self, response: _Response, status: str) -> None:
        if (usage := response.usage) and usage.input_tokens and usage.output_tokens is not None:
            details = usage.input_tokens_details or InputDetails()
            cached = (details.cached_tokens or 0, details.cache_write_tokens or 0)
            self._draft.tokens = Tokens(usage.input_tokens, usage.output_tokens, *cached)
        self._draft.service_tier = response.service_tier
        status = response.status or status
        if response.error or status not in ("completed", "incomplete"):
            raise Refusal(response.error or f"the response is {status}")
        if not self._finished:
            for index, item in enumerate(response.output or ()):
                self._finish_item(index, item)
        items = self._items.values()
        refused = any(content.type == "refusal" for item in items for content in item.content or ())
        if refused or (response.incomplete_details or {}).get("reason") == "content_filter":
            self._draft.finish = "refusal"
        elif status == "incomplete" or any(item.status == "incomplete" for item in items):
            self._draft.finish = "length"
        else:
            self._draft.finish = "done"
