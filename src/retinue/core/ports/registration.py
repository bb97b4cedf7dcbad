"""Where and how another program is told to run Retinue's MCP server and hook."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

SERVER_NAME = "retinue"
CALL_SECONDS = 3600
"""How long a program is asked to wait for one of the server's tools."""


class Dialect(Struct, frozen=True, kw_only=True):
    """What a program accepts beyond strict JSON. A file that it would reject is invalid."""

    comments: bool = False
    trailing_commas: bool = False
    byte_order_mark: bool = False
    empty_file: bool = False


class Registration(Struct, frozen=True):
    path: Path
    format: Literal["json", "toml"]
    keys: tuple[str, ...]
    """Where the entry goes, such as `("mcpServers", "retinue")`."""
    entry: dict[str, Any]
    command_keys: tuple[str, ...] = ("command", "args")
    """The entry's keys whose values, joined, are the command line."""
    dialect: Dialect = Dialect()
    other_paths: tuple[Path, ...] = ()
    """Files that an earlier setup may have chosen, when `path` was not there."""


class HookSettings(Struct, frozen=True):
    """A JSON file whose `hooks` hold a list of groups for each event."""

    path: Path
    groups: dict[str, dict[str, Any]]
    """Retinue's group, by event."""
    dialect: Dialect = Dialect()


class HookFile(Struct, frozen=True):
    """A whole file that the program loads, such as a plugin."""

    path: Path
    text: str


def home_of(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())
