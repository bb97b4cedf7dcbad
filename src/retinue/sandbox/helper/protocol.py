"""What Retinue and the helper say to each other.

Each request has a socket of its own, which is passed over the control socket with any other descriptors.
The request is a marshalled dict. A reply is a number and a text.
"""

import struct

NAMESPACES, LIBRARY, UNCONFINED = "namespaces", "library", "unconfined"
"""The helper's modes: Linux namespaces, nono where those are refused, and no confinement."""

Mount = tuple[str, str | bytes]
"""What a path shows in the sandbox: one of the kinds below, and its detail if it has one."""
Mounts = dict[str, Mount]
"""Mounts by their absolute paths, which have no symlink above them. The deepest one decides."""

READ = "read"
"""The real file or folder, read-only. A detail names another one to show in its place."""
WRITE = "write"
"""The same, writable."""
COPY = "copy"
"""The real folder, or the one that a detail names, with changes that are not kept."""
PRIVATE = "private"
"""A writable folder that starts empty and is not kept, or else the real one that the detail names."""
HIDE = "hide"
"""An empty, read-only folder, or a file that cannot be opened."""
TEXT = "text"
"""A read-only file whose content is the detail."""
LINK = "link"
"""A symlink to the detail."""

REPLY = struct.Struct("=i508s")
DONE, SETUP_FAILED = 0, -1
"""The numbers of a first reply. Any other is the errno for which a program cannot be run."""


def above(path: str) -> list[str]:
    """Return the folders around a path, outermost first, without the root."""
    return [path[:end] for end, letter in enumerate(path) if letter == "/" and end]


def nearest(path: str, mounts: Mounts) -> str | None:
    """Return the deepest of the mounts that is at or above a path."""
    return next((each for each in (path, *reversed(above(path))) if each in mounts), None)


def kind_at(path: str, mounts: Mounts) -> str | None:
    """Return the kind of the mount that decides what a path shows, or None if there is none."""
    found = nearest(path, mounts)
    return mounts[found][0] if found else None
