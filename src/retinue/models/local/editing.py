"""Extra help for an agent that edits files.

Where it may write prose, a small model describes a change, reports that the tests pass, and calls nothing. So
such an agent's answer is a call too, and each tool is offered only once the step before it has been taken.
"""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import ModelReply, Prompt, ToolCall, ToolResult, ToolSpec
from retinue.models.local import limits
from retinue.models.local.excerpts import excerpt

ANSWER = ToolSpec(
    "final_answer",
    "End your work and reply to the user. This changes no file.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
MISSED_EDIT = ("no_match", "many_matches")
# Errors that the model can put right by itself. They are no reason to wait for the user.
_MISTAKES = (
    *MISSED_EDIT,
    "bad_arguments",
    "not_found",
    "not_a_file",
    "past_the_end",
    "stale_file",
    "truncated",
)
_FINDING = {"grep", "search", "list"}


def is_editor(request: ModelRequest) -> bool:
    names = {tool.name for tool in request.tools}
    return {"read", "edit"} <= names and ANSWER.name not in names


def too_early(request: ModelRequest) -> set[str]:
    """Return the names of the tools that the model has no grounds to call yet."""
    steps = list(_steps(request))
    succeeded = [call.name for call, result in steps if not result.error]
    is_finding = _FINDING.issuperset(succeeded) and len(steps) < limits.FINDING_CALLS
    is_due = {
        # The first query tends to be a whole sentence, which only `search` can do anything with.
        "grep": bool(steps) or all(tool.name != "search" for tool in request.tools),
        "edit": "read" in succeeded,
        "write": not is_finding,
        "ask_user": not is_finding,
        "blocked": any(result.error not in (None, *_MISTAKES) for _, result in steps) and not is_finding,
        ANSWER.name: not (is_finding or isinstance(request.messages[-1], Prompt)),
    }
    return {name for name, due in is_due.items() if not due}


def subject(request: ModelRequest) -> str:
    """Return the first prompt's first paragraph. The rest tends to be standing instructions or output."""
    first = next((message.text for message in request.messages if isinstance(message, Prompt)), "")
    return first.strip().partition("\n\n")[0]


def narrowed(tool: ToolSpec, request: ModelRequest, result_characters: int) -> ToolSpec:
    """Limit `edit` to the files that the model has read and, after a miss, to the lines that it saw."""
    if tool.name != "edit" or "path" not in (arguments := tool.parameters.get("properties", {})):
        return tool
    steps = list(_steps(request))
    read = {_path(call): result.text for call, result in steps if call.name == "read" and not result.error}
    limited = {"path": {"enum": sorted(read)}}
    call, result = steps[-1]
    if result.error in MISSED_EDIT and (text := read.get(_path(call))):
        shown = excerpt(text, result_characters, subject(request), {})
        lines = dict.fromkeys(line.strip() for line in shown.splitlines())
        if unique := [line for line in lines if line and text.count(line) == 1]:
            limited = {"path": {"enum": [_path(call)]}, "old": {"enum": unique}}
    return replace(tool, parameters={**tool.parameters, "properties": {**arguments, **limited}})


def has_just_read(request: ModelRequest) -> bool:
    steps = list(_steps(request)) if isinstance(request.messages[-1], ToolResult) else []
    return any(call.name == "read" and not result.error for call, result in steps[-1:])


def answer_arguments(text: str) -> str:
    return json.dumps({"text": text}, ensure_ascii=False)


def unwrapped(reply: ModelReply) -> ModelReply:
    """Turn a call of the answering tool into a plain answer. Any other reply stays as it is."""
    if not reply.calls or reply.calls[0].name != ANSWER.name:
        return reply
    if reply.finish == "length":
        return ModelReply(finish="length")
    return ModelReply(str(json.loads(reply.calls[0].arguments).get("text", "")))


def _path(call: ToolCall) -> str:
    return str(json.loads(call.arguments).get("path", ""))


def _steps(request: ModelRequest) -> Iterator[tuple[ToolCall, ToolResult]]:
    made: dict[str, ToolCall] = {}
    for message in request.messages:
        if isinstance(message, ModelReply):
            made = {call.id: call for call in message.calls}
        elif isinstance(message, ToolResult):
            yield made[message.call], message
