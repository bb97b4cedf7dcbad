"""The keys that open a sandbox, which several tables of `config.toml` share."""

import re
from collections.abc import Iterator

from msgspec import Struct

from retinue.core.permissions.hosts import parse_host_pattern

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class SandboxAccess(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What sandboxed processes may use beyond the defaults. Paths are absolute, or start with `~`."""

    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    confine: bool | None = None

    def access_problems(self) -> Iterator[tuple[str, str]]:
        """Yield each invalid key with its problem."""
        for key, paths in (("readable", self.readable), ("writable", self.writable)):
            if not all(path and f"{path}/".startswith(("/", "~/")) and "\0" not in path for path in paths):
                yield key, "each path starts with `/` or `~/`."
        for host in self.hosts:
            try:
                parse_host_pattern(host)
            except ValueError as error:
                yield "hosts", f"{error}."
