"""What a host supplies for gathering a document, besides its path or URL."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

COMMAND = "<command>"
"""The name of a command's output, which stands for a file in the workspace's root."""


class Signature(Struct, frozen=True, kw_only=True):
    """The secrets that requests to one origin carry."""

    headers: Mapping[str, str] = {}
    query: Mapping[str, str] = {}
    advice: str = ""
    """What to do if the server refuses access."""
    hide: Callable[[bytes], bytes] = lambda content: content
    """Replaces the secrets in what a server sent."""


class Signer(Protocol):
    def signature(self, origin: str) -> Signature: ...


class DocumentPatterns(Struct, frozen=True):
    """Where a user's GraphQL operations are."""

    patterns: tuple[str, ...]
    folder: str
    """The folder that the patterns, and the names of the files, start from."""
    output: str = ""
    """The output folder, which is not searched."""


class Inputs(Struct, frozen=True, kw_only=True):
    overlays: tuple[str, ...] = ()
    """The paths and URLs of the overlays, in order."""
    documents: DocumentPatterns | None = None
    credentials: Signer | None = None
    command: Callable[[], bytes] | None = None
    """Returns the root file's content, if a command prints it."""
