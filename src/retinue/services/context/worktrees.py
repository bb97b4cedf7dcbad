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
# Whatever the user has git hide
_STATUS = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
_SUBMODULE_MODE = "160000"


def plan_worktree(app: AppContext, run: str, url: str | None = None) -> Worktree:
    """It starts from the commit that is checked out now, however long the run waits for its turn."""
    try:
        base, prefix = git(app.environ, app.workspace.root, "rev-parse", "HEAD", "--show-prefix").split("\n")[
            :2
        ]
    except RetinueError as error:
        raise UsageError(
            "no_repository", "A worktree needs a git repository with a commit.", error.message
        ) from None
    if prefix and not git(app.environ, app.workspace.root, "ls-tree", base):
        message = f"The workspace {prefix} is not in the commit that a worktree would start from."
        raise UsageError("no_repository", message, "Commit it first.")
    path = f"worktrees/{run}"
    return Worktree(
        f"retinue/{short(run)}", base, path if url else str(app.folders.state / path), prefix, url
    )


def add_worktree(app: AppContext, identifier: str) -> Worktree:
    """For a member. It is the user's from then on, and Retinue never removes it."""
    worktree = plan_worktree(app, identifier)
    with alone(Path(worktree.path).parent):
        start = ("-b", worktree.branch, worktree.base)
        git(app.environ, app.workspace.root, "worktree", "add", "--quiet", worktree.path, *start)
    return worktree


class Checkout:
    def __init__(self, app: AppContext, run: Run, worktree: Worktree) -> None:
        self._app = app
        self._run = run
        self._repository = self._find_repository()
        self._base = worktree.base
        self._folder = app.folders.state / worktree.path
        self._ready = self._folder.with_suffix(".ready")
        """Until this is there, nobody has worked in the folder."""
        self.branch = worktree.branch

    @property
    def exists(self) -> bool:
        return self._ready.exists() and self._folder.is_dir()

    def prepare(self) -> None:
        """It can be done again, whichever step a crash came at."""
        if self.exists:
            return
        with alone(self._folder.parent):
            self._discard()
            start = [self.branch] if self._has_branch() else ["-b", self.branch, self._base]
            self._in_repository("worktree", "add", "--quiet", str(self._folder), *start)
            self._ready.touch()

    def commit(self) -> None:
        """An agent cannot write to git's files, so what it leaves is put on the branch for it."""
        if self._ready.exists() and self._inside(*_STATUS):
            self._inside("add", "--all")
            identity = (
                [] if self._is_known() else ["-c", "user.name=Retinue", "-c", "user.email=retinue@localhost"]
            )
            message = f"{self._run.title}\n\nBy {self._run.agent}, in run {self._run.id}."
            self._inside(
                *identity,
                "-c",
                "maintenance.auto=false",
                "commit",
                "--quiet",
                "--no-gpg-sign",
                "--message",
                message,
            )

    def patch(self) -> bytes:
        """All that differs from where it began, committed or not."""
        environ, diff = self._app.environ, (*_DIFF, "--binary", self._base)
        if not self.exists:
            return (
                git_bytes(environ, self._repository, *diff, self.branch, "--") if self._has_branch() else b""
            )
        with TemporaryDirectory() as scratch:
            index = f"{scratch}/index"
            self._inside("read-tree", "HEAD", GIT_INDEX_FILE=index)
            self._inside("add", "--intent-to-add", ".", GIT_INDEX_FILE=index)
            return git_bytes(environ, self._folder, *diff, "--", **self._places, GIT_INDEX_FILE=index)

    def is_as_it_began(self) -> bool:
        """With not even a file that git ignores."""
        return (
            not self._inside(*_STATUS, "--ignored")
            and self._inside("rev-parse", "HEAD").strip() == self._base
        )

    def require_merged(self) -> None:
        if self._has_branch() and self._is_ahead(self.branch):
            raise RetinueError("unmerged", f"{self.branch} is not merged. Merge or delete it.")
        if not self.exists:
            return
        if self._inside(*_STATUS):
            raise RetinueError("unmerged", f"{self._folder} has changes that are not committed.")
        if self._is_ahead(self._inside("rev-parse", "HEAD").strip()):
            raise RetinueError("unmerged", f"{self._folder} has left its branch for an unmerged commit.")
        for entry in self._inside("ls-files", "--stage", "-z").split("\0"):
            inner = self._folder / entry.partition("\t")[2]
            if entry.startswith(_SUBMODULE_MODE) and os.path.lexists(inner / ".git"):
                raise RetinueError("unmerged", f"{inner} is a repository of its own. Move or delete it.")

    def remove(self) -> None:
        with alone(self._folder.parent):
            self._discard()
            if self._has_branch():
                self._in_repository("branch", "--delete", "--force", self.branch)

    def _discard(self) -> None:
        self._ready.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._is_registered():
            self._in_repository("worktree", "remove", "--force", "--force", str(self._folder))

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

    def _is_known(self) -> bool:
        return bool(self._inside("config", "--default=", "user.email").strip())

    def _in_repository(self, *arguments: str) -> str:
        return git(self._app.environ, self._repository, *arguments)

    def _inside(self, *arguments: str, **variables: str) -> str:
        return git(self._app.environ, self._folder, *arguments, **self._places, **variables)

    @cached_property
    def _places(self) -> dict[str, str]:
        """Git is told where its files are, since the `.git` file in there is within a command's reach."""
        common = self._git_folder()
        return {"GIT_DIR": f"{common}/worktrees/{self._folder.name}", "GIT_WORK_TREE": str(self._folder)}


@contextmanager
def alone(worktrees: Path) -> Iterator[None]:
    """Git stumbles over a worktree that another git has half made."""
    worktrees.mkdir(mode=0o700, exist_ok=True)
    if not (lock := Lock.acquire(worktrees / "lock", WORKTREE_SECONDS)):
        raise RetinueError("git_failed", "Another process is taking too long over a worktree.")
    try:
        yield
    finally:
        lock.release()
