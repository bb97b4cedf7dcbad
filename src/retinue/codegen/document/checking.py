"""Converting a table of the user's settings to the type that its consumer declares."""

from typing import Any, TypeVar

import msgspec

from retinue.codegen.document.issues import DocumentError
from retinue.core.errors import suggest

_T = TypeVar("_T")


def convert_setting(value: Any, setting_type: type[_T], at: str, setting: str) -> _T:
    """Convert `value` to `setting_type`, or raise a `DocumentError` that names `setting`."""
    known = getattr(setting_type, "__struct_encode_fields__", None)
    if known and isinstance(value, dict) and (unknown := sorted(value.keys() - known)):
        raise DocumentError(at, f"`{setting}.{unknown[0]}` is an unknown key. {suggest(unknown[0], known)}")
    try:
        return msgspec.convert(value, setting_type)
    except msgspec.ValidationError as error:
        raise DocumentError(at, f"`{setting}`: {error}.") from error
