"""Merges Retinue's settings with the user's, in the variable from which opencode reads them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from retinue.core.errors import UsageError

_VARIABLE = "OPENCODE_CONFIG_CONTENT"


def with_settings(environ: Mapping[str, str], additions: Mapping[str, Any]) -> dict[str, str]:
    """Return the variable, with each list and table of `additions` merged into the user's of that name."""
    try:
        settings = msgspec.json.decode(environ.get(_VARIABLE) or "{}", type=dict[str, Any])
        for name, value in additions.items():
            if isinstance(value, list):
                value = [*settings.get(name, []), *value]
            elif isinstance(value, dict):
                value = {**settings.get(name, {}), **value}
            settings[name] = value
    except (ValueError, TypeError, RecursionError) as error:
        message = f"{_VARIABLE} cannot be read: {error}."
        raise UsageError("bad_settings", message, "Make it plain JSON.") from None
    return {_VARIABLE: msgspec.json.encode(settings).decode()}
