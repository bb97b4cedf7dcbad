"""Which tools and arguments the model may choose from.

A small model fills in every argument that it sees, mostly for the worse: it reads one line of a file, or
searches a folder that it made up. So what only serves to page through a long result is hidden until there is
such a result.
"""

from typing import Any

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import ModelReply, ToolResult, ToolSpec
from retinue.models.local import editing, limits
from retinue.models.local.options import LocalModelOptions

_PAGING_TOOL = "read_artifact"
_SELECT_ARGUMENT = "select"


def listed(request: ModelRequest, options: LocalModelOptions) -> list[ToolSpec]:
    """Return the tools as the system prompt shows them."""
    return [_shortened(tool, options) for tool in _useful(request)]


def allowed(request: ModelRequest, options: LocalModelOptions) -> list[ToolSpec]:
    """Return the tools for the grammar. A tool gets all its arguments once one of its results was trimmed."""
    results = (message for message in request.messages if isinstance(message, ToolResult))
    trimmed = {result.call for result in results if len(result.text) > options.result_characters}
    replies = (message for message in request.messages if isinstance(message, ModelReply))
    whole = {call.name for reply in replies for call in reply.calls if call.id in trimmed}
    tools = _useful(request)
    if editing.is_editor(request):
        early = editing.too_early(request)
        due = (tool for tool in tools if tool.name not in early)
        tools = [editing.narrowed(tool, request, options.result_characters) for tool in due]
    return [tool if tool.name in whole else _shortened(tool, options) for tool in tools]


def hidden_arguments(request: ModelRequest, name: str, options: LocalModelOptions) -> dict[str, Any]:
    """Return the schema of each argument that the system prompt leaves out of one tool."""
    return next((_hidden(tool, options) for tool in request.tools if tool.name == name), {})


def _useful(request: ModelRequest) -> list[ToolSpec]:
    """Return the request's tools, without `read_artifact` until a result mentions it."""
    paged = any(
        isinstance(message, ToolResult) and _PAGING_TOOL in message.text for message in request.messages
    )
    tools = [tool for tool in request.tools if paged or tool.name != _PAGING_TOOL]
    return [*tools, editing.ANSWER] if editing.is_editor(request) else tools


def _hidden(tool: ToolSpec, options: LocalModelOptions) -> dict[str, Any]:
    arguments = tool.parameters.get("properties", {})
    if options.all_arguments:
        return {}
    hidden = {
        name: schema for name, schema in arguments.items() if name not in tool.parameters.get("required", ())
    }
    are_few = len(arguments.keys() - {_SELECT_ARGUMENT}) <= limits.SHOWN_ARGUMENTS
    return {name: schema for name, schema in hidden.items() if name == _SELECT_ARGUMENT or not are_few}


def _shortened(tool: ToolSpec, options: LocalModelOptions) -> ToolSpec:
    if not (hidden := _hidden(tool, options)):
        return tool
    kept = {name: schema for name, schema in tool.parameters["properties"].items() if name not in hidden}
    return ToolSpec(tool.name, tool.description, {**tool.parameters, "properties": kept})
