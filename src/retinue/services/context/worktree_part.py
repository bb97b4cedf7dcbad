"""One repository's part of a run's worktree: the outermost repository's, or a submodule's."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from retinue.core.limits import MIB
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.layout import WorktreeLayout, stamp
from retinue.sandbox.files.merging import MergeState
from retinue.sandbox.files.private_git import PrivateGit
from retinue.services.context.outward_links import USERS_REFS, OutwardLinks
from retinue.system.git import run_git
from retinue.system.scratch import scratch_folder

SUBMODULE_MODE = "160000"
_DIFF = (
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-relative",
    "--submodule=short",
    "--ignore-submodules=dirty",
)
# These flags override any setting of the user's that would hide changes.
_STATUS = ("status", "--porcelain", "--untracked-files=all", "--ignore-submodules=dirty")
_IDENTITY = ("-c", "user.name=Retinue", "-c", "user.email=retinue@localhost")
_MARKERS = [re.compile(pattern, re.M) for pattern in (rb"^<{7} ", rb"^={7}\r?$", rb"^>{7} ")]
_SEARCHED_BYTES = 16 * MIB


class GitCommand:
    """Runs git with its folders named outright, since a command could alter a worktree's `.git` file."""

    def __init__(self, environ: Mapping[str, str], top: Path, git_folder: Path) -> None:
        self._environ = environ
        self._top = top
        self._variables = {"GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(top)}

    def __call__(self, *arguments: str, given: str = "", index: Path | None = None) -> str:
        variables = self._variables | ({"GIT_INDEX_FILE": str(index)} if index else {})
        return os.fsdecode(run_git(self._environ, self._top, arguments, variables, given=os.fsencode(given)))

    def fields(self, command: str, *arguments: str) -> list[str]:
        """Run a command with `-z`, and return the fields of its output."""
        return self(command, "-z", *arguments).split("\0")[:-1]


class WorktreePart:
    def __init__(
        self,
        environ: Mapping[str, str],
        folders: GitFolders,
        private_folder: Path,
        *,
        branch: str,
        base: str,
        prefix: str,
        checkout: Path,
        layout: WorktreeLayout | None,
    ) -> None:
        """`prefix` is its path in the worktree with a trailing slash, and `checkout` is the user's own."""
        self.folders = folders
        self.base = base
        self.prefix = prefix
        self.private = PrivateGit(private_folder, folders, environ)
        self.in_repository = GitCommand(environ, folders.common, folders.common)
        self._git = GitCommand(environ, folders.top, folders.own)
        self._layout = layout
        self.links = OutwardLinks(
            self._git, base, prefix, checkout, self._own(layout.names if layout else ())
        )
        self._branch = branch
        self._merges = [MergeState(each, folders, environ) for each in (self.private.folder, folders.own)]

    def head(self) -> str:
        return self._git("rev-parse", "HEAD").strip()

    def has_branch(self) -> bool:
        return self.folders.common.is_dir() and bool(
            self.in_repository("for-each-ref", f"refs/heads/{self._branch}")
        )

    def start_point(self) -> list[str]:
        """Return the last arguments of `git worktree add`."""
        return [self._branch] if self.has_branch() else ["-b", self._branch, self.base]

    def is_only_name(self, *others: str) -> bool:
        """Return whether the branch has commits that neither `others` nor any ref of the user's has."""
        return self.has_branch() and bool(
            self.in_repository("rev-list", "-1", self._branch, "--not", *others, *USERS_REFS, "--")
        )

    def has_nameless_commits(self) -> bool:
        """Return whether only this working tree's HEAD leads to some commit."""
        return bool(
            self._git("rev-list", "-1", "HEAD", "--not", self.base, "--branches", "--tags", "--remotes", "--")
        )

    def start_over(self) -> None:
        """Put the branch and the files at the base commit, and delete every other file."""
        self.private.discard()
        self.reset_files()
        self._git("clean", "--quiet", "--force", "--force", "-d", "-x")

    def reset_files(self) -> None:
        exact = ("-c", "core.checkStat=default", "-c", "core.trustCtime=true")
        self._git(*exact, "reset", "--quiet", "--hard", self.base, "--")

    def unregister(self) -> None:
        """Have git forget the deleted folder. `git worktree remove` cannot, if it was only half made."""
        own = self.folders.own
        with suppress(FileNotFoundError):
            place = os.fsdecode((own / "gitdir").read_bytes()).strip()
            if place and (own / place).exists():  # The user has moved it.
                return
        shutil.rmtree(own, ignore_errors=True)

    def nested(self) -> list[str]:
        """Return the folders whose files git does not see: other repositories, and filled submodules."""
        top = self.folders.top
        untracked = self._untracked([])
        folders = [*self._submodule_paths(), *(name[:-1] for name in untracked if name.endswith("/"))]
        return [name for name in folders if _is_filled(top / name)]

    def unfinished(self) -> str | None:
        """Describe the merge or similar operation that was left unfinished here, if any."""
        for state in self._merges:
            if operation := state.unfinished():
                return operation
        if not any(state.has_merged() for state in self._merges):
            return None
        # Without a private git folder, the agent's commits are on the branch already.
        names = self.with_markers("HEAD" if self.private.folder.exists() else self.base)
        return f"conflict markers in {', '.join(names)}" if names else None

    def with_markers(self, since: str) -> list[str]:
        """Return the files that have gained conflict markers, and are not as the user once committed them."""
        paths = _all_but(self.nested())
        changed = self._git.fields(*_DIFF, "--name-only", "-G^(<{7}|>{7}) ", since, *paths)
        new = self._untracked(paths)
        names = (name for name in sorted({*changed, *new}) if _has_markers(self.folders.top / name))
        return [name for name in names if not self._is_users_version(name)]

    def bring_back(self, *, is_finished: bool) -> list[str]:
        """Copy the agent's own commits to the repository, and return the further branches that hold some."""
        return self.private.bring_back(self._branch, self.links.without, is_finished=is_finished)

    def commit(self, message: str, submodules: Mapping[str, str]) -> None:
        """Commit what is uncommitted. `submodules` has the new commit of each one that has moved."""
        # `git add --all` fails if a path that it must leave out is an ignored one.
        paths = _all_but(self.nested())
        self._git("add", "--update", *paths)
        new = "".join(f"{name}\0" for name in self._untracked(paths))
        self._git("update-index", "--add", "--replace", "-z", "--stdin", given=new)
        for name in self._submodule_paths() if submodules else ():
            if commit := submodules.get(self.prefix + name):
                self._git("update-index", "--cacheinfo", SUBMODULE_MODE, commit, name)
        head, tree = self.head(), self._git("write-tree").strip()
        tip = parent = self.links.without(head)
        if tree != self._tree_of(parent):
            identity = () if self._git("config", "--default=", "user.email").strip() else _IDENTITY
            draft = self._git(*identity, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)
            commit = self.links.without(draft.strip())
            tip = parent if self._tree_of(commit) == self._tree_of(parent) else commit
        if tip != head:
            self._git("update-ref", "HEAD", tip, head)
        if self.links.removed or self.links.removed_untracked:
            self._git("reset", "--quiet", "--mixed", "HEAD", "--")

    def patch(self, submodules: Iterable[str]) -> str:
        """Return a patch of what differs from the base commit, committed or not, outside the submodules."""
        paths = _all_but([*self.nested(), *self._outward_links(), *self._own(submodules)])
        with scratch_folder() as scratch:
            index = scratch / "index"
            self._git("read-tree", "HEAD", index=index)
            # An empty entry has git compare a new file, and puts nothing in the repository.
            empty = self._git("hash-object", "--stdin").strip()
            new = "".join(f"100644 {empty}\t{name}\0" for name in self._untracked(paths, index))
            self._git("update-index", "-z", "--index-info", given=new, index=index)
            return self._git(*self._diff, self.base, *paths, index=index)

    def branch_patch(self, submodules: Iterable[str]) -> str:
        """Return a patch of what is committed, outside the submodules."""
        if not self.has_branch():
            return ""
        return self.in_repository(*self._diff, self.base, self._branch, *_all_but(self._own(submodules)))

    def pointer_patch(self, submodules: Mapping[str, str]) -> str:
        """Return a patch of the submodules for which the branch names another commit than the given one."""
        if not (submodules and self.has_branch()):
            return ""
        moved = []
        for name in self._own(submodules):
            entry = self.in_repository("--literal-pathspecs", "ls-tree", self._branch, "--", name).split()
            if entry[2:3] != [submodules[self.prefix + name]]:
                moved.append(f":(literal){name}")
        return self.in_repository(*self._diff, self.base, self._branch, "--", *moved) if moved else ""

    def has_changes(self) -> bool:
        """Return whether anything is uncommitted. An outward link holds no work, and does not count."""
        entries = self._git.fields(*_STATUS, *_all_but([*self.nested(), *self._outward_links()]))
        return not all(self._is_unchanged_copy(self.folders.top / entry[3:]) for entry in entries)

    def ignored(self) -> list[str]:
        return self._git.fields("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def ignored_results(self) -> list[str]:
        """Return the ignored files and folders that hold more than caches, links and unchanged copies."""
        top = self.folders.top
        return [
            name
            for name in self.ignored()
            if not any(_is_cache(top / folder) for folder in PurePosixPath(name).parents[:-1])
            and _holds_results(top / name, self._is_unchanged_copy)
        ]

    @property
    def _diff(self) -> tuple[str, ...]:
        prefixes = f"--src-prefix=a/{self.prefix}", f"--dst-prefix=b/{self.prefix}"
        # The lines that name a renamed file would lack the submodule's path.
        renames = ("--no-renames",) if self.prefix else ()
        return *_DIFF, "--binary", *prefixes, *renames

    def _untracked(self, paths: list[str], index: Path | None = None) -> list[str]:
        listed = self._git("ls-files", "-z", "--others", "--exclude-standard", *paths, index=index)
        return [name for name in listed.split("\0")[:-1] if not self.links.untracked_at(name)]

    def _is_unchanged_copy(self, file: Path) -> bool:
        name = str(file.relative_to(self.folders.top))
        return bool(self._layout and self._layout.copied.get(self.prefix + name) == stamp(file))

    def _own(self, paths: Iterable[str]) -> list[str]:
        """Return those of the worktree's paths that are in this working tree, from its root."""
        return [path.removeprefix(self.prefix) for path in paths if path.startswith(self.prefix)]

    def _submodule_paths(self) -> list[str]:
        entries = self._git.fields("ls-files", "--stage")
        return [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE_MODE)]

    def _outward_links(self) -> list[str]:
        listing = ("ls-files", "--others", "--modified", "--exclude-standard", *_all_but(self.nested()))
        return self.links.among(self.folders.top, self._git.fields(*listing))

    def _is_users_version(self, name: str) -> bool:
        blob = self._git("hash-object", "--", name).strip()
        commits = self._git("--literal-pathspecs", "rev-list", self.base, *USERS_REFS, "--", name).split()
        versions = "".join(f"{commit}:{name}\n" for commit in commits)
        return blob in self._git("cat-file", "--batch-check=%(objectname)", given=versions).split()

    def _tree_of(self, commit: str) -> str:
        return self._git("rev-parse", f"{commit}^{{tree}}").strip()


def _all_but(names: Iterable[str]) -> list[str]:
    """Return a pathspec for all else. Git would look into a repository, and so run what it configures."""
    return ["--", *(f":(exclude,literal){name}" for name in names)]


def _is_filled(folder: Path) -> bool:
    try:
        return folder.resolve() == folder and bool(os.listdir(folder))
    except OSError as error:
        return isinstance(error, PermissionError)


def _has_markers(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file() and not file.is_symlink() and file.resolve() == file:
            with file.open("rb") as stream:
                content = stream.read(_SEARCHED_BYTES)
            return all(marker.search(content) for marker in _MARKERS)
    return False


def _is_cache(folder: Path) -> bool:
    return folder.name == "__pycache__" or os.path.isfile(folder / "CACHEDIR.TAG")


def _holds_results(start: Path, is_copy: Callable[[Path], bool]) -> bool:
    paths = [start]
    while paths:
        path = paths.pop()
        try:
            if not (path.is_symlink() or _is_cache(path) or is_copy(path)):
                paths += path.iterdir()
        except OSError:  # It is a file, or a folder that may hold some.
            return True
    return False
