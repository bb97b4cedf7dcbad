"""Codex's MCP servers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.registration import CALL_SECONDS, SERVER_NAME, Registration, home_of
from retinue.models.kinds import KINDS
from retinue.models.registry import key_variables

_OWN = ("RETINUE_HOME", "RETINUE_MODEL", "RETINUE_RUN", "RETINUE_MARKS", "RETINUE_CALLBACK")
_FOLDERS = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    urls = {kind.url_variable for kind in KINDS.values() if kind.url_variable}
    return Registration(
        path=Path(environ.get("CODEX_HOME") or home_of(environ) / ".codex") / "config.toml",
        format="toml",
        keys=("mcp_servers", SERVER_NAME),
        entry={
            "command": command[0],
            "args": [*command[1:]],
            "tool_timeout_sec": CALL_SECONDS,
            # Codex withholds from a server every variable that is not named here.
            "env_vars": [*_OWN, *_FOLDERS, *sorted(urls | key_variables({}))],
        },
    )
