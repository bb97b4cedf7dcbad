"""Reads a request in any wire format, and refuses what the real servers refuse."""

import json
import re
from dataclasses import dataclass, field
from hashlib import sha256

_WORD = re.compile(r"[a-zA-Z0-9_-]+")


class Refused(Exception):
    pass


@dataclass
class Received:
    wire: str
    path: str
    headers: dict
    """With names in lower case."""
    raw: bytes = field(repr=False)
    body: dict = field(default_factory=dict, repr=False)
    turn: int = 0
    """How many assistant turns the request holds."""
    system: str = ""
    prompts: list = field(default_factory=list)
    results: list = field(default_factory=list)
    tools: list = field(default_factory=list)

    def read(self):
        try:
            self.body = json.loads(self.raw.decode())
            _require(self.wire == "gemini" or self.body["model"], "model: must not be empty")
            _READERS[self.wire](self, _Calls())
        except (ValueError, LookupError, TypeError, AttributeError) as problem:
            raise Refused(f"malformed request: {problem!r}") from None
        _require(len(set(self.tools)) == len(self.tools), "tools: names must be unique")


def signature_of(thinking):
    return sha256(thinking.encode()).hexdigest()


class _Calls:
    """Holds a conversation to the rule that each call has its own id and one result, straight after it."""

    def __init__(self):
        self.seen, self.open = set(), set()

    def made(self, id, name):
        _require(id and id not in self.seen, f"tool call ids must be unique and not empty: {id!r}")
        _require(_WORD.fullmatch(name), f"tool name {name!r} does not match {_WORD.pattern}")
        self.seen.add(id)
        self.open.add(id)

    def answered(self, id):
        _require(id in self.open, f"no tool call found for the result with id {id!r}")
        self.open.remove(id)

    def settled(self):
        _require(not self.open, f"no result found for the tool calls {sorted(self.open)}")


def _require(condition, message):
    if not condition:
        raise Refused(message)


def _text(content):
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part["text"] for part in content if "text" in part)


def _read_anthropic(request, calls):
    body = request.body
    _require("anthropic-version" in request.headers, "anthropic-version: header is required")
    _require(body["max_tokens"] > 0, "max_tokens: must be positive")
    _require(body["messages"], "messages: at least one message is required")
    tools, system = body.get("tools", []), body.get("system", "")
    request.system, request.tools = _text(system), [tool["name"] for tool in tools]
    _require(all("input_schema" in tool or "type" in tool for tool in tools), "input_schema: required")
    blocks, previous = [] if isinstance(system, str) else list(system), None
    for message in body["messages"]:
        role, content = message["role"], message["content"]
        _require(content, "all messages must have non-empty content")
        content = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if role == "assistant" and previous != role:
            calls.settled()
            request.turn += 1
        for block in content:
            _read_block(request, calls, role, block)
        _require(content[-1]["type"] != "thinking", "the final block of a message cannot be `thinking`")
        blocks += content
        previous = role
    calls.settled()
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    _require(all(map(str.strip, texts)), "text content blocks must contain non-whitespace text")
    marks = sum("cache_control" in block for block in blocks + tools)
    _require(marks <= 4, "a maximum of 4 blocks with cache_control may be provided")


def _read_block(request, calls, role, block):
    match block["type"]:
        case "text" if role == "user":
            calls.settled()
            request.prompts.append(block["text"])
        case "tool_use":
            _require(_WORD.fullmatch(block["id"]), f"tool_use.id: should match {_WORD.pattern}")
            _require(isinstance(block["input"], dict), "tool_use.input: should be a valid dictionary")
            calls.made(block["id"], block["name"])
        case "tool_result":
            _require(block.get("content") or not block.get("is_error"), "an error's content cannot be empty")
            calls.answered(block["tool_use_id"])
            request.results.append(_text(block.get("content")))
        case "thinking":
            signed = block.get("signature") == signature_of(block["thinking"])
            _require(signed, "Invalid `signature` in `thinking` block")


def _read_responses(request, calls):
    body = request.body
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    request.tools = [tool.get("name", tool["type"]) for tool in body.get("tools", [])]
    # Codex's newer models get their tools among the input, in groups, and again whenever a group changes.
    groups = (group for item in items if item.get("type") == "additional_tools" for group in item["tools"])
    request.tools += {f"{group['name']}.{tool['name']}": None for group in groups for tool in group["tools"]}
    system, replying, kind = [body.get("instructions")], False, None
    for item in items:
        previous, kind, role = kind, item.get("type", "message"), item.get("role")
        from_model = role == "assistant" or kind == "reasoning" or kind.endswith("_call")
        _require(from_model or previous != "reasoning", "reasoning was provided without its following item")
        if from_model and not replying:
            calls.settled()
            request.turn += 1
        replying = from_model
        if kind in ("function_call", "custom_tool_call"):
            _require(len(item["call_id"]) <= 64, "call_id: string too long")
            _require(isinstance(item.get("arguments", item.get("input")), str), "arguments: not a string")
            calls.made(item["call_id"], item["name"])
        elif kind in ("function_call_output", "custom_tool_call_output"):
            calls.answered(item["call_id"])
            request.results.append(_text(item["output"]))
        elif kind == "reasoning":
            _require("summary" in item, "Missing required parameter: summary")
            stored = item.get("encrypted_content") or body.get("store", True)
            _require(stored, "Item not found. Items are not persisted when `store` is set to false.")
        elif role == "user":
            request.prompts.append(_text(item["content"]))
        elif role in ("system", "developer"):
            system.append(_text(item.get("content")))
    calls.settled()
    request.system = "\n".join(filter(None, system))


def _read_chat(request, calls):
    body = request.body
    _require(body["messages"], "messages: empty array")
    _require(body.get("tools") != [], "tools: empty array")
    _require(body.get("stream") or not body.get("stream_options"), "stream_options: only allowed with stream")
    request.tools = [tool["function"]["name"] for tool in body.get("tools", [])]
    system = []
    for message in body["messages"]:
        role, text = message["role"], _text(message.get("content"))
        if role == "tool":
            calls.answered(message["tool_call_id"])
            request.results.append(text)
            continue
        calls.settled()
        if role == "assistant":
            request.turn += 1
            _require(message.get("tool_calls") != [], "tool_calls: empty array")
            _require(text or message.get("tool_calls"), "an assistant message needs content or tool_calls")
            for made in message.get("tool_calls") or []:
                _require(len(made["id"]) <= 40, "tool_calls.id: string too long")
                # vLLM and Ollama parse earlier arguments to fill their chat templates.
                _require(isinstance(json.loads(made["function"]["arguments"]), dict), "invalid arguments")
                calls.made(made["id"], made["function"]["name"])
        else:
            (request.prompts if role == "user" else system).append(text)
    calls.settled()
    request.system = "\n".join(system)


def _read_gemini(request, _):
    body, previous = request.body, None
    request.system = _text(body.get("systemInstruction", {}).get("parts"))
    request.tools = [
        one["name"] for tool in body.get("tools", []) for one in tool.get("functionDeclarations", [])
    ]
    for content in body["contents"]:
        request.turn += content["role"] == "model" != previous
        previous = content["role"]
        for part in content["parts"] if previous != "model" else ():
            if "functionResponse" in part:
                request.results.append(json.dumps(part["functionResponse"]["response"]))
            elif "text" in part:
                request.prompts.append(part["text"])


_READERS = {
    "anthropic": _read_anthropic,
    "openai": _read_responses,
    "openai-chat": _read_chat,
    "gemini": _read_gemini,
}
