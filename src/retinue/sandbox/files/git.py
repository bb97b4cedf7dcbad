"""Finding a repository's folders without running git, and hiding masks from its index."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from retinue.core.errors import RetinueError
from retinue.sandbox.files.plan import is_under
from retinue.sandbox.files.protected import follow_git_file, repository_of
from retinue.sandbox.files.redaction import read_settings
from retinue.sandbox.scope import SandboxScope
from retinue.system.git import run_git
from retinue.system.scratch import scratch_folder


class GitFolders(NamedTuple):
    top: Path
    """The root of the working tree."""
    own: Path
    """The git folder with this working tree's HEAD and index."""
    common: Path
    """The git folder with the objects, the branches and the settings."""

    @classmethod
    def find(cls, scope: SandboxScope) -> Self | None:
        """Return the folders of a run's repository. One that holds the whole home folder is not opened."""
        if scope.worktree and scope.repository:
            # The worktree's own `.git` file is not read, since a command may have changed it.
            is_bare = (scope.repository / "objects").is_dir() and (scope.repository / "HEAD").is_file()
            common = (
                scope.repository
                if is_bare
                else cls.at(repository_of(scope.repository) or scope.repository).common
            )
            return cls(scope.worktree, common / "worktrees" / scope.worktree.name, common)
        top = repository_of(scope.root)
        if not top or (top != scope.root and is_under(os.path.realpath(scope.home), [str(top)])):
            return None
        found = cls.at(top)
        return found if (found.own / "HEAD").is_file() and (found.common / "objects").is_dir() else None

    @classmethod
    def at(cls, top: Path) -> Self:
        own = os.path.realpath(follow_git_file(f"{top}/.git"))
        common = (read_settings(f"{own}/commondir") or ".").strip()
        return cls(top, Path(own), Path(os.path.realpath(os.path.join(own, common))))

    @property
    def shown(self) -> list[Path]:
        """The folders that git reads, with those of any repository whose objects this one borrows."""
        borrowed = (read_settings(f"{self.common}/objects/info/alternates") or "").splitlines()
        return [self.own, self.common, *(self.common / "objects" / line for line in borrowed if line)]

    def tracked(self, environ: Mapping[str, str], paths: Collection[str], index: str = "") -> list[str]:
        """Return the real paths of the tracked files that are among `paths`, or inside them."""
        try:
            listed = self._git(environ, ["ls-files", "-z"], index or str(self.own / "index"))
        except RetinueError:  # What git cannot vouch for counts as untracked.
            return []
        wanted, folders = set(paths), tuple(f"{path}/" for path in paths if os.path.isdir(path))
        files = (f"{self.top}/{name}" for name in os.fsdecode(listed).split("\0")[:-1])
        return [path for path in files if path in wanted or path.startswith(folders)]

    def index_skipping(
        self, environ: Mapping[str, str], index: bytes, paths: Collection[str]
    ) -> bytes | None:
        """Return an index in which git ignores changes to `paths`, or None if it tracks none of them."""
        with scratch_folder() as folder:
            copy = folder / "index"
            copy.write_bytes(index)
            if not (files := self.tracked(environ, paths, str(copy))):
                return None
            names = b"\0".join(os.fsencode(os.path.relpath(path, self.top)) for path in files)
            arguments = ["update-index", "--no-split-index", "--skip-worktree", "-z", "--stdin"]
            self._git(environ, arguments, str(copy), names)
            return copy.read_bytes()

    def list_index(self, environ: Mapping[str, str], index: bytes, kind: str) -> bytes:
        """Return the entries of an index that an option of `git ls-files` selects."""
        with scratch_folder() as folder:
            (folder / "index").write_bytes(index)
            return self._git(environ, ["ls-files", kind], f"{folder}/index")

    def _git(self, environ: Mapping[str, str], arguments: list[str], index: str, given: bytes = b"") -> bytes:
        variables = {"GIT_DIR": str(self.own), "GIT_WORK_TREE": str(self.top), "GIT_INDEX_FILE": index}
        return run_git(environ, self.top, arguments, variables, given=given)


def settings_files(common: Path) -> list[Path]:
    """Return the files with git's settings for a repository, its worktrees and its submodules."""
    found, folders = [], [common]
    while folders:
        folder = folders.pop()
        found += [path for name in ("config", "config.worktree") if (path := folder / name).is_file()]
        is_git_folder = folder == common or (folder / "HEAD").is_file()
        with suppress(OSError):
            inner = [folder / "modules", folder / "worktrees"] if is_git_folder else folder.iterdir()
            folders += [each for each in inner if each.is_dir() and not each.is_symlink()]
    return found
