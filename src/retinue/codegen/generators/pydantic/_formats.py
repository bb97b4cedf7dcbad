"""The formats that have a Python type. A value must be spelt as its format says."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, SupportsIndex, TypeAlias
from uuid import UUID

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler, SerializationInfo
    from pydantic_core import CoreSchema

_DAY = r"\d{4}-\d\d-\d\d"
_BELOW_MICROSECONDS = re.compile(r"\.\d{6}0*[1-9]")
_LONGEST_EXPONENT = 100
"""A decimal with a longer one is not written out in full."""


class Format:
    """Reads a string that matches `spelling`, or a number if that is empty, as the type `kind`."""

    def __init__(
        self,
        name: str,
        kind: type,
        spelling: str,
        parse: Callable[[str], Any],
        write: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        """`write` gets a value and the context of the dump."""
        self._name, self._kind, self._parse, self._write = name, kind, parse, write
        self._spelling = re.compile(spelling, re.ASCII | re.IGNORECASE)
        self.json_types = (str,) if spelling else (int, float)

    def read(self, value: Any) -> Any:
        """Raises `ValueError` for a value that is neither of the type nor spelt as one."""
        is_json = isinstance(value, self.json_types) and not isinstance(value, bool)
        if is_json and (not isinstance(value, str) or self._spelling.fullmatch(value)):
            with suppress(ValueError, ArithmeticError):
                return self._parse(value if isinstance(value, str) else repr(value))
        elif isinstance(value, self._kind):
            return value
        raise ValueError(f"must be a {self._name}")

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        from pydantic_core import core_schema

        def write(value: Any, usual: Callable[[Any], Any], info: SerializationInfo) -> Any:
            if self._write and isinstance(value, self._kind):
                return self._write(value, info.context)
            return usual(value)

        typed = handler(source)
        writer = core_schema.wrap_serializer_function_ser_schema(
            write, schema=typed, info_arg=True, when_used="json"
        )
        return core_schema.no_info_before_validator_function(self.read, typed, serialization=writer)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: object) -> dict[str, Any]:
        return {"type": "string" if str in self.json_types else "number", "format": self._name}


class PreciseDatetime(datetime):
    """A time with digits below the microsecond, which only its `text` has."""

    text = ""

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return (*super().__reduce_ex__(protocol), vars(self))


def _read_time(text: str) -> datetime:
    if not _BELOW_MICROSECONDS.search(text):
        return datetime.fromisoformat(text.upper())
    time = PreciseDatetime.fromisoformat(text.upper())
    time.text = text
    return time


def _write_time(time: datetime, context: Any) -> str:
    return getattr(time, "text", "") or time.isoformat().replace("+00:00", "Z")


def write_digits(number: Decimal, context: Any) -> str:
    return f"{number:f}" if abs(number.adjusted()) < _LONGEST_EXPONENT else str(number)


def write_number(number: Decimal, context: Any) -> float:
    """Raises `ValueError` rather than round, since pydantic writes no other numbers than ints and floats.

    A client or a server puts the digits back, and asks to be told by a list `rounded` in the context.
    """
    digits = write_digits(number, context)
    nearest = int(digits) if digits.lstrip("-").isdigit() else float(digits)
    if Decimal(repr(nearest)) != number:
        if not (isinstance(context, dict) and "rounded" in context):
            raise ValueError(
                "pydantic would round this decimal to a float. Round it yourself, with `quantize`."
            )
        context["rounded"].append(number)
    return nearest


_TIME = rf"{_DAY}[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?"
_UUID = r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}"
_DECIMAL = r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?"

DateTime: TypeAlias = Annotated[datetime, Format("date-time", datetime, _TIME, _read_time, _write_time)]
Date: TypeAlias = Annotated[date, Format("date", date, _DAY, date.fromisoformat)]
Uuid: TypeAlias = Annotated[UUID, Format("uuid", UUID, _UUID, UUID)]
DecimalString: TypeAlias = Annotated[Decimal, Format("decimal", Decimal, _DECIMAL, Decimal, write_digits)]
DecimalNumber: TypeAlias = Annotated[Decimal, Format("decimal", Decimal, "", Decimal, write_number)]
