"""Claude Code's user-scope MCP servers."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.registration import CALL_SECONDS, SERVER_NAME, Dialect, Registration, home_of


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    chosen, home = environ.get("CLAUDE_CONFIG_DIR"), home_of(environ)
    # An early version's file is still the one in use wherever it exists.
    early = Path(chosen or home / ".claude") / ".config.json"
    return Registration(
        path=early if os.path.exists(early) else Path(chosen or home) / ".claude.json",
        format="json",
        keys=("mcpServers", SERVER_NAME),
        entry={
            "type": "stdio",
            "command": command[0],
            "args": [*command[1:]],
            "timeout": CALL_SECONDS * 1000,
        },
        dialect=Dialect(byte_order_mark=True),
    )
