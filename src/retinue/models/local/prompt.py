"""Turns a request into plain chat turns that a small model can follow and a CPU can process quickly."""

import json
from typing import Any, Literal

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import ModelReply, Prompt, ToolResult, ToolSpec
from retinue.models.local import limits, menu
from retinue.models.local.calls import write_call
from retinue.models.local.options import LocalModelOptions
from retinue.models.local.wire import ChatMessage

_TOOLS = """You have access to the following tools:
<tools>{tools}</tools>

To call a tool, reply in this format, with no other text:
{example}"""
_EXAMPLE = write_call("func_name", '{"argument": "value"}')
_RESULT = "<tool_response>\n{text}\n</tool_response>"
# Left alone, a small model follows one call with another for ever, and forgets what it was asked.
_REMINDER = """Reply to the request in plain English, based on the response above. \
Call a tool only if the response does not help.
Request: {prompt}"""
_AFTER_ERROR = "That call failed. Try a different one.\nRequest: {prompt}"
# A nudge also makes a retry differ from the first try. The library would reprocess an identical prompt.
NO_REPEAT = "Do not repeat a call."
ANSWER_NOW = "Now answer in plain words: {prompt}"


def turns(request: ModelRequest, options: LocalModelOptions, nudge: str = "") -> list[ChatMessage]:
    """Return a request as chat turns.

    A later request only appends to the turns of an earlier one, so the model need not process them again.
    """
    chat: list[ChatMessage] = []

    def add(role: Literal["system", "user", "assistant"], text: str) -> None:
        # Many chat templates insist that roles alternate.
        if chat and chat[-1].role == role:
            text = f"{chat.pop().content}\n\n{text}"
        chat.append(ChatMessage(role, text.encode(errors="replace").decode()))

    if request.system:
        add("system", request.system)
    if tools := menu.listed(request, options):
        listing = json.dumps([_describe(tool) for tool in tools], ensure_ascii=False)
        add("system", _TOOLS.format(tools=listing, example=_EXAMPLE))
    prompt, called = "", {}
    for message in request.messages:
        match message:
            case Prompt(text):
                prompt = _abridge(text)
                add("user", text)
            case ModelReply(text, calls):
                called = {call.id: call.name for call in calls}
                add("assistant", text + "".join(write_call(call.name, call.arguments) for call in calls))
            case ToolResult(call, text, error):
                hidden = menu.hidden_arguments(request, called.get(call, ""), options)
                add("user", _RESULT.format(text=_trim(text, options.result_characters, hidden)))
                add("user", (_AFTER_ERROR if error else _REMINDER).format(prompt=prompt))
    if nudge:
        add("user", nudge.format(prompt=prompt))
    return chat


def _describe(tool: ToolSpec) -> dict[str, Any]:
    parameters = {key: value for key, value in tool.parameters.items() if key != "additionalProperties"}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _abridge(prompt: str) -> str:
    half = limits.REMINDER_CHARACTERS // 2
    return prompt if len(prompt) <= 2 * half else f"{prompt[:half]} ... {prompt[-half:]}"


def _trim(text: str, limit: int, hidden: dict[str, Any]) -> str:
    """Cut the middle out of a long result. The end has a failure's summary, or says how to read on."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    hint = f" The tool also takes: {json.dumps(hidden, ensure_ascii=False)}" if hidden else ""
    note = f"[{len(text) - limit:,} characters are left out here. Ask for less to see them.{hint}]"
    return f"{text[: limit - tail]}\n{note}\n{text[len(text) - tail :]}"
