"""What no agent may write: git's files and Retinue's settings, which decide what runs."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from retinue.sandbox import limits
from retinue.sandbox.files.redaction import read_settings

PROTECTED = frozenset({".git", ".retinue", "retinue.toml"})
BULKY = frozenset({"node_modules", ".venv", "__pycache__"})
BULKY_MARKERS = frozenset({"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"})
"""A folder with one of these is a cache, a build's output or a Python environment."""

_GIT_STORES = frozenset({"objects", "refs", "logs", "lfs"})
_GIT_FILE_BYTES = 4096
_CONFIGURED = re.compile(r'^\s*(hookspath|fsmonitor|path)\s*=\s*"?([^"\n\0~][^"\n\0]*?)"?\s*$', re.I | re.M)
# Some file systems on macOS skip these when they compare names.
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def is_protected(name: str) -> bool:
    return (name if name.isascii() else _INVISIBLE.sub("", name)).casefold() in PROTECTED


def is_within(path: str, folder: str) -> bool:
    """Return whether `path` is `folder` or inside it, ignoring letter case as some file systems do."""
    return f"{path}/".casefold().startswith(f"{folder.rstrip('/')}/".casefold())


def repository_of(folder: Path) -> Path | None:
    return next((step for step in (folder, *folder.parents) if os.path.exists(step / ".git")), None)


def real_places(paths: Iterable[str], root: Path, search: Iterable[str] = ()) -> Iterator[str]:
    """Yield the real locations of the protected `paths`, and of those found in the folders to `search`."""
    settings, folders = deque(paths), deque(search)
    known = set()
    room = limits.LINK_SCAN_ENTRIES
    while settings or folders:
        protected = bool(settings)
        if protected:
            path = settings.popleft()
            folder = os.path.realpath(follow_git_file(path))
            if folder in known or is_within(str(root), folder):  # a link back up would protect everything
                continue
            known.add(folder)
            yield folder
            if path.endswith("/.git"):
                settings += _configured(folder, os.path.dirname(path))
        else:
            folder = folders.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, room):
                room -= 1
                descend = entry.is_dir(follow_symlinks=False)
                if protected:
                    if entry.is_symlink() or (descend and entry.name not in _GIT_STORES):
                        settings.append(entry.path)
                elif is_protected(entry.name):
                    settings.append(entry.path)
                elif descend and entry.name not in BULKY:
                    folders.append(entry.path)
        if not room:
            folders.clear()


def _configured(git_folder: str, top: str) -> Iterator[str]:
    """Yield the hooks and further settings that a repository's settings put in its working tree."""
    for key, value in _CONFIGURED.findall(read_settings(f"{git_folder}/config") or ""):
        path = os.path.normpath(os.path.join(git_folder if key.lower() == "path" else top, value))
        if is_within(path, top) and value.lower() not in ("true", "false"):
            yield path


def follow_git_file(path: str) -> str:
    """Return the folder that a `.git` file names. Any other path is returned as it is."""
    if path.endswith("/.git") and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            line = os.fsdecode(file.readline(_GIT_FILE_BYTES)).strip()
            if line.startswith("gitdir: ") and "\0" not in line:
                return os.path.join(os.path.dirname(path), line.removeprefix("gitdir: "))
    return path
