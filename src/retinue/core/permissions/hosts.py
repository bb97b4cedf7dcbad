"""Network hosts, and the patterns that name them: `HOST` or `HOST:PORT`, with `*` as a wildcard."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from ipaddress import ip_address
from typing import NamedTuple, Self

LOOPBACK = "localhost"
"""The normal form of the machine's own address, however it is written."""

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_*-]+(?:\.[a-z0-9_*-]+)*)\.?)(?::([0-9]{1,5}))?")
_LONGEST_NAME = 253


class Destination(NamedTuple):
    """A host in its normal form, and a port. In a pattern, port 0 stands for any."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int = 0) -> Self:
        """Parse `HOST` or `HOST:PORT`, or raise `ValueError` with the problem."""
        found = _AUTHORITY.fullmatch(text.lower()) if text.isascii() else None
        if not found or len(found[2] or "") > _LONGEST_NAME:
            raise ValueError(
                "a host looks like `example.com`, `*.example.com` or `[::1]:8080`, with no scheme"
            )
        if found[3] and not 0 < int(found[3]) < 65536:
            raise ValueError("a port is a number from 1 to 65535")
        host = str(ip_address(found[1])) if found[1] else found[2]
        return cls(LOOPBACK if host in ("127.0.0.1", "::1") else host, int(found[3] or default_port))

    @classmethod
    def of_url(cls, url: str) -> Self | None:
        """Return where an http or https URL leads, or None if it is not one."""
        with suppress(ValueError):
            if found := re.match(r"(https?)://([^/?#\\]*)", url, re.I):
                destination = cls.parse(found[2], 443 if found[1].lower() == "https" else 80)
                return None if "*" in destination.host else destination
        return None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    @property
    def is_address(self) -> bool:
        """Whether the host is an IP address or the loopback, and so is not looked up."""
        with suppress(ValueError):
            return self.host == LOOPBACK or bool(ip_address(self.host))
        return False

    def covers(self, other: "Destination") -> bool:
        """Return whether this pattern matches a destination. A wildcard never matches an address."""
        if self.port not in (0, other.port):
            return False
        return self.host == other.host or (fnmatchcase(other.host, self.host) and not other.is_address)


@cache
def parse_host_pattern(text: str) -> Destination:
    """Parse a pattern, or raise `ValueError` with the problem."""
    pattern = Destination.parse(text)
    _, wildcard, rest = pattern.host.rpartition("*")
    if wildcard and not re.search(r"\.[^.]+\.[^.]*[a-z][^.]*$", rest):
        raise ValueError("a wildcard needs a domain after it, as in `*.example.com`")
    return pattern
