"""Gemini CLI's user-scope MCP servers, hooks and skills."""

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
from retinue.models.registry import secret_variables


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    return Registration(
        path=user_folder(environ) / "settings.json",
        format="json",
        keys=("mcpServers", SERVER_NAME),
        entry={
            "command": command[0],
            "args": [*command[1:]],
            "timeout": CALL_SECONDS * 1000,
            # Gemini withholds variables that look like keys, and expands these references itself.
            "env": {name: f"${{{name}}}" for name in sorted(secret_variables({}))},
        },
        dialect=Dialect(comments=True),
    )


def hooks(environ: Mapping[str, str], hook: Sequence[str]) -> HookSettings:
    from retinue.drivers.pane.hook_table import gemini_hooks

    groups = {event: group for event, (group,) in gemini_hooks(hook).items()}
    return HookSettings(user_folder(environ) / "settings.json", groups, Dialect(comments=True))


def skills(environ: Mapping[str, str]) -> Path:
    return user_folder(environ) / "skills"


def user_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("GEMINI_CLI_HOME") or home_of(environ)) / ".gemini"
