"""Giving a new worktree what git does not: the user's folders of dependencies, and some ignored files."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from retinue.config.repository import RepositoryConfig
from retinue.config.source import Source
from retinue.config.workspace import Workspace
from retinue.core.errors import UsageError
from retinue.core.permissions.globs import literal
from retinue.sandbox import limits
from retinue.sandbox.files import places
from retinue.sandbox.files.layout import WorktreeLayout, stamp
from retinue.sandbox.files.plan import is_under
from retinue.sandbox.files.protected import BULKY, BULKY_MARKERS, repository_of
from retinue.services.context.app import AppContext
from retinue.system.git import git_bytes
from retinue.tools.workspace.ignore import IgnoreFile, Rules, is_ignored

INCLUDE_FILE = ".worktreeinclude"
_MANIFESTS = """
    package.json deno.json pyproject.toml setup.py setup.cfg requirements*.txt Pipfile pixi.toml
    environment.y*ml composer.json Gemfile
"""
_DEPENDENCIES = frozenset({".venv", "venv", "node_modules", "bower_components", ".pixi", "__pypackages__"})
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_VENDOR_MARKERS = ("autoload.php", "bundle")


def furnish(app: AppContext, workspace: Workspace, worktree: Path, parts: list[str]) -> WorktreeLayout | None:
    """Fill a new worktree and return its layout. `parts` has the path of each repository in it.

    A checkout that holds the home folder or Retinue's own gives it nothing.
    """
    checkout, folders = repository_of(workspace.root), app.folders
    home = app.environ.get("HOME") or os.path.expanduser("~")
    own = (str(folder.resolve()) for folder in (Path(home), folders.config, folders.state, folders.cache))
    if not checkout or any(is_under(folder, [str(checkout)]) for folder in own):
        return None
    settings = RepositoryConfig.load(workspace).worktree
    furnisher = _Furnisher(app, checkout, worktree, parts)
    if not settings.commands:
        furnisher.share(workspace.root)
    patterns = [(workspace.root, "\n".join(settings.copy))]
    for folder in dict.fromkeys([workspace.root, checkout]):
        patterns.append((folder, Source.read(Workspace(folder).own_file(folder / INCLUDE_FILE)).text))
    furnisher.copy(tuple(IgnoreFile.of(str(folder), text.encode()) for folder, text in patterns if text))
    # The worktree must cover neither the system nor the Python that a program's hooks run.
    needed = [*places.SYSTEM.split(), "/tmp", *map(os.path.realpath, (sys.prefix, sys.base_prefix))]
    shared = [str(checkout / name) for name in furnisher.shared]
    is_mountable = all(is_under(path, shared) or not is_under(path, [str(checkout)]) for path in needed)
    return WorktreeLayout(str(checkout), is_mountable, furnisher.shared, furnisher.copied)


class _Furnisher:
    def __init__(self, app: AppContext, checkout: Path, worktree: Path, parts: list[str]) -> None:
        self._environ = app.environ
        self._checkout = checkout
        self._worktree = worktree
        self._parts = parts
        self._bytes = 0
        self.shared: list[str] = []
        self.copied: dict[str, str] = {}

    def share(self, workspace: Path) -> None:
        """Make a mount point for each folder of dependencies at the top, or beside a tracked manifest."""
        manifests = [f":(glob)**/{name}" for name in _MANIFESTS.split()]
        folders = {self._checkout, workspace}
        for part in self._parts:
            names = self._list(self._worktree / part, "--", *manifests)
            folders.update((self._checkout / part / name).parent for name in names)
        for folder in sorted(folders):
            with suppress(OSError):
                for path in sorted(folder.iterdir()) if folder.resolve() == folder else ():
                    if _holds_dependencies(path):
                        self._share(path)

    def copy(self, rules: Rules) -> None:
        """Copy the files that git ignores and the rules match."""
        for part in self._parts if rules else ():
            top = self._checkout / part
            # Git must not look through a shared folder that it does not ignore.
            inside = (name.removeprefix(part) for name in self.shared if name.startswith(part))
            skipped = (f"--exclude=/{literal(name)}/" for name in inside)
            names = self._list(top, "--others", "--ignored", "--exclude-standard", "--directory", *skipped)
            for file in self._matching((top / name for name in names), rules):
                self._copy(file)

    def _share(self, folder: Path) -> None:
        if folder.is_symlink():  # An agent could have made it, so it opens no more than it does for the user.
            self._copy(folder)
            folder = folder.resolve()
            if not (self._checkout in folder.parents and _holds_dependencies(folder)):
                return
        if place := self._new_place(folder):
            place.mkdir()
            self.shared.append(self._name(folder))

    def _matching(self, paths: Iterable[Path], rules: Rules) -> Iterator[Path]:
        for path in paths:
            is_folder = path.is_dir() and not path.is_symlink()
            steps = [folder for folder in path.parents if self._checkout in folder.parents]
            is_wanted = _matches(path, is_folder, rules) or any(_matches(each, True, rules) for each in steps)
            if not is_folder:
                yield from [path] if is_wanted else ()
            elif self._name(path) not in self.shared and path.name != "__pycache__":
                inside = os.listdir(path) if os.access(path, os.R_OK | os.X_OK) else []
                is_bulky = path.name in BULKY or not BULKY_MARKERS.isdisjoint(inside)
                if ".git" not in inside and (is_wanted or not is_bulky):
                    yield from self._matching((path / name for name in inside), rules)

    def _copy(self, file: Path) -> None:
        """Copy a file, or a link as a link."""
        if not (file.is_symlink() or file.is_file()) or not (place := self._new_place(file)):
            return
        self._bytes += file.lstat().st_size
        if len(self.copied) == limits.COPIED_FILES or self._bytes > limits.COPIED_BYTES:
            most = f"{limits.COPIED_FILES:,} files or {limits.COPIED_BYTES >> 20:,} MB"
            message = f"`[worktree] copy` and {INCLUDE_FILE} name over {most}, such as {self._name(file)}."
            raise UsageError("bad_settings", message, "Name fewer, or have `[worktree] setup` make them.")
        if file.is_symlink():
            real = Path(os.path.realpath(file))
            is_inside = real.is_relative_to(self._checkout)
            place.symlink_to(os.path.relpath(real, file.parent) if is_inside else real)
        else:
            try:
                shutil.copy2(file, place, follow_symlinks=False)
            except OSError as error:
                message = f"{file} cannot be copied into the worktree: {error.strerror}."
                raise UsageError("bad_settings", message) from error
        self.copied[self._name(file)] = stamp(place)

    def _new_place(self, path: Path) -> Path | None:
        """Return a path's place in the worktree and make its folder, unless the commit has taken it."""
        place = self._worktree / self._name(path)
        if os.path.lexists(place) or os.path.realpath(place) != str(place):
            return None
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            return None
        return place

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._checkout))

    def _list(self, top: Path, *arguments: str) -> list[str]:
        return os.fsdecode(git_bytes(self._environ, top, "ls-files", "-z", *arguments)).split("\0")[:-1]


def _holds_dependencies(path: Path) -> bool:
    markers = _VENDOR_MARKERS if path.name == "vendor" else _ENVIRONMENT_MARKERS
    return os.path.isdir(path) and (
        path.name in _DEPENDENCIES or any(os.path.exists(path / marker) for marker in markers)
    )


def _matches(path: Path, is_folder: bool, rules: Rules) -> bool:
    return is_ignored(str(path), is_folder, tuple(each for each in rules if each.applies_to(str(path))))
