"""What a confined command sees."""

from collections.abc import Iterable
from typing import NamedTuple


class Layout(NamedTuple):
    """Paths are absolute, with no symlink above them. The deepest one decides, and the rest is read-only."""

    writable: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    scratch: tuple[str, ...] = ()
    """Folders in which what is made ends with the command. Their subfolders show, and their files do not."""
    network: bool = False
    ports: tuple[int, ...] = ()
    """Those of the machine's loopback that it reaches without the network."""


def above(path: str) -> list[str]:
    """The folders around a path, outermost first, without the root."""
    return [path[:end] for end, letter in enumerate(path) if letter == "/" and end]


def is_under(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)
