"""A conversation's own git worktree and branch."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import WORKTREE_SECONDS
from retinue.core.runs import Run, Worktree, short
from retinue.services.site import Site
from retinue.system.locks import Lock

# What an agent has changed must not choose what git runs.
_GIT = (
    "git",
    "--no-pager",
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "core.fsmonitor=",
    "-c",
    "core.quotePath=false",
)
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color")
# Whatever the user has git hide
_STATUS = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
_SUBMODULE_MODE = "160000"


def plan_worktree(site: Site, run: str) -> Worktree:
    """It starts from the commit that is checked out now, however long the run waits for its turn."""
    try:
        base, prefix = _git(site, site.workspace.root, "rev-parse", "HEAD", "--show-prefix").split("\n")[:2]
    except RetinueError as error:
        raise UsageError(
            "no_repository", "--worktree needs a git repository with a commit.", error.message
        ) from None
    if prefix and not _git(site, site.workspace.root, "ls-tree", base):
        message = f"The workspace {prefix} is not in the commit that a worktree would start from."
        raise UsageError("no_repository", message, "Commit it first.")
    return Worktree(f"retinue/{short(run)}", base, str(site.folders.state / "worktrees" / run), prefix)


def add_worktree(site: Site, identifier: str) -> Worktree:
    """For a member. It is the user's from then on, and Retinue never removes it."""
    worktree = plan_worktree(site, identifier)
    with _alone(Path(worktree.path).parent):
        start = ("-b", worktree.branch, worktree.base)
        _git(site, site.workspace.root, "worktree", "add", "--quiet", worktree.path, *start)
    return worktree


class Checkout:
    def __init__(self, site: Site, run: Run, worktree: Worktree) -> None:
        self._site = site
        self._run = run
        self._repository = site.workspace_of(run).root
        self._base = worktree.base
        self._folder = Path(worktree.path)
        self._ready = self._folder.with_suffix(".ready")
        """Until this is there, nobody has worked in the folder."""
        self.branch = worktree.branch

    @classmethod
    def of(cls, site: Site, run: Run) -> Self | None:
        return cls(site, run, run.worktree) if run.worktree else None

    def prepare(self) -> None:
        """It can be done again, whichever step a crash came at."""
        if self._ready.exists() and self._folder.is_dir():
            return
        with _alone(self._folder.parent):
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
            self._inside(*identity, "commit", "--quiet", "--no-gpg-sign", "--message", message)

    def diff(self) -> str:
        """All that differs from where it began, committed or not."""
        if not (self._ready.exists() and self._folder.is_dir()):
            return self._in_repository(*_DIFF, self._base, self.branch, "--") if self._has_branch() else ""
        with TemporaryDirectory() as scratch:
            index = f"{scratch}/index"
            self._inside("read-tree", "HEAD", GIT_INDEX_FILE=index)
            self._inside("add", "--intent-to-add", ".", GIT_INDEX_FILE=index)
            return self._inside(*_DIFF, self._base, "--", GIT_INDEX_FILE=index)

    def require_merged(self) -> None:
        if self._has_branch() and self._is_ahead(self.branch):
            raise RetinueError("unmerged", f"{self.branch} is not merged. Merge or delete it.")
        if not (self._ready.exists() and self._folder.is_dir()):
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
        with _alone(self._folder.parent):
            self._discard()
            if self._has_branch():
                self._in_repository("branch", "--delete", "--force", self.branch)

    def _discard(self) -> None:
        self._ready.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        listed = self._in_repository("worktree", "list", "--porcelain").split("\n")
        if f"worktree {os.path.realpath(self._folder)}" in listed:
            self._in_repository("worktree", "remove", "--force", "--force", str(self._folder))

    def _is_ahead(self, commit: str) -> bool:
        return bool(self._in_repository("rev-list", "-1", commit, f"^{self._base}", "^HEAD", "--"))

    def _has_branch(self) -> bool:
        return bool(self._in_repository("for-each-ref", f"refs/heads/{self.branch}"))

    def _is_known(self) -> bool:
        return bool(self._inside("config", "--default=", "user.email").strip())

    def _in_repository(self, *arguments: str) -> str:
        return _git(self._site, self._repository, *arguments)

    def _inside(self, *arguments: str, **variables: str) -> str:
        """Git is told where its files are, since the `.git` file in there is within a command's reach."""
        common = self._in_repository("rev-parse", "--path-format=absolute", "--git-common-dir").removesuffix(
            "\n"
        )
        places = {"GIT_DIR": f"{common}/worktrees/{self._folder.name}", "GIT_WORK_TREE": str(self._folder)}
        return _git(self._site, self._folder, *arguments, **places, **variables)


@contextmanager
def _alone(worktrees: Path) -> Iterator[None]:
    """Git stumbles over a worktree that another git has half made."""
    worktrees.mkdir(mode=0o700, exist_ok=True)
    if not (lock := Lock.acquire(worktrees / "lock", WORKTREE_SECONDS)):
        raise RetinueError("git_failed", "Another process is taking too long over a worktree.")
    try:
        yield
    finally:
        lock.release()


def _git(site: Site, folder: Path, *arguments: str, **variables: str) -> str:
    located = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as they are set inside a git hook
    environment = {name: value for name, value in site.environ.items() if name not in located} | variables
    environment["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(environment)))
    try:
        done = subprocess.run(
            [*_GIT, *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=WORKTREE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RetinueError("git_failed", f"git cannot be run in {folder}: {error}.") from error
    if done.returncode:
        raise RetinueError("git_failed", f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")
