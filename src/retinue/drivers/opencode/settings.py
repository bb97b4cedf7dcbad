"""What Retinue adds to opencode's settings, and what opencode adds to a repository's."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from retinue.core.errors import UsageError

SETTINGS_VARIABLE = "OPENCODE_CONFIG_CONTENT"

_SCHEMA = re.compile(rb'\A\s*\{(\s*"\$schema": "https://opencode\.ai/config\.json",?)?')
_PACKAGE_FILES = (".gitignore", "package.json", "package-lock.json", "bun.lock")
_OWN_MANIFEST = re.compile(rb'\{("dependencies":\{"@opencode-ai/plugin":"[\d.]+"\})?\}')


def with_settings(environ: Mapping[str, str], additions: Mapping[str, Any]) -> dict[str, str]:
    """Return the variable, with each list and table of `additions` merged into the user's of that name."""
    try:
        settings = msgspec.json.decode(environ.get(SETTINGS_VARIABLE) or "{}", type=dict[str, Any])
        for name, value in additions.items():
            if isinstance(value, list):
                value = [*settings.get(name, []), *value]
            elif isinstance(value, dict):
                value = {**settings.get(name, {}), **value}
            settings[name] = value
    except (ValueError, TypeError, RecursionError) as error:
        message = f"{SETTINGS_VARIABLE} cannot be read: {error}."
        raise UsageError("bad_settings", message, "Make it plain JSON.") from None
    return {SETTINGS_VARIABLE: msgspec.json.encode(settings).decode()}


def without_own_additions(path: Path, content: bytes) -> bytes | None:
    """Return a repository's file without the schema that opencode inserts, or None if it wrote the file."""
    if path.name in ("opencode.json", "opencode.jsonc"):
        return _SCHEMA.sub(b"{", content)
    if path.parent.name == ".opencode" and path.name in _PACKAGE_FILES:
        manifest = path.with_name("package.json")
        is_own = not manifest.is_file() or _OWN_MANIFEST.fullmatch(re.sub(rb"\s", b"", manifest.read_bytes()))
        return None if is_own or path.name == ".gitignore" else content
    return content
