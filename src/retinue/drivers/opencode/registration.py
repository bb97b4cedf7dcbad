"""opencode's global MCP servers."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.registration import CALL_SECONDS, SERVER_NAME, Dialect, Registration, home_of


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    folder = Path(environ.get("XDG_CONFIG_HOME") or home_of(environ) / ".config") / "opencode"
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
