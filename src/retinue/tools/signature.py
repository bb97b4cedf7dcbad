"""A function's parameters as a JSON Schema, and JSON as its arguments."""

import inspect
from collections.abc import Callable
from pathlib import PurePath
from typing import Annotated, Any, get_args, get_origin

import msgspec

from retinue.core.errors import UsageError
from retinue.core.tools import ToolError


class Parameters:
    def __init__(self, function: Callable[..., object], tool: str) -> None:
        try:
            self._signature = inspect.signature(function, eval_str=True)
            fields = [_field(parameter) for parameter in self._signature.parameters.values()]
            self._struct = msgspec.defstruct("_Arguments", fields, kw_only=True, forbid_unknown_fields=True)
            definitions = msgspec.json.schema(self._struct, schema_hook=_path_schema)["$defs"]
        except (AttributeError, NameError, TypeError, ValueError) as error:
            raise UsageError(
                "bad_tool",
                f"The parameters of tool `{tool}` have no JSON Schema: {error}.",
                "Name each one, and hint it with a type that msgspec supports and the module can see.",
            ) from error
        self.schema: dict[str, Any] = definitions.pop("_Arguments")
        del self.schema["title"]
        if definitions:
            self.schema["$defs"] = definitions

    def bind(self, arguments: dict[str, Any]) -> inspect.BoundArguments:
        try:
            # Not strict, because JSON Schema counts 2.0 as an integer.
            converted = msgspec.convert(arguments, self._struct, strict=False, dec_hook=_to_path)
        except msgspec.ValidationError as error:
            raise ToolError("bad_arguments", f"{error}.") from None
        bound = self._signature.bind_partial()
        bound.arguments.update(msgspec.structs.asdict(converted))
        return bound


def _field(parameter: inspect.Parameter) -> tuple[str, Any, Any]:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"`{parameter}` takes any number of arguments")
    hint: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    if get_origin(hint) is Annotated and isinstance(description := get_args(hint)[1], str):
        hint = Annotated[hint, msgspec.Meta(description=description)]
    default = parameter.default
    if default is parameter.empty:
        return parameter.name, hint, msgspec.NODEFAULT
    if default is None or isinstance(default, str | int | float):
        return parameter.name, hint, default
    return parameter.name, hint, msgspec.field(default_factory=lambda: default)


def _path_schema(kind: type) -> dict[str, str]:
    if issubclass(kind, PurePath):
        return {"type": "string"}
    raise TypeError(f"{kind.__name__} has no JSON form")


def _to_path(kind: type, value: object) -> object:
    return kind(value)
