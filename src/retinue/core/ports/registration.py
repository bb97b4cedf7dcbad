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
    """The entry that registers Retinue's MCP server in a program's settings file."""

    path: Path
    format: Literal["json", "toml"]
    keys: tuple[str, ...]
    """The keys that lead to the entry, such as `("mcpServers", "retinue")`."""
    entry: dict[str, Any]
    command_keys: tuple[str, ...] = ("command", "args")
    """The entry's keys whose values, joined, are the command line."""
    dialect: Dialect = Dialect()
    other_paths: tuple[Path, ...] = ()
    """Files that an earlier setup may have chosen, when `path` was not there."""


class HookSettings(Struct, frozen=True):
    """The hook entries for a JSON settings file whose `hooks` object has a list of groups for each event."""

    path: Path
    groups: dict[str, dict[str, Any]]
    """The group that Retinue adds, by event."""
    dialect: Dialect = Dialect()


class HookFile(Struct, frozen=True):
    """A hook that is a whole file for the program to load, such as a plugin."""

    path: Path
    text: str


def home_of(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())
