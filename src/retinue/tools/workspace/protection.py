"""What no tool may write: git's files and Retinue's settings, which decide what runs."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from retinue.core.ports.tools import ToolContext, ToolError
from retinue.tools import limits
from retinue.tools.workspace.paths import WorkspacePath, is_within, locate

PROTECTED = frozenset({".git", ".retinue", "retinue.toml"})
BULKY = frozenset({"node_modules", ".venv", "__pycache__"})
_GIT_STORES = frozenset({"objects", "refs", "logs", "lfs"})
# Some file systems on macOS skip these when they compare names.
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def locate_writable(given: str, context: ToolContext) -> WorkspacePath:
    """Locate a path for writing, and refuse one that is protected or read-only."""
    place = locate(given, context)
    spelled = os.path.relpath(context.root / given, context.root)
    if any(map(is_protected, f"{spelled}/{place.name}".split("/"))) or any(
        is_within(str(place.path), target) for target in _linked_settings(place.path, context.root)
    ):
        raise ToolError(
            "protected_path",
            f"{given} belongs to git or to Retinue's settings, which no tool may write. "
            "Ask the user to change it.",
        )
    if place.status and not (place.status.st_mode & 0o222 and os.access(place.path, os.W_OK)):
        raise ToolError("read_only", f"{place.name} is read-only. Ask the user whether it may change.")
    return place


def protected_among(names: Iterable[str], root: Path) -> set[str]:
    """Return the protected paths among `names`, which must hold no symlinks. One scan serves them all."""
    targets = list(real_places((str(root / name) for name in PROTECTED), root, [str(root)]))
    return {
        name
        for name in names
        if any(map(is_protected, name.split("/")))
        or any(is_within(f"{root}/{name}", each) for each in targets)
    }


def is_protected(name: str) -> bool:
    return (name if name.isascii() else _INVISIBLE.sub("", name)).casefold() in PROTECTED


def _linked_settings(path: Path, root: Path) -> Iterator[str]:
    """Yield the real locations of protected files, which symlinks or a `.git` file may put elsewhere."""
    above = [folder for folder in path.parents if folder.is_relative_to(root)]
    return real_places((str(folder / name) for folder in above for name in PROTECTED), root, [str(root)])


def real_places(paths: Iterable[str], root: Path, search: Iterable[str] = ()) -> Iterator[str]:
    """Yield the real locations of the protected `paths`, and of those found in the folders to `search`."""
    settings, folders = deque(paths), deque(search)
    known = set()
    room = limits.LINK_SCAN_ENTRIES
    while settings or folders:
        protected = bool(settings)
        if protected:
            folder = os.path.realpath(_follow_git_file(settings.popleft()))
            if folder in known or is_within(str(root), folder):  # a link back up would protect everything
                continue
            known.add(folder)
            yield folder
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


def _follow_git_file(path: str) -> str:
    if path.endswith("/.git") and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            line = os.fsdecode(file.readline(limits.PATH_CHARACTERS)).strip()
            if line.startswith("gitdir: ") and "\0" not in line:
                return os.path.join(os.path.dirname(path), line.removeprefix("gitdir: "))
    return path
