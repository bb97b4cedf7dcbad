"""Writes a scripted turn in each wire format, both as one JSON value and as a stream of events."""

import json

from tests.support.model_requests import signature_of

_CODE_TOOL = "functions.exec"
_CREATED = 1_700_000_000
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def reply_to(request, turn):
    """Returns the whole reply and its events."""
    write = {"anthropic": _anthropic, "openai": _responses, "openai-chat": _chat, "gemini": _gemini}[
        request.wire
    ]
    return write(request, turn)


def error_body(wire, step):
    kind = _ERROR_TYPES.get(step.status, "api_error" if step.status >= 500 else "invalid_request_error")
    if wire == "anthropic":
        return {"type": "error", "error": {"type": step.code or kind, "message": step.message}}
    return {"error": {"message": step.message, "type": kind, "param": None, "code": step.code}}


def _pieces(text):
    """A few characters each, and few enough that a huge reply stays quick."""
    size = max(12, len(text) // 50)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def _anthropic(request, turn):
    blocks = []  # Each as it ends, as it starts, and the deltas between.
    if turn.thinking:
        signature = signature_of(turn.thinking)
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(turn.thinking)]
        deltas.append({"type": "signature_delta", "signature": signature})
        block = {"type": "thinking", "thinking": turn.thinking, "signature": signature}
        blocks.append((block, {**block, "thinking": "", "signature": ""}, deltas))
    if turn.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(turn.text)]
        blocks.append(({"type": "text", "text": turn.text}, {"type": "text", "text": ""}, deltas))
    for number, (name, arguments) in enumerate(turn.calls):
        start = {"type": "tool_use", "id": f"toolu_{request.turn}_{number}", "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *_pieces(arguments)]]
        blocks.append(({**start, "input": _parsed(arguments)}, start, deltas))

    reasons = {"done": "tool_use" if turn.calls else "end_turn", "length": "max_tokens", "refusal": "refusal"}
    stop = {"stop_reason": reasons[turn.finish], "stop_sequence": None}
    message = {"id": f"msg_{request.turn}", "type": "message", "role": "assistant"}
    message |= {"model": request.body["model"], "content": [], "stop_reason": None, "stop_sequence": None}
    whole = {**message, **stop, "content": [block for block, _, _ in blocks]}
    last = {"type": "message_delta", "delta": stop}
    if turn.usage:
        usage = {"input_tokens": turn.usage[0] - turn.cached, "output_tokens": turn.usage[1]}
        whole["usage"] = usage | {"cache_creation_input_tokens": 0, "cache_read_input_tokens": turn.cached}
        message["usage"] = whole["usage"] | {"output_tokens": 1}
        last["usage"] = {"output_tokens": turn.usage[1]}

    events = [{"type": "message_start", "message": message}, {"type": "ping"}]
    for index, (_, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return whole, [*events, last, {"type": "message_stop"}]


def _responses(request, turn):
    items = []  # Each as it ends, how it differs as it starts, and the events between.
    if turn.thinking:
        item = {"type": "reasoning", "id": f"rs_{request.turn}", "summary": []}
        items.append((item | {"encrypted_content": signature_of(turn.thinking)}, {}, []))
    if turn.text or turn.finish == "refusal":
        items.append(_output_message(request, turn))
    for number, (name, arguments) in enumerate(turn.calls):
        item = {"type": "function_call", "id": f"fc_{request.turn}_{number}", "status": "completed"}
        item |= {"call_id": f"call_{request.turn}_{number}", "name": name, "arguments": arguments}
        if _CODE_TOOL in request.tools and (name == _CODE_TOOL or not _is_direct(request, name)):
            item |= {
                "type": "custom_tool_call",
                "name": "exec",
                "input": _as_code(name, item.pop("arguments")),
            }
            items.append((item, {"input": "", "status": "in_progress"}, []))
            continue
        if "." in name:  # Codex groups the tools of an MCP server
            item["namespace"], item["name"] = name.split(".")
        between = [("function_call_arguments.delta", {"delta": piece}) for piece in _pieces(arguments)]
        between.append(("function_call_arguments.done", {"arguments": arguments}))
        items.append((item, {"arguments": "", "status": "in_progress"}, between))

    start = {"id": f"resp_{request.turn}", "object": "response", "created_at": _CREATED, "output": []}
    start |= {"model": request.body["model"], "status": "in_progress", "error": None, "usage": None}
    whole = start | {"status": "completed", "output": [item for item, _, _ in items]}
    if turn.finish == "length":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        if items:
            items[-1][0]["status"] = "incomplete"
    if turn.usage:
        whole["usage"] = {
            "input_tokens": turn.usage[0],
            "input_tokens_details": {"cached_tokens": turn.cached},
            "output_tokens": turn.usage[1],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sum(turn.usage),
        }

    events = [("created", {"response": start}), ("in_progress", {"response": start})]
    for index, (item, at_first, between) in enumerate(items):
        events.append(("output_item.added", {"output_index": index, "item": item | at_first}))
        events += [(name, {"item_id": item["id"], "output_index": index, **rest}) for name, rest in between]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append((whole["status"], {"response": whole}))
    return whole, [
        {"type": f"response.{name}", "sequence_number": number, **rest}
        for number, (name, rest) in enumerate(events)
    ]


def _is_direct(request, name):
    return name in request.tools or f"functions.{name}" in request.tools or name.startswith("collaboration.")


def _as_code(name, arguments):
    """Codex's default model reaches most tools only from JavaScript that it writes."""
    if name == _CODE_TOOL:
        return arguments
    return f"const r = await tools.{name.replace('.', '__')}({arguments}); text(r?.output ?? r);"


def _output_message(request, turn):
    kind, key = ("refusal", "refusal") if turn.finish == "refusal" else ("output_text", "text")
    part = {"type": kind, key: turn.text} | ({"annotations": []} if key == "text" else {})
    between = [
        ("content_part.added", {"part": part | {key: ""}}),
        *((f"{kind}.delta", {"delta": piece}) for piece in _pieces(turn.text)),
        (f"{kind}.done", {key: turn.text}),
        ("content_part.done", {"part": part}),
    ]
    item = {"type": "message", "id": f"msg_{request.turn}", "role": "assistant", "status": "completed"}
    between = [(name, {"content_index": 0, **rest}) for name, rest in between]
    return item | {"content": [part]}, {"content": [], "status": "in_progress"}, between


def _chat(request, turn):
    message = {"role": "assistant", "content": turn.text or None, "refusal": None}
    deltas = [{"role": "assistant", "content": "", "refusal": None}]
    if turn.thinking:
        message["reasoning_content"] = turn.thinking
        deltas += [{"reasoning_content": piece} for piece in _pieces(turn.thinking)]
    deltas += [{"content": piece} for piece in _pieces(turn.text)]
    for index, (name, arguments) in enumerate(turn.calls):
        head = {"id": f"call_{request.turn}_{index}", "type": "function"}
        message.setdefault("tool_calls", []).append(
            head | {"function": {"name": name, "arguments": arguments}}
        )
        parts = [head | {"function": {"name": name, "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]

    reasons = {
        "done": "tool_calls" if turn.calls else "stop",
        "length": "length",
        "refusal": "content_filter",
    }
    end = {"index": 0, "finish_reason": reasons[turn.finish]}
    common = {"id": f"chatcmpl-{request.turn}", "created": _CREATED, "model": request.body["model"]}
    whole = common | {"object": "chat.completion", "choices": [end | {"message": message}]}
    chunk = common | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(chunk | {"choices": [end | {"delta": {}}]})
    if turn.usage:
        whole["usage"] = {
            "prompt_tokens": turn.usage[0],
            "completion_tokens": turn.usage[1],
            "total_tokens": sum(turn.usage),
            "prompt_tokens_details": {"cached_tokens": turn.cached},
        }
        if (request.body.get("stream_options") or {}).get("include_usage"):
            events.append(chunk | {"choices": [], "usage": whole["usage"]})
    return whole, [*events, "[DONE]"]


def _gemini(request, turn):
    parts = [{"text": turn.text}] if turn.text else []
    parts += [{"functionCall": {"name": name, "args": _parsed(arguments)}} for name, arguments in turn.calls]
    whole = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}]
    }
    if turn.usage:
        names = ("promptTokenCount", "candidatesTokenCount", "totalTokenCount")
        thought = len(turn.thinking.split())  # a token for each word, on top of the reply's
        usage = dict(zip(names, (*turn.usage, sum(turn.usage) + thought), strict=True))
        more = {"cachedContentTokenCount": turn.cached, "thoughtsTokenCount": thought}
        whole["usageMetadata"] = usage | {name: count for name, count in more.items() if count}
    return whole, [whole]
