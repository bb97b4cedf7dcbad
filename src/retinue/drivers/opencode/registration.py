"""opencode's global MCP servers, plugins and skills."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.ports.registration import (
    CALL_SECONDS,
    SERVER_NAME,
    Dialect,
    HookFile,
    Registration,
    home_of,
)


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    folder = user_folder(environ)
    paths = (folder / "opencode.json", folder / "opencode.jsonc")
    path = next(filter(os.path.lexists, paths), paths[0])
    return Registration(
        path=path,
        format="json",
        keys=("mcp", SERVER_NAME),
        entry={"type": "local", "command": [*command], "timeout": CALL_SECONDS * 1000},
        command_keys=("command",),
        dialect=Dialect(comments=True, trailing_commas=True, byte_order_mark=True, empty_file=True),
        other_paths=tuple(other for other in paths if other != path),
    )


def hooks(environ: Mapping[str, str], hook: Sequence[str]) -> HookFile:
    """Return a copy of the plugin, since the installed file moves with an upgrade.

    opencode runs every export, so the copy exports only the wrapper that supplies the hook.
    """
    import json

    plugin = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
    start = f"export const Retinue = (input) => report(input, {{ hook: {json.dumps([*hook])} }});"
    text = f"{plugin.replace('export const Retinue', 'const report')}\n{start}\n"
    return HookFile(user_folder(environ) / "plugins" / f"{SERVER_NAME}.js", text)


def skills(environ: Mapping[str, str]) -> Path:
    return user_folder(environ) / "skills"


def user_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("XDG_CONFIG_HOME") or home_of(environ) / ".config") / "opencode"
