"""A Gemini CLI home for one member: links to all of the user's files, and one more extension.

Gemini CLI has no option for hooks or servers, and reads a further settings file only if root owns it.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

_FOLDER = ".gemini"
# Conversations and checkpoints belong with the user's others, even if these are the first.
_SHARED = ("tmp", "history")


def make_home(home: Path, user_home: Path, name: str, files: Mapping[str, object]) -> None:
    """Mirror `user_home` in `home`, and add the extension `name`, whose `files` are written as JSON."""
    for folder in _SHARED:
        (user_home / _FOLDER / folder).mkdir(parents=True, exist_ok=True)
    for step in (_FOLDER, "extensions", name):
        _mirror(home, user_home, step)
        home, user_home = home / step, user_home / step
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_bytes(msgspec.json.encode(content))


def _mirror(folder: Path, original: Path, skipped: str) -> None:
    """Link every entry of `original` but one into `folder`.

    Gemini CLI saves some files by replacing the link, so each launch links the user's own again.
    """
    folder.mkdir(exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_symlink():
            entry.unlink()
    if not original.is_dir():
        return
    for entry in original.iterdir():
        link = folder / entry.name
        if entry.name != skipped and not link.is_dir():
            with suppress(FileNotFoundError):
                link.unlink()
            link.symlink_to(entry)
