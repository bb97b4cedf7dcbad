"""An API as a run is given it, and the user's secrets for one."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from retinue.core.permissions.origins import is_base_url


class ApiGrant(Struct, frozen=True, kw_only=True):
    name: str
    catalog: str
    """The artifact that holds its operations."""
    base_url: str = ""
    """In place of every server that the document names."""
    source: str = ""
    """The document's address, if it has one. A relative server starts there."""
    seconds: float | None = None


class Credential(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `[credentials.NAME]` table."""

    origin: str
    env: str
    header: str = ""
    query: str = ""
    prefix: str = ""
    """What comes before the secret in that header."""

    def faults(self) -> Iterator[tuple[str, str]]:
        """Each key that is wrong, and how. No value is quoted, since it may be a misplaced secret."""
        if not is_base_url(self.origin) or urlsplit(self.origin).path.strip("/"):
            yield "origin", "this takes a scheme, a host and perhaps a port, such as https://api.example.com."
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.env):
            yield "env", "this takes the name of the variable that holds the secret."
        if not re.fullmatch(r"[A-Za-z0-9_-]*", self.header):
            yield "header", "this takes a header's name."
        if self.header and self.query:
            yield "query", "a secret goes in a `header` or in the `query`, not both."
        if self.prefix and not (self.header and re.fullmatch(r"[!-~][ -~]*", self.prefix)):
            yield "prefix", "this takes printable ASCII, and needs `header`."
