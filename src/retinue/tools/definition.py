"""Declaring a built-in tool, and checking a call's arguments against a tool's schema."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from retinue.core.ports.tools import Action, ToolContext, ToolError
from retinue.core.runs.transcript import ToolSpec

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_ERRORS_SHOWN = 5
_ERROR_CHARACTERS = 300

PlanFunction = Callable[[dict[str, Any], ToolContext], Action]


class BuiltInTool:
    """A tool made of a spec and a function that plans its calls."""

    def __init__(self, spec: ToolSpec, plan: PlanFunction) -> None:
        self.spec = spec
        self._plan = plan

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        return self._plan(arguments, context)


def closed_spec(
    name: str, description: str, required: Iterable[str], /, **parameters: dict[str, Any]
) -> ToolSpec:
    """Return the spec of a tool that accepts no arguments but `parameters`."""
    schema = {
        "type": "object",
        "properties": parameters,
        "required": list(required),
        "additionalProperties": False,
    }
    return ToolSpec(name, description, schema)


def built_in(
    name: str, description: str, required: tuple[str, ...] = (), **parameters: dict[str, Any]
) -> Callable[[PlanFunction], BuiltInTool]:
    """Turn a planning function into a tool."""
    return lambda plan: BuiltInTool(closed_spec(name, description, required, **parameters), plan)


def string(description: str, **constraints: object) -> dict[str, Any]:
    return {"type": "string", "description": description, **constraints}


def integer(description: str, **constraints: object) -> dict[str, Any]:
    """Return the schema of an integer argument.

    JSON Schema accepts 2.0, so pass the value to `int`. Models send 0 to mean the default.
    """
    return {"type": "integer", "description": description, "minimum": 0, **constraints}


def boolean(description: str) -> dict[str, Any]:
    return {"type": "boolean", "description": description}


class ArgumentReader:
    """Parses calls' arguments and validates them, keeping one validator for each tool."""

    def __init__(self) -> None:
        self._validators: dict[str, Validator] = {}

    def read(self, text: str, spec: ToolSpec) -> dict[str, Any]:
        try:
            arguments = msgspec.json.decode(text, type=dict[str, Any])
        except (ValueError, RecursionError) as error:
            raise ToolError(
                "bad_arguments", f"Not run: the arguments are not a complete JSON object ({error})."
            ) from error
        self.check(arguments, spec)
        return arguments

    def check(self, arguments: dict[str, Any], spec: ToolSpec) -> None:
        try:
            errors = list(islice(self._validator(spec).iter_errors(arguments), _ERRORS_SHOWN))
        except (ValueError, RecursionError) as error:
            why = str(error).partition("\n")[0][:_ERROR_CHARACTERS]
            raise ToolError("bad_arguments", f"Not run: the arguments cannot be checked ({why}).") from error
        if errors:
            raise ToolError("bad_arguments", "Not run. " + "; ".join(map(_describe, errors)))

    def _validator(self, spec: ToolSpec) -> "Validator":
        if spec.name not in self._validators:
            import jsonschema_rs

            self._validators[spec.name] = jsonschema_rs.validator_for(spec.parameters, offline=True)
        return self._validators[spec.name]


def _describe(error: "ValidationError") -> str:
    # A message starts with the value, which may be long.
    return f"{'.'.join(map(str, error.instance_path)) or 'arguments'}: {error.message[-_ERROR_CHARACTERS:]}"
