"""A table of the user's settings as the type that its reader wants."""

from typing import Any, TypeVar

import msgspec

from retinue.codegen.document.issues import DocumentError
from retinue.core.errors import suggest

_Shape = TypeVar("_Shape")


def checked(value: Any, shape: type[_Shape], at: str, setting: str) -> _Shape:
    known = getattr(shape, "__struct_encode_fields__", None)
    if known and isinstance(value, dict) and (unknown := sorted(value.keys() - known)):
        raise DocumentError(at, f"`{setting}.{unknown[0]}` is an unknown key. {suggest(unknown[0], known)}")
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise DocumentError(at, f"`{setting}`: {error}.") from error
