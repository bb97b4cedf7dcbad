"""How a built-in tool is declared."""

from collections.abc import Callable, Iterable
from typing import Any

from retinue.core.tools import Action, ToolContext
from retinue.core.transcript import ToolSpec

Plan = Callable[[dict[str, Any], ToolContext], Action]


class BuiltInTool:
    def __init__(self, spec: ToolSpec, plan: Plan) -> None:
        self.spec = spec
        self._plan = plan

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        return self._plan(arguments, context)


def closed_spec(
    name: str, description: str, required: Iterable[str], /, **parameters: dict[str, Any]
) -> ToolSpec:
    """Of a tool that takes no other arguments."""
    schema = {
        "type": "object",
        "properties": parameters,
        "required": list(required),
        "additionalProperties": False,
    }
    return ToolSpec(name, description, schema)


def built_in(
    name: str, description: str, required: tuple[str, ...] = (), **parameters: dict[str, Any]
) -> Callable[[Plan], BuiltInTool]:
    """Turn a planning function into a tool."""
    return lambda plan: BuiltInTool(closed_spec(name, description, required, **parameters), plan)


def string(description: str, **constraints: object) -> dict[str, Any]:
    return {"type": "string", "description": description, **constraints}


def integer(description: str, **constraints: object) -> dict[str, Any]:
    """JSON Schema lets 2.0 through, so pass the value to `int`. Models send 0 to mean the default."""
    return {"type": "integer", "description": description, "minimum": 0, **constraints}


def boolean(description: str) -> dict[str, Any]:
    return {"type": "boolean", "description": description}
