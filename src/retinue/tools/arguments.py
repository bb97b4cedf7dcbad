"""A call's arguments, parsed strictly and checked against the tool's schema."""

from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from retinue.core.tools import ToolError
from retinue.core.transcript import ToolSpec

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_FAULTS_SHOWN = 5
_FAULT_CHARACTERS = 300


class ArgumentReader:
    def __init__(self) -> None:
        self._validators: dict[str, Validator] = {}

    def read(self, text: str, spec: ToolSpec) -> dict[str, Any]:
        try:
            arguments = msgspec.json.decode(text, type=dict[str, Any])
        except (ValueError, RecursionError) as error:
            raise ToolError(
                "bad_arguments", f"Not run: the arguments are no whole JSON object ({error})."
            ) from error
        self.check(arguments, spec)
        return arguments

    def check(self, arguments: dict[str, Any], spec: ToolSpec) -> None:
        try:
            faults = list(islice(self._validator(spec).iter_errors(arguments), _FAULTS_SHOWN))
        except (ValueError, RecursionError) as error:
            why = str(error).partition("\n")[0][:_FAULT_CHARACTERS]
            raise ToolError("bad_arguments", f"Not run: the arguments cannot be checked ({why}).") from error
        if faults:
            raise ToolError("bad_arguments", "Not run. " + "; ".join(map(_describe, faults)))

    def _validator(self, spec: ToolSpec) -> "Validator":
        if spec.name not in self._validators:
            import jsonschema_rs

            self._validators[spec.name] = jsonschema_rs.validator_for(spec.parameters, offline=True)
        return self._validators[spec.name]


def _describe(fault: "ValidationError") -> str:
    # A message starts with the value, which may be long.
    return f"{'.'.join(map(str, fault.instance_path)) or 'arguments'}: {fault.message[-_FAULT_CHARACTERS:]}"
