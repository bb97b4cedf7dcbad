"""The MCP servers that the user has set up, and how an agent chooses among them."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from retinue.core.permissions.effects import Capability
from retinue.core.settings.access import VARIABLE_NAME, SandboxAccess

# A name never has two underscores in a row, since those separate it from a tool's name.
SERVER_NAME = re.compile(r"(?=.{1,32}\Z)[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")
HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
_Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class ServerSettings(SandboxAccess, Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An `[mcp.NAME]` table."""

    command: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """The names of the variables to pass to the server."""
    env_values: dict[str, str] = {}
    url: str = ""
    token_env: str = ""
    headers: dict[str, str] = {}
    headers_env: dict[str, str] = {}
    """The variable that holds each header's value, by the header's name."""
    capabilities: Annotated[tuple[Capability, ...], Meta(min_length=1)] | None = None
    read_only: bool | tuple[str, ...] = False
    seconds: _Seconds | None = None
    start_seconds: _Seconds | None = None

    @property
    def secret_variables(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.env, self.token_env, *self.headers_env.values())))

    def needs(self, tool: str) -> tuple[Capability, ...]:
        """Return the capabilities that a tool needs. What the server claims about its tools is ignored."""
        if self.read_only is True or tool in (self.read_only or ()):
            return (Capability.READ,)
        default = (Capability.EXTERNAL, Capability.NETWORK) if self.url else (Capability.EXTERNAL,)
        return self.capabilities or default

    def problems(self) -> Iterator[tuple[str, str]]:
        """Yield each invalid key with its problem. No value is quoted, since it may be a misplaced secret."""
        if bool(self.command) == bool(self.url):
            yield "url" if self.url else "command", "a server has either a `command` or a `url`."
        yield from self.access_problems()
        of_commands = ("env", "env_values", "readable", "writable", "hosts")
        for key in of_commands if self.url else ("token_env", "headers", "headers_env"):
            if getattr(self, key):
                yield key, f"this is only for a server with a `{'command' if self.url else 'url'}`."
        if self.command[:1] == ("",) or "\0" in "".join(self.command):
            yield "command", "this is not a command."
        if self.url and not _is_address(self.url):
            yield "url", "this takes an http or https address with no login in it. Use `token_env` for that."
        if "\0" in "".join(self.env_values.values()):
            yield "env_values", "a value cannot hold NUL."
        for key, words, pattern, what in (
            ("env", self.env, VARIABLE_NAME, "variables' names"),
            ("env_values", self.env_values, VARIABLE_NAME, "variables' names"),
            ("token_env", filter(None, [self.token_env]), VARIABLE_NAME, "a variable's name"),
            ("headers", self.headers, _HEADER_NAME, "headers' names"),
            ("headers", self.headers.values(), HEADER_VALUE, "values of printable ASCII"),
            ("headers_env", self.headers_env, _HEADER_NAME, "headers' names"),
            ("headers_env", self.headers_env.values(), VARIABLE_NAME, "variables' names"),
        ):
            if not all(map(pattern.fullmatch, words)):
                yield key, f"this takes {what}."


def chosen_tools(entries: Iterable[str]) -> dict[str, frozenset[str] | None]:
    """Return the tools that an agent's `mcp` list names, by server. None stands for all of a server's."""
    chosen: dict[str, frozenset[str] | None] = {}
    for entry in entries:
        server, dot, tool = entry.partition(".")
        earlier = chosen.get(server, frozenset())
        chosen[server] = earlier | {tool} if dot and earlier is not None else None
    return chosen


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        return False
    return has_host and parts.scheme in ("http", "https") and url.isprintable() and " " not in url
