"""A home for one member: links to all that the user has, and one extension more.

Gemini CLI has no option for hooks or servers, and reads a further settings file only if root owns it.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

_FOLDER = ".gemini"
# Conversations and checkpoints belong with the user's others, even if these are the first.
_SHARED = ("tmp", "history")


def furnish(home: Path, theirs: Path, name: str, files: Mapping[str, object]) -> None:
    """`files` are the extension's, as JSON."""
    for folder in _SHARED:
        (theirs / _FOLDER / folder).mkdir(parents=True, exist_ok=True)
    for step in (_FOLDER, "extensions", name):
        _mirror(home, theirs, step)
        home, theirs = home / step, theirs / step
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_bytes(msgspec.json.encode(content))


def _mirror(ours: Path, theirs: Path, exception: str) -> None:
    """Gemini saves some files by replacing the link. At the next launch the user's own count again."""
    ours.mkdir(exist_ok=True)
    for entry in ours.iterdir():
        if entry.is_symlink():
            entry.unlink()
    for entry in theirs.iterdir() if theirs.is_dir() else ():
        if entry.name != exception and not (link := ours / entry.name).is_dir():
            with suppress(FileNotFoundError):
                link.unlink()
            link.symlink_to(entry)
