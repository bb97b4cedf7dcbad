"""Takes the annotations of models apart."""

import sys
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_origin

from pydantic import TypeAdapter


@cache
def adapter_of(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def is_model(annotation: Any) -> bool:
    """Whether an annotation is a generated model's class, or a subclass of one."""
    return isinstance(annotation, type) and hasattr(annotation, "__layout__")


def is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (Union, UnionType)


def is_alias(annotation: Any) -> bool:
    """Whether an annotation is an alias that may refer to itself."""
    return type(annotation).__name__ == "TypeAliasType"


def aliased(alias: Any) -> Any:
    """Return the annotation that an alias stands for."""
    value = alias.__value__
    return eval(value, vars(sys.modules[alias.__module__])) if isinstance(value, str) else value


def unwrapped(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """Return a type and its metadata."""
    if get_origin(annotation) is Annotated:
        return annotation.__origin__, annotation.__metadata__
    return annotation, ()


def marker(metadata: tuple[Any, ...], attribute: str) -> Any:
    """Return the first piece of metadata that has an attribute, or None."""
    return next((one for one in metadata if hasattr(one, attribute)), None)
