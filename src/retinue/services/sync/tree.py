"""The workspace's files before an agent works, by which to tell what it changed, in whatever way."""

import os
import stat
from collections.abc import Collection, Iterator
from hashlib import file_digest
from itertools import islice
from pathlib import Path

from msgspec import Struct

from retinue.config.workspace import SETTINGS_FILE
from retinue.core.digests import digest
from retinue.core.errors import RetinueError
from retinue.services.sync.git import Git
from retinue.services.sync.limits import WATCHED_FILES
from retinue.services.sync.protected_files import Digests
from retinue.services.sync.suspects import is_configuration, suppressions
from retinue.tools.text import printable

_DROPPINGS = frozenset(
    {".git", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
    | {".hypothesis", ".tox", ".nox", ".gradle", ".coverage", ".eslintcache", ".DS_Store"}
)


class FileState(Struct, frozen=True, array_like=True):
    stamp: tuple[int, ...]
    """While this stays the same, so does the content."""
    digest: str
    suppressions: dict[str, list[str]]
    """The digests of the lines that have each."""


Inventory = dict[str, FileState]


class WorkingTree:
    def __init__(self, git: Git, unwatched: Collection[str]) -> None:
        """`unwatched` are files and folders that Retinue itself writes meanwhile."""
        self._git = git
        self._root = git.folder
        self._unwatched = tuple(f"{path}/" for path in unwatched)

    def inventory(self) -> Inventory:
        entries = {}
        for path in self._paths():
            if (stamp := self._stamp(path)) and (content := self._digest(path)):
                marks: dict[str, list[str]] = {}
                for found in suppressions(self._root / path):
                    marks.setdefault(found.marker, []).append(found.digest)
                entries[path] = FileState(stamp, content, marks)
        return entries

    def changes(self, inventory: Inventory) -> Digests:
        """The files that are not as they were. One that is gone has no digest."""
        changed = {}
        for path in sorted({*self._paths(), *inventory}):
            was = inventory.get(path)
            if was and was.stamp == self._stamp(path):
                continue
            if (content := self._digest(path)) != (was and was.digest):
                changed[path] = content
        return changed

    def _paths(self) -> list[str]:
        watched = (
            path
            for path in self._listed()
            if _DROPPINGS.isdisjoint(path.split("/"))
            and not f"{path}/".startswith(self._unwatched)
            and printable(path) == path  # no report could name it
        )
        if len(paths := list(islice(watched, WATCHED_FILES + 1))) > WATCHED_FILES:
            message = (
                f"The workspace has over {WATCHED_FILES:,} files, which is too many to watch an agent in."
            )
            raise RetinueError("too_many_files", message, "Have git ignore those that are not source.")
        return paths

    def _listed(self) -> Iterator[str]:
        """What git shows, and the checkers' settings that it hides. Outside its sight, everything."""
        if self._git.answer("check-ignore", "--no-index", SETTINGS_FILE) or not self._git.answer(
            "rev-parse", "--git-dir"
        ):
            yield from self._walk(self._root)
            return
        for path in self._git.visible_files():
            is_repository = os.path.isdir(self._root / path) and not os.path.islink(self._root / path)
            yield from self._walk(self._root / path) if is_repository else [path]
        ignored = self._git.fields("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        yield from filter(is_configuration, ignored)

    def _walk(self, start: Path) -> Iterator[str]:
        for folder, folders, files in os.walk(start):
            folders[:] = [] if "pyvenv.cfg" in files else set(folders) - _DROPPINGS
            yield from (os.path.relpath(os.path.join(folder, name), self._root) for name in files)

    def _stamp(self, path: str) -> tuple[int, ...]:
        try:
            found = os.lstat(self._root / path)
        except OSError:
            return ()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _digest(self, path: str) -> str | None:
        """Of all that git would keep of it."""
        try:
            mode = os.lstat(place := self._root / path).st_mode
            if stat.S_ISLNK(mode):
                return digest(os.fsencode(os.readlink(place))) + "@"
            if not stat.S_ISREG(mode):
                return None
            with open(place, "rb") as file:
                return file_digest(file, "sha256").hexdigest() + "*" * bool(mode & stat.S_IXUSR)
        except OSError:
            return None
