"""A document as the host gathered it."""

from msgspec import Struct


class Sources(Struct, frozen=True):
    """A file's name is its URL, or its path from the root's folder. So no name depends on the machine."""

    root: str
    files: dict[str, bytes]
    failures: dict[str, str] = {}
    """Why a file that is referred to is not here."""


def is_url(name: str) -> bool:
    return name[:8].lower().startswith(("http://", "https://"))
