"""JSON values, compared as JSON Schema compares them."""

from collections.abc import Hashable, Iterable
from typing import Any


def identity(value: Any) -> Hashable:
    """Return a hashable key that is equal for equal JSON values: 1 equals 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((key, identity(member)) for key, member in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    return (bool, value) if isinstance(value, bool) else value


def distinct(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple({identity(value): normalize_number(value) for value in values}.values())


def normalize_number(value: Any) -> Any:
    """Turn a float that is a whole number into an int. Return any other value as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else value


def kind_of(value: Any) -> str:
    """Return the value's JSON type. An integer counts as a number."""
    return _KINDS[type(value)]


_KINDS = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
