"""The raw files of a document, as the host gathered them."""

from msgspec import Struct


class OverlaidRoot(Struct, frozen=True):
    """A root file as its overlays leave it."""

    content: bytes
    has_aliases: bool
    """Whether the file was YAML with aliases, which the content no longer shows."""


class Sources(Struct, frozen=True):
    """A document's files by name.

    A name is a URL, or a path from the root file's folder, so no name depends on the machine.
    """

    root: str
    files: dict[str, bytes]
    failures: dict[str, str] = {}
    """The reason why each missing referenced file could not be read."""
    overlays: dict[str, bytes] = {}
    """The overlays, in order. They take effect through `apply_overlays`, which sets `overlaid`."""
    overlaid: OverlaidRoot | None = None
    documents: dict[str, bytes] | None = None
    """The files with the user's GraphQL operations, by path from the workspace, if any were asked for."""


def is_url(name: str) -> bool:
    return name[:8].lower().startswith(("http://", "https://"))
