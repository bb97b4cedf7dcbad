"""An inventory of the workspace's files, which shows what an agent changed by whatever means."""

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
from retinue.services.context.git import Git
from retinue.services.fixing.suspects import Markers, is_configuration, markers_of, suppressions
from retinue.services.sync.generated.protected_files import Digests
from retinue.services.sync.limits import WATCHED_FILES
from retinue.tools.text import printable

_SKIPPED_NAMES = frozenset(
    {".git", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
    | {".hypothesis", ".tox", ".nox", ".gradle", ".coverage", ".eslintcache", ".DS_Store"}
)


class FileState(Struct, frozen=True, array_like=True):
    stamp: tuple[int, ...]
    """The file's inode, size and times. While they stay the same, so does the content."""
    digest: str
    suppressions: Markers


Inventory = dict[str, FileState]


class WorkingTree:
    def __init__(self, git: Git, unwatched: Collection[str]) -> None:
        """`unwatched` lists the files and folders that Retinue itself writes meanwhile."""
        self._git = git
        self._root = git.folder
        self._unwatched = tuple(f"{path}/" for path in unwatched)

    def inventory(self) -> Inventory:
        entries = {}
        for path in self._paths():
            stamp = self._stamp(path)
            if stamp and (content := self._digest(path)):
                entries[path] = FileState(stamp, content, markers_of(suppressions(self._root / path)))
        return entries

    def changes(self, inventory: Inventory) -> Digests:
        """Return the digests of the files that differ from the inventory. A deleted file has None."""
        changed = {}
        for path in sorted({*self._paths(), *inventory}):
            before = inventory.get(path)
            if before and before.stamp == self._stamp(path):
                continue
            content = self._digest(path)
            if content != (before.digest if before else None):
                changed[path] = content
        return changed

    def _paths(self) -> list[str]:
        watched = (
            path
            for path in self._listed()
            if _SKIPPED_NAMES.isdisjoint(path.split("/"))
            and not f"{path}/".startswith(self._unwatched)
            and printable(path) == path  # A report could not name any other path.
        )
        paths = list(islice(watched, WATCHED_FILES + 1))
        if len(paths) > WATCHED_FILES:
            message = (
                f"The workspace has over {WATCHED_FILES:,} files, which is too many to watch an agent in."
            )
            raise RetinueError("too_many_files", message, "Have git ignore those that are not source.")
        return paths

    def _listed(self) -> Iterator[str]:
        """Yield the files that git shows and the checkers' settings that it ignores.

        If the workspace is ignored or is outside a repository, yield every file.
        """
        if self._git.query("check-ignore", "--no-index", SETTINGS_FILE) or not self._git.query(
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
            folders[:] = [] if "pyvenv.cfg" in files else set(folders) - _SKIPPED_NAMES
            yield from (os.path.relpath(os.path.join(folder, name), self._root) for name in files)

    def _stamp(self, path: str) -> tuple[int, ...]:
        try:
            found = os.lstat(self._root / path)
        except OSError:
            return ()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _digest(self, path: str) -> str | None:
        """Return a digest of all that git would store: the content or link, and the executable bit."""
        full_path = self._root / path
        try:
            mode = os.lstat(full_path).st_mode
            if stat.S_ISLNK(mode):
                return digest(os.fsencode(os.readlink(full_path))) + "@"
            if not stat.S_ISREG(mode):
                return None
            with open(full_path, "rb") as file:
                return file_digest(file, "sha256").hexdigest() + ("*" if mode & stat.S_IXUSR else "")
        except OSError:
            return None
