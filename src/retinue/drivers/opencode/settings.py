"""The variable through which opencode takes settings, where Retinue's join the user's own."""

from collections.abc import Mapping
from typing import Any

import msgspec

from retinue.core.errors import UsageError

_VARIABLE = "OPENCODE_CONFIG_CONTENT"


def with_settings(environ: Mapping[str, str], ours: Mapping[str, Any]) -> dict[str, str]:
    """The variable, with each of our lists and tables added to the user's of that name."""
    try:
        settings = msgspec.json.decode(environ.get(_VARIABLE) or "{}", type=dict[str, Any])
        for name, value in ours.items():
            if isinstance(value, list):
                value = [*settings.get(name, []), *value]
            elif isinstance(value, dict):
                value = {**settings.get(name, {}), **value}
            settings[name] = value
    except (ValueError, TypeError, RecursionError) as error:
        message = f"{_VARIABLE} cannot be read: {error}."
        raise UsageError("bad_settings", message, "Make it plain JSON.") from None
    return {_VARIABLE: msgspec.json.encode(settings).decode()}
