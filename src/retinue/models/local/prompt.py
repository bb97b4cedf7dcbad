"""Turns a request into plain chat turns that a small model can follow and a processor can read quickly."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from retinue.core.models import ModelRequest
from retinue.core.tools import ToolSpec
from retinue.core.transcript import Message, Prompt, Reply, ToolCall, ToolResult
from retinue.models.local import limits
from retinue.models.local.calls import write_call
from retinue.models.local.wire import Turn

_TOOLS = """You have access to the following tools:
<tools>{tools}</tools>

To call a tool, reply in this format, with no other text:
{example}"""
_EXAMPLE = write_call("func_name", '{"argument": "value"}')
_RESULT = "<tool_response>\n{text}\n</tool_response>"
_REMINDER = "If this tells you enough, answer in plain words. If not, call another tool.\n{prompt}"


def offered(request: ModelRequest) -> list[ToolSpec]:
    """The tools worth their tokens: there is no artifact to read until a result names one."""
    results = (message for message in request.messages if isinstance(message, ToolResult))
    named = any("artifact" in result.text for result in results)
    return [tool for tool in request.tools if named or tool.name != "read_artifact"]


def turns(request: ModelRequest, result_characters: int) -> list[Turn]:
    """A later request only adds to an earlier one's turns, so that the model need not read them again."""
    chat: list[Turn] = []

    def add(role: Literal["system", "user", "assistant"], text: str) -> None:
        # Many chat templates insist that roles alternate.
        if chat and chat[-1].role == role:
            text = f"{chat.pop().content}\n\n{text}"
        chat.append(Turn(role, text.encode(errors="replace").decode()))

    if request.system:
        add("system", request.system)
    if tools := offered(request):
        listing = json.dumps([_describe(tool) for tool in tools], ensure_ascii=False)
        add("system", _TOOLS.format(tools=listing, example=_EXAMPLE))
    prompt = ""
    for message in request.messages:
        match message:
            case Prompt(prompt):
                add("user", prompt)
            case Reply(text, calls):
                add("assistant", text + "".join(write_call(call.name, call.arguments) for call in calls))
            case ToolResult(text=text):
                add("user", _RESULT.format(text=_trim(text, result_characters)))
                add("user", _REMINDER.format(prompt=prompt))
    return chat


def repeats(call: ToolCall, messages: Sequence[Message]) -> bool:
    """Whether the model goes in circles: since the prompt, it made this call last, or often enough."""
    same: list[bool] = []
    for message in messages:
        if isinstance(message, Prompt):
            same.clear()
        elif isinstance(message, Reply):
            same += [(made.name, made.arguments) == (call.name, call.arguments) for made in message.calls]
    return bool(same) and (same[-1] or sum(same) >= limits.IDENTICAL_CALLS)


def _describe(tool: ToolSpec) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def _trim(text: str, limit: int) -> str:
    """The end is kept too: a failure's summary and the way to read on are there."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    note = f"[{len(text) - limit:,} characters are left out here. Ask for less to see them.]"
    return f"{text[: limit - tail]}\n{note}\n{text[len(text) - tail :]}"
