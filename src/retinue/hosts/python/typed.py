"""Typed answers in Python: the schema of a type, and a run whose answer is a value of it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from retinue.core.errors import ConflictError, RetinueError, UsageError
from retinue.core.runs.run import Reason, Run, State, short
from retinue.tools.function import path_schema, to_path

T_co = TypeVar("T_co", covariant=True)


class TypedRun(Run, Generic[T_co], frozen=True, kw_only=True, dict=True):
    """A run that was asked for a typed answer."""

    output_type: Any
    """The type of `value`."""

    @cached_property
    def value(self) -> T_co:
        """The answer as a value of its type. It raises a `RetinueError` unless the run has completed."""
        if self.state is not State.COMPLETED:
            message = f"Run {short(self.id)} has no value, since its state is `{self.state}`."
            raise ConflictError("wrong_state", message, self.detail)
        try:
            # Not strict, because JSON Schema counts 2.0 as an integer.
            value: T_co = msgspec.json.decode(
                self.output or "", type=self.output_type, strict=False, dec_hook=to_path
            )
        except msgspec.DecodeError as error:
            message = f"The answer of run {short(self.id)} does not fit the type: {error}."
            raise RetinueError(Reason.ANSWER_INVALID.value, message) from error
        return value


def typed_run(run: Run, output: object) -> TypedRun[Any]:
    """Return the run with a `value` of the type `output`, or of plain JSON if that is a schema."""
    fields = {name: getattr(run, name) for name in Run.__struct_fields__}
    return TypedRun(**fields, output_type=Any if isinstance(output, Mapping) else output)


def schema_of(output: object) -> Mapping[str, Any]:
    """Return the JSON Schema of a type. A schema is returned as it is."""
    if isinstance(output, Mapping):
        return output
    try:
        return msgspec.json.schema(output, schema_hook=path_schema)
    except (AttributeError, NameError, TypeError, ValueError) as error:
        hint = "Pass a type that msgspec supports, such as a dataclass, or a JSON Schema as a dict."
        raise UsageError("bad_schema", f"{output!r} has no JSON Schema: {error}.", hint) from error
