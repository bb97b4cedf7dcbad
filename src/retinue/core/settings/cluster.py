"""The `[cluster]` table, and the URLs of repositories that workers fetch."""

import re
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

_URL = re.compile(r"((https?|ssh|git|file)://|[\w.-]+@[\w.-]+:)[^\x00-\x1f\x7f]{1,500}")


class ClusterSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[cluster]` table."""

    temporal: str
    """Temporal's address, as HOST:PORT."""
    namespace: str = "default"
    api_key_env: str = "TEMPORAL_API_KEY"
    tls: bool | None = None
    """Whether to use TLS. By default it is used if an API key or a `tls_` setting is given."""
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    tls_name: str | None = None
    providers: tuple[str, ...] | None = None
    """The providers whose runs a worker takes. The default is those that are installed."""
    heartbeat_seconds: Annotated[float, Meta(ge=2, le=3600)] = 30.0
    """How long a run's worker may be silent before the run is placed again."""

    def problems(self) -> Iterator[tuple[str, str]]:
        """Yield each invalid key with its problem."""
        found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", self.temporal, re.ASCII)
        if not (found and 0 < int(found[2]) < 2**16):
            yield "temporal", "it takes HOST:PORT, as in `temporal.example.com:7233`."
        if bool(self.tls_cert) != bool(self.tls_key):
            yield "tls_cert" if self.tls_cert else "tls_key", "`tls_cert` and `tls_key` go together."
        if self.tls is False and (self.tls_ca or self.tls_cert or self.tls_name):
            yield "tls", "it is off, and yet there are settings for it."


def is_git_url(text: str) -> bool:
    """Return whether the text is a git URL with nothing, such as `..`, that could disguise its target."""
    disguises = r"\.\.|[/:]\.(/|$)|//|%(?!20)|[?#\\]"
    return bool(_URL.fullmatch(text)) and not re.search(disguises, text.replace("://", ":", 1))


def covers(pattern: str, url: str) -> bool:
    """Return whether a pattern matches a repository's URL. One that ends in `/*` matches all below it."""
    if pattern.endswith("/*"):
        return url.startswith(pattern[:-1])
    return url.rstrip("/").removesuffix(".git") == pattern.rstrip("/").removesuffix(".git")
