"""JSON values, compared as JSON Schema compares them."""

from collections.abc import Hashable, Iterable
from typing import Any


def identity(value: Any) -> Hashable:
    """Equal for equal values: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, identity(member)) for key, member in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    return (bool, value) if isinstance(value, bool) else value


def distinct(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple({identity(value): whole(value) for value in values}.values())


def whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else value


def kind_of(value: Any) -> str:
    """Its JSON type. An integer is a number."""
    return _KINDS[type(value)]


_KINDS = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
