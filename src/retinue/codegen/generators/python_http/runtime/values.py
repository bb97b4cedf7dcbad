"""Turns models and other Python values into plain data."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeGuard

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .encoding import File
from .hints import is_model

_SCALARS = frozenset({type(None), bool, int, float, str})
_TEXT = frozenset({str})
_LONGEST_EXPONENT = 100


def plain(value: Any) -> Any:
    """Convert a value to JSON data, with the property names of the wire and without absent fields."""
    if type(value) in _SCALARS:
        return value
    if type(value) is dict and _TEXT.issuperset(map(type, value)):
        if _SCALARS.issuperset(map(type, value.values())):
            return value.copy()
        return {key: plain(member) for key, member in value.items()}
    if type(value) is list:
        return list(map(plain, value))
    if isinstance(value, Decimal) and abs(value.adjusted()) < _LONGEST_EXPONENT:
        return f"{value:f}"
    if isinstance(value, datetime) and (text := getattr(value, "text", "")):  # digits below the microsecond
        return text
    if isinstance(value, Mapping):
        return {_key(key): plain(member) for key, member in value.items()}
    if _is_list(value):
        return list(map(plain, value))
    rounded: list[Decimal] = []
    data = to_jsonable_python(value, by_alias=True, context={"rounded": rounded})
    return with_digits(value, data) if rounded else data


def _key(key: object) -> str:
    text: str = key if type(key) is str else next(iter(to_jsonable_python({key: None})))
    return text


def with_digits(value: Any, data: Any) -> Any:
    """Return `data`, the dump of `value`, with each decimal that it has rounded put back."""
    if isinstance(value, Decimal):
        return data if isinstance(data, str) or (data is not None and Decimal(repr(data)) == value) else value
    if isinstance(data, list) and _is_list(value):
        return list(map(with_digits, value, data))
    if isinstance(data, dict) and isinstance(members := _members(value), Mapping):
        return {key: with_digits(members.get(key), member) for key, member in data.items()}
    return data


def _is_list(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)


def holds_decimal(value: Any) -> bool:
    if type(value) in _SCALARS:
        return False
    if type(value) is dict or isinstance(value, Mapping):
        value = value.values()
    elif not _is_list(value):
        return isinstance(value, Decimal)
    return not _SCALARS.issuperset(map(type, value)) and any(map(holds_decimal, value))


def with_numbers(value: Any, typed: Any) -> Any:
    """Like `plain`, but a decimal is a number, unless `typed`, read from `plain(value)`, has one there."""
    if isinstance(value, Decimal):
        return plain(value) if isinstance(typed, Decimal) else value
    if isinstance(value, Mapping) and isinstance(members := _members(typed), Mapping):
        return {_key(key): with_numbers(one, members.get(_key(key))) for key, one in value.items()}
    if _is_list(value) and _is_list(typed):
        return list(map(with_numbers, value, typed))
    return plain(value)


def _members(value: Any) -> Any:
    """Return a model's properties by their names on the wire, and any other value as it is."""
    if is_model(type(value)):
        return value.__layout__().members(value)
    if not isinstance(value, BaseModel):
        return value
    aliases = {name: field.alias for name, field in type(value).model_fields.items()}
    declared = {aliases[name] or name: member for name, member in vars(value).items() if name in aliases}
    return declared | (value.model_extra or {})


def with_files(value: Any) -> Any:
    value = _members(value)
    if isinstance(value, Mapping):
        return {name: with_files(member) for name, member in value.items()}
    if _is_list(value):
        return list(map(with_files, value))
    return value if isinstance(value, bytes | File) else plain(value)
