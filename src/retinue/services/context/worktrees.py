"""Where a new git worktree goes, and the lock under which worktrees are made and removed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import WORKTREE_SECONDS
from retinue.core.runs.run import Worktree, short
from retinue.services.context.app import AppContext
from retinue.system.git import git
from retinue.system.locks import Lock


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
