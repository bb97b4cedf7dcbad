"""Reads decoded JSON data as typed values."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError


@cache
def reader(annotation: Any, *, strict: bool) -> Callable[[Any], Any]:
    """Return a function that reads data as `annotation`.

    A strict one raises `pydantic.ValidationError` for data that does not fit. Any other keeps what came.
    """
    validate = TypeAdapter(annotation).validate_python

    def read(data: Any) -> Any:
        try:
            return validate(data)
        except ValidationError:
            return data

    return validate if strict else read
