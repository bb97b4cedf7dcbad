"""Naming and checking the paths and URLs of documents and outputs."""

import os

from retinue.codegen.document.sources import is_url

__all__ = ["is_url", "is_within", "public_name"]


def public_name(source: str) -> str:
    """Return a source's name for output and records, without a URL's login and query, which can be secret."""
    if not is_url(source):
        return source.encode(errors="replace").decode()
    scheme, _, rest = source.partition("#")[0].partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def is_within(folder: str, path: str) -> bool:
    """Return whether `path`, with its links followed, lies in `folder` and outside any `.git`."""
    parts = os.path.relpath(os.path.realpath(path), folder).casefold().split(os.sep)
    return os.pardir not in parts and ".git" not in parts
