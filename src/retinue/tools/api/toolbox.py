"""The tools for a run's APIs: one for each operation while that list is short, and otherwise three."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from retinue.core.ports.tools import Action, Tool, ToolContext
from retinue.core.runs.transcript import ToolSpec
from retinue.tools.api import limits
from retinue.tools.api.calling import ApiCall, ApiClient
from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.directory import Directory
from retinue.tools.definition import BuiltInTool, string

_SELECT = string("Fields to keep, as `id,a.b`.", maxLength=limits.API_SELECT_CHARACTERS)
# The JSON that MCP adds to a tool's name, description and schema
_WRAPPING_BYTES = 40


def api_tools(apis: Sequence[ApiClient], taken: Collection[str]) -> list[Tool]:
    """Return the tools for some APIs. None of them gets a name that is `taken`."""
    tools: dict[str, Tool] = {}
    room = limits.API_LIST_BYTES
    for api in apis:
        for operation in api.catalog.operations:
            is_ambiguous = len(apis) > 1 or operation.name in taken
            name = f"{api.grant.name}_{operation.name}" if is_ambiguous else operation.name
            tool = _operation_tool(name, api, operation)
            room -= len(msgspec.json.encode(tool.spec)) + _WRAPPING_BYTES
            if room < 0 or name in tools or name in taken or not _is_tool_name(name):
                return Directory(apis).tools()
            tools[name] = tool
    return list(tools.values())


def _is_tool_name(name: str) -> bool:
    is_plain = name.isascii() and name.replace("-", "_").isidentifier()
    return is_plain and len(name) <= limits.API_TOOL_NAME_CHARACTERS


def _operation_tool(name: str, api: ApiClient, operation: ApiOperation) -> Tool:
    schema = msgspec.json.decode(operation.arguments, type=dict[str, Any])
    schema["properties"] = schema.get("properties", {}) | {"select": _SELECT}

    def plan(arguments: dict[str, Any], context: ToolContext) -> Action:
        own = {key: value for key, value in arguments.items() if key != "select"}
        return ApiCall(api, operation, own, context).action(arguments.get("select", ""))

    description = operation.description
    if not (description and operation.id.isascii()):  # the name may say nothing
        description = f"{description} {operation.route}".lstrip()
    return BuiltInTool(ToolSpec(name, description, schema), plan)
