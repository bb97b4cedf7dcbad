"""Claude Code's user-scope MCP servers, hooks and skills."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.ports.registration import (
    CALL_SECONDS,
    SERVER_NAME,
    Dialect,
    HookSettings,
    Registration,
    home_of,
)


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    chosen, home = environ.get("CLAUDE_CONFIG_DIR"), home_of(environ)
    # The file of early versions is still used wherever it exists.
    legacy = user_folder(environ) / ".config.json"
    return Registration(
        path=legacy if os.path.exists(legacy) else Path(chosen or home) / ".claude.json",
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


def hooks(environ: Mapping[str, str], hook: Sequence[str]) -> HookSettings:
    from retinue.drivers.pane.hook_table import claude_hooks

    groups = {event: group for event, (group,) in claude_hooks(hook).items()}
    return HookSettings(
        user_folder(environ) / "settings.json", groups, Dialect(byte_order_mark=True, empty_file=True)
    )


def skills(environ: Mapping[str, str]) -> Path:
    return user_folder(environ) / "skills"


def user_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or home_of(environ) / ".claude")
