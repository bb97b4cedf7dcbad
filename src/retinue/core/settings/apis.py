"""The APIs that a run may call, and the user's credentials for them."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from retinue.core.permissions.origins import is_base_url


class ApiGrant(Struct, frozen=True, kw_only=True):
    """An API that a run may call."""

    name: str
    catalog: str
    """The digest of the artifact that lists the API's operations."""
    base_url: str = ""
    """The URL that replaces every server named in the document."""
    source: str = ""
    """The document's URL, if it has one. A relative server URL is resolved against it."""
    seconds: float | None = None


class Credential(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `[credentials.NAME]` table."""

    origin: str
    env: str
    header: str = ""
    query: str = ""
    prefix: str = ""
    """The text that comes before the secret in the header."""

    def problems(self) -> Iterator[tuple[str, str]]:
        """Yield each invalid key with its problem. No value is quoted, since it may be a misplaced secret."""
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
