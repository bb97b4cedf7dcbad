"""Gemini CLI's user-scope MCP servers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.registration import CALL_SECONDS, SERVER_NAME, Dialect, Registration, home_of
from retinue.models.registry import key_variables


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    return Registration(
        path=Path(environ.get("GEMINI_CLI_HOME") or home_of(environ)) / ".gemini" / "settings.json",
        format="json",
        keys=("mcpServers", SERVER_NAME),
        entry={
            "command": command[0],
            "args": [*command[1:]],
            "timeout": CALL_SECONDS * 1000,
            # Gemini withholds variables that look like keys, and expands these references itself.
            "env": {name: f"${{{name}}}" for name in sorted(key_variables({}))},
        },
        dialect=Dialect(comments=True),
    )
