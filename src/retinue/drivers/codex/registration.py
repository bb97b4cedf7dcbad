"""Codex's MCP servers, hooks and skills."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.ports.registration import CALL_SECONDS, SERVER_NAME, HookSettings, Registration, home_of
from retinue.models.registry import address_variables, secret_variables

_RETINUE_VARIABLES = ("RETINUE_HOME", "RETINUE_MODEL", "RETINUE_RUN", "RETINUE_MARKS", "RETINUE_CALLBACK")
_XDG_VARIABLES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")


def registration(environ: Mapping[str, str], command: Sequence[str]) -> Registration:
    of_models = sorted(address_variables() | secret_variables({}))
    return Registration(
        path=user_folder(environ) / "config.toml",
        format="toml",
        keys=("mcp_servers", SERVER_NAME),
        entry={
            "command": command[0],
            "args": [*command[1:]],
            "tool_timeout_sec": CALL_SECONDS,
            # Codex withholds from a server every variable that is not named here.
            "env_vars": [*_RETINUE_VARIABLES, *_XDG_VARIABLES, *of_models],
        },
    )


def hooks(environ: Mapping[str, str], hook: Sequence[str]) -> HookSettings:
    from retinue.drivers.pane.hook_table import codex_hooks

    groups = {event: group for event, (group,) in codex_hooks(hook).items()}
    return HookSettings(user_folder(environ) / "hooks.json", groups)


def skills(environ: Mapping[str, str]) -> Path:
    return user_folder(environ) / "skills"


def user_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CODEX_HOME") or home_of(environ) / ".codex")
