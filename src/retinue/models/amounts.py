"""Usage as others report it. A negative or absurd amount would undo a budget, or not fit in the ledger."""

from typing import Annotated, TypeAlias

from msgspec import Meta, convert

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**40)]
Dollars: TypeAlias = Annotated[float, Meta(ge=0, le=2**40)]


def count_of(reported: object) -> int:
    """Raises `ValueError` for what is no count. One that is left out is zero."""
    return int(convert(reported or 0, Count))


def dollars_of(reported: object) -> float:
    return float(convert(reported or 0, Dollars))
