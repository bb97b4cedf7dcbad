"""Validating reported usage. A negative or huge amount would defeat a budget, or not fit in the ledger."""

from typing import Annotated, TypeAlias

from msgspec import Meta, convert

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**40)]
Dollars: TypeAlias = Annotated[float, Meta(ge=0, le=2**40)]


def count_of(reported: object) -> int:
    """Return a reported count, or zero if it is missing. Raises `ValueError` if it is not a valid count."""
    return int(convert(reported or 0, Count))


def dollars_of(reported: object) -> float:
    return float(convert(reported or 0, Dollars))
