"""Typed views of the headers of a response."""

import math
from collections.abc import Callable, Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Generic, TypeVar

import httpx2

T = TypeVar("T")


class View:
    """Takes the `headers` of a result or a response. A header that is absent or unreadable is None."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._all = httpx2.Headers(headers)


class Header(Generic[T]):
    def __init__(self, name: str, parse: Callable[[str], T]) -> None:
        self._name, self._parse = name, parse

    def __get__(self, view: View | None, owner: object = None) -> T | None:
        try:
            return self._parse(view._all[self._name].strip()) if view else None
        except (KeyError, ValueError):
            return None


def text(value: str) -> str:
    return value


def integer(value: str) -> int:
    return int(value.removesuffix(".0"))


def number(value: str) -> float:
    if not math.isfinite(result := float(value)):
        raise ValueError(value)
    return result


def boolean(value: str) -> bool:
    return {"true": True, "false": False, "1": True, "0": False}[value.lower()]


def moment(value: str) -> datetime:
    """Read a time in ISO 8601's format or in HTTP's."""
    return datetime.fromisoformat(value) if value[:4].isdigit() else parsedate_to_datetime(value)


def each(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda value: [parse(item.strip()) for item in value.split(",") if item.strip()]
