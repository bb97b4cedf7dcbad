"""Turns a request into plain chat turns that a small model can follow and a CPU can process quickly."""

import json
from typing import Any, Literal

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import ModelReply, Prompt, ToolResult, ToolSpec
from retinue.models.local import editing, limits, menu
from retinue.models.local.calls import write_call
from retinue.models.local.excerpts import excerpt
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
_FIRST_STEP = "Take the next step: search for the code, then read its file."
_EDITOR_REMINDER = "Request: {prompt}\nTake the next step."
_EDITOR_REMINDERS = {
    "read": """Request: {prompt}
Do not call a tool yet. If the request needs a change to the code above, say in one sentence what is wrong. \
Then give only the corrected line.""",
    "edit": f"If that completes the change, call {editing.ANSWER.name}.",
}
_AFTER_THOUGHT = (
    "To make that change, call edit, with the wrong line as `old` and the corrected line as `new`."
)
_AFTER_ERROR = "That call failed. Try a different one.\nRequest: {prompt}"
_AFTER_FAILED_EDIT = "Nothing was changed. Call edit again, with one whole line of the file as `old`."
# A nudge also makes a retry differ from the first try. The library would reprocess an identical prompt.
NO_REPEAT = "Do not repeat a call."
ANSWER_NOW = "Now answer in plain words: {prompt}"


def turns(
    request: ModelRequest, options: LocalModelOptions, nudge: str = "", thought: str = ""
) -> list[ChatMessage]:
    """Return a request as chat turns.

    A later request only appends to the turns of an earlier one, so the model need not process them again.
    `thought` is what an editor has said so far in the reply that is being asked for.
    """
    chat: list[ChatMessage] = []

    def add(role: Literal["system", "user", "assistant"], text: str) -> None:
        # Many chat templates insist that roles alternate.
        if chat and chat[-1].role == role:
            text = f"{chat.pop().content}\n\n{text}"
        chat.append(ChatMessage(role, text.encode(errors="replace").decode()))

    def add_thought(text: str) -> None:
        if text:
            add("assistant", text)
            add("user", _AFTER_THOUGHT)

    if request.system:
        add("system", request.system)
    if tools := menu.listed(request, options):
        listing = json.dumps([_describe(tool) for tool in tools], ensure_ascii=False)
        add("system", _TOOLS.format(tools=listing, example=_EXAMPLE))
    is_editor = editing.is_editor(request)
    prompt, asked = "", ""
    called: dict[str, str] = {}
    for message in request.messages:
        match message:
            case Prompt(text):
                # What an editor is told later, such as that a check fails, is about its first request.
                asked = editing.subject(request) if is_editor else text.strip().partition("\n\n")[0]
                prompt = _abridge(asked if is_editor else text)
                add("user", f"{text}\n\n{_FIRST_STEP}" if is_editor and not called else text)
            case ModelReply(text, ()) if is_editor:
                add("assistant", write_call(editing.ANSWER.name, editing.answer_arguments(text)))
            case ModelReply(text, calls):
                called = {call.id: call.name for call in calls}
                written = "".join(write_call(call.name, call.arguments) for call in calls)
                if is_editor:
                    add_thought(text)
                add("assistant", written if is_editor else text + written)
            case ToolResult(call, text, error):
                name = called.get(call, "")
                hidden = menu.hidden_arguments(request, name, options)
                reminder = _EDITOR_REMINDERS.get(name, _EDITOR_REMINDER) if is_editor else _REMINDER
                add("user", _RESULT.format(text=excerpt(text, options.result_characters, asked, hidden)))
                if error:
                    reminder = _AFTER_FAILED_EDIT if error in editing.MISSED_EDIT else _AFTER_ERROR
                add("user", reminder.format(prompt=prompt))
    add_thought(thought)
    if nudge:
        add("user", nudge.format(prompt=prompt))
    return chat


def _describe(tool: ToolSpec) -> dict[str, Any]:
    parameters = {key: value for key, value in tool.parameters.items() if key != "additionalProperties"}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _abridge(prompt: str) -> str:
    half = limits.REMINDER_CHARACTERS // 2
    return prompt if len(prompt) <= 2 * half else f"{prompt[:half]} ... {prompt[-half:]}"
