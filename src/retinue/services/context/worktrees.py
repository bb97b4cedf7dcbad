"""A conversation's own git worktree and branch."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import WORKTREE_SECONDS
from retinue.core.runs.run import Run, Worktree, short
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.private_git import PrivateGit
from retinue.sandbox.files.worktree import remove_mount_points
from retinue.services.context.app import AppContext
from retinue.system.git import git, git_bytes
from retinue.system.locks import Lock

_DIFF = (
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-relative",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)
# These flags override any setting of the user's that would hide changes.
_STATUS = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
_SUBMODULE_MODE = "160000"
_IDENTITY = ("-c", "user.name=Retinue", "-c", "user.email=retinue@localhost")


def plan_worktree(app: AppContext, run: str, url: str | None = None) -> Worktree:
    """Describe a new run's worktree without creating it.

    It will start from the commit that is checked out now, however long the run waits in the queue.
    """
    try:
        output = git(app.environ, app.workspace.root, "rev-parse", "HEAD", "--show-prefix")
    except RetinueError as error:
        raise UsageError(
            "no_repository", "A worktree needs a git repository with a commit.", error.message
        ) from None
    base, prefix = output.split("\n")[:2]
    if prefix and not git(app.environ, app.workspace.root, "ls-tree", base):
        message = f"The workspace {prefix} is not in the commit that a worktree would start from."
        raise UsageError("no_repository", message, "Commit it first.")
    path = f"worktrees/{run}"
    return Worktree(
        f"retinue/{short(run)}", base, path if url else str(app.folders.state / path), prefix, url
    )


def add_worktree(app: AppContext, identifier: str) -> Worktree:
    """Create a worktree for a member. It then belongs to the user, and Retinue never removes it."""
    worktree = plan_worktree(app, identifier)
    with lock_worktrees(Path(worktree.path).parent):
        start = ("-b", worktree.branch, worktree.base)
        git(app.environ, app.workspace.root, "worktree", "add", "--quiet", worktree.path, *start)
    return worktree


class Checkout:
    """A run's worktree on this host's disk."""

    def __init__(self, app: AppContext, run: Run, worktree: Worktree) -> None:
        self._app = app
        self._run = run
        self._repository = self._find_repository()
        self._base = worktree.base
        self._folder = app.folders.state / worktree.path
        self._ready = self._folder.with_suffix(".ready")
        """The file that marks the checkout as complete. Until it exists, no work was done in the folder."""
        self.branch = worktree.branch

    @property
    def exists(self) -> bool:
        return self._ready.exists() and self._folder.is_dir()

    def prepare(self) -> None:
        """Create the worktree if it is missing. This is safe to repeat after a crash at any step."""
        if self.exists:
            return
        with lock_worktrees(self._folder.parent):
            self._discard()
            start = [self.branch] if self._has_branch() else ["-b", self.branch, self._base]
            self._in_repository("worktree", "add", "--quiet", str(self._folder), *start)
            self._ready.touch()

    def commit(self) -> list[str]:
        """Bring the agent's own commits to the branch, and commit what it has left uncommitted.

        Return notes on any work that is kept elsewhere.
        """
        if not self._ready.exists():
            return []
        try:
            branches = self._private_git().bring_back(self.branch)
        finally:
            self._commit_changes()
        notes = {
            "What it left on other branches, or stashed, is in {}.": branches,
            "These repositories stay in its worktree, and not on its branch: {}.": self.nested_repositories(),
        }
        return [note.format(", ".join(names)) for note, names in notes.items() if names]

    def nested_repositories(self) -> list[str]:
        """Return the folders that have a `.git` of their own. Their settings are the agent's."""
        entries = self._inside("ls-files", "--stage", "-z").split("\0")
        linked = [entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE)]
        untracked = self._inside("ls-files", "--others", "--exclude-standard", "-z").split("\0")
        folders = [*linked, *(name[:-1] for name in untracked if name.endswith("/"))]
        return [name for name in folders if os.path.lexists(self._folder / name / ".git")]

    def _commit_changes(self) -> None:
        self._inside("add", "--all", *self._without_nested())
        tree, head = (
            self._inside("write-tree").strip(),
            self._inside("rev-parse", "HEAD", "HEAD^{tree}").split(),
        )
        if tree != head[1]:
            identity = () if self._has_identity() else _IDENTITY
            message = f"{self._run.title}\n\nBy {self._run.agent}, in run {self._run.id}."
            commit = self._inside(
                *identity, "commit-tree", "--no-gpg-sign", "-p", head[0], "-m", message, tree
            )
            self._inside("update-ref", "HEAD", commit.strip(), head[0])

    def _without_nested(self) -> list[str]:
        """Return a pathspec for all else. Git would look into those, and so run what they configure."""
        return ["--", ".", *(f":(exclude,literal){name}" for name in self.nested_repositories())]

    def patch(self) -> bytes:
        """Return a patch of everything that differs from the base commit, whether committed or not."""
        environ, diff = self._app.environ, (*_DIFF, "--binary", self._base)
        if not self.exists:
            return (
                git_bytes(environ, self._repository, *diff, self.branch, "--") if self._has_branch() else b""
            )
        with TemporaryDirectory() as scratch:
            index = f"{scratch}/index"
            self._inside("read-tree", "HEAD", GIT_INDEX_FILE=index)
            paths = self._without_nested()
            self._inside("add", "--intent-to-add", *paths, GIT_INDEX_FILE=index)
            return git_bytes(
                environ, self._folder, *diff, *paths, **self._git_variables, GIT_INDEX_FILE=index
            )

    def is_unchanged(self) -> bool:
        """Return whether the worktree equals the base commit, without even a file that git ignores."""
        return (
            not self.nested_repositories()
            and not self._inside(*_STATUS, "--ignored")
            and self._inside("rev-parse", "HEAD").strip() == self._base
            and not self._private_git().has_commits()
        )

    def require_merged(self) -> None:
        """Raise `RetinueError` if removing the worktree and its branch would lose work."""
        if self._has_branch() and self._is_ahead(self.branch):
            raise RetinueError("unmerged", f"{self.branch} is not merged. Merge or delete it.")
        if not self.exists:
            return
        for name in self.nested_repositories():
            message = f"{self._folder / name} is a repository of its own. Move or delete it."
            raise RetinueError("unmerged", message)
        if self._inside(*_STATUS) or self._private_git().has_commits():
            raise RetinueError("unmerged", f"{self._folder} has changes that are not committed.")
        if self._is_ahead(self._inside("rev-parse", "HEAD").strip()):
            raise RetinueError("unmerged", f"{self._folder} has left its branch for an unmerged commit.")

    def remove(self) -> None:
        """Delete the worktree and its branch."""
        with lock_worktrees(self._folder.parent):
            self._discard()
            self._private_git().discard()
            if self._has_branch():
                self._in_repository("branch", "--delete", "--force", self.branch)

    def _discard(self) -> None:
        self._ready.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._is_registered():
            self._in_repository("worktree", "remove", "--force", "--force", str(self._folder))

    def _private_git(self) -> PrivateGit:
        git_folder = Path(self._git_variables["GIT_DIR"])
        folders = GitFolders(self._folder, git_folder, git_folder.parents[1])
        return PrivateGit(self._app.folders.conversation(self._folder.name), folders, self._app.environ)

    def _find_repository(self) -> Path:
        return self._app.workspace_of(self._run).root

    def _git_folder(self) -> str:
        return self._in_repository("rev-parse", "--path-format=absolute", "--git-common-dir")[:-1]

    def _is_registered(self) -> bool:
        listed = self._in_repository("worktree", "list", "--porcelain").split("\n")
        return f"worktree {os.path.realpath(self._folder)}" in listed

    def _is_ahead(self, commit: str) -> bool:
        return bool(self._in_repository("rev-list", "-1", commit, f"^{self._base}", "^HEAD", "--"))

    def _has_branch(self) -> bool:
        return bool(self._in_repository("for-each-ref", f"refs/heads/{self.branch}"))

    def _has_identity(self) -> bool:
        return bool(self._inside("config", "--default=", "user.email").strip())

    def _in_repository(self, *arguments: str) -> str:
        return git(self._app.environ, self._repository, *arguments)

    def _inside(self, *arguments: str, **variables: str) -> str:
        remove_mount_points(self._app.folders.conversation(self._folder.name), self._folder)
        return git(self._app.environ, self._folder, *arguments, **self._git_variables, **variables)

    @cached_property
    def _git_variables(self) -> dict[str, str]:
        """The variables that locate git's files, since a command could alter the worktree's `.git` file."""
        common = self._git_folder()
        return {"GIT_DIR": f"{common}/worktrees/{self._folder.name}", "GIT_WORK_TREE": str(self._folder)}


@contextmanager
def lock_worktrees(worktrees: Path) -> Iterator[None]:
    """Hold the lock on a folder of worktrees. Git fails on a worktree that another git has half made."""
    worktrees.mkdir(mode=0o700, exist_ok=True)
    if not (lock := Lock.acquire(worktrees / "lock", WORKTREE_SECONDS)):
        raise RetinueError("git_failed", "Another process has held the lock on worktrees for too long.")
    try:
        yield
    finally:
        lock.release()
