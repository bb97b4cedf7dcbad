"""The raw files of a document, as the host gathered them."""

from msgspec import Struct


class Sources(Struct, frozen=True):
    """A document's files by name.

    A name is a URL, or a path from the root file's folder, so no name depends on the machine.
    """

    root: str
    files: dict[str, bytes]
    failures: dict[str, str] = {}
    """The reason why each missing referenced file could not be read."""


def is_url(name: str) -> bool:
    return name[:8].lower().startswith(("http://", "https://"))
