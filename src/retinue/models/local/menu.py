"""Which tools and arguments the model may choose from.

A small model fills in every argument that it sees, mostly for the worse: it reads one line of a file, or
searches a folder that it made up. So what only serves to page through a long result waits for one.
"""

from typing import Any

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import ModelReply, ToolResult, ToolSpec
from retinue.models.local import limits
from retinue.models.local.options import LocalModelOptions

_PAGER = "read_artifact"
_TRIMMER = "select"


def listed(request: ModelRequest, options: LocalModelOptions) -> list[ToolSpec]:
    """The tools as the system prompt shows them."""
    return [_shortened(tool, options) for tool in _useful(request)]


def allowed(request: ModelRequest, options: LocalModelOptions) -> list[ToolSpec]:
    """The tools as the grammar takes them: whole, once one of their results was too long to show."""
    results = (message for message in request.messages if isinstance(message, ToolResult))
    trimmed = {result.call for result in results if len(result.text) > options.result_characters}
    replies = (message for message in request.messages if isinstance(message, ModelReply))
    whole = {call.name for reply in replies for call in reply.calls if call.id in trimmed}
    return [tool if tool.name in whole else _shortened(tool, options) for tool in _useful(request)]


def held_back(request: ModelRequest, name: str, options: LocalModelOptions) -> dict[str, Any]:
    """The schema of each argument that the system prompt leaves out of one tool."""
    return next((_optional(tool, options) for tool in request.tools if tool.name == name), {})


def _useful(request: ModelRequest) -> list[ToolSpec]:
    paged = any(isinstance(message, ToolResult) and _PAGER in message.text for message in request.messages)
    return [tool for tool in request.tools if paged or tool.name != _PAGER]


def _optional(tool: ToolSpec, options: LocalModelOptions) -> dict[str, Any]:
    arguments = tool.parameters.get("properties", {})
    if options.all_arguments:
        return {}
    optional = {
        name: one for name, one in arguments.items() if name not in tool.parameters.get("required", ())
    }
    are_few = len(arguments.keys() - {_TRIMMER}) <= limits.SHOWN_ARGUMENTS
    return {name: one for name, one in optional.items() if name == _TRIMMER or not are_few}


def _shortened(tool: ToolSpec, options: LocalModelOptions) -> ToolSpec:
    if not (optional := _optional(tool, options)):
        return tool
    kept = {name: schema for name, schema in tool.parameters["properties"].items() if name not in optional}
    return ToolSpec(tool.name, tool.description, {**tool.parameters, "properties": kept})
