"""A worker's clones of repositories. Fetching does not use the ledger, so that it can run in a thread."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from retinue.config.workspace import Workspace
from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import CHECKOUT_SECONDS
from retinue.core.runs.run import Run, short
from retinue.core.runs.schedules import Upstream
from retinue.services.context.app import AppContext
from retinue.services.context.worktrees import lock_worktrees
from retinue.system.git import git

_FETCHING = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
_COMMIT = "[0-9a-f]{40}|[0-9a-f]{64}"


def check_out(app: AppContext, run: Run) -> None:
    """Check out the commit that a run began from.

    Settings and agents are read there, and no tool works there.
    """
    worktree = run.worktree
    assert run.url and worktree
    names = f"{worktree.base} {worktree.path} {worktree.branch}"
    if not re.fullmatch(f"({_COMMIT}) worktrees/[0-9a-f]{{16}} retinue/[0-9a-f]{{8}}", names):
        raise UsageError(
            "bad_run", f"The worktree of run {short(run.id)} does not have a name that Retinue would give it."
        )
    _check_out(app, run.url, worktree.base, worktree.prefix)


def check_out_tip(app: AppContext, upstream: Upstream, workspace: str) -> Workspace:
    """Fetch and check out the tip of a schedule's branch, and return it as a workspace."""
    with _clone(app, upstream.url) as clone:
        _fetch(app, upstream.url, f"+{upstream.branch}:refs/tip")
        commit = git(app.environ, clone, "rev-parse", "refs/tip").strip()
    _check_out(app, upstream.url, commit, upstream.prefix)
    return app.checkout_of(upstream.url, commit, upstream.prefix, workspace)


def unused(app: AppContext) -> list[tuple[Path, Path]]:
    """Return the checkouts that no run needs and the worktrees that hold no work, each after its clone."""
    ledger, old = app.reader, time.time() - CHECKOUT_SECONDS
    worktrees = [run.worktree for run in ledger.runs_under_way() if run.worktree]
    under_way = {name for each in worktrees for name in (each.base, os.path.basename(each.path))}
    found = []
    for entry in app.folders.state.resolve().glob("clones/*/git/worktrees/*"):
        clone, name = entry.parent.parent, entry.name
        if re.fullmatch(_COMMIT, name):
            folder, is_needed = clone.with_name(name), name in under_way
        else:
            folder = app.folders.state / "worktrees" / name
            run = name.partition("-")[0]  # A task has a second worktree for its checks.
            is_pinned_here = ledger.has_run(run) and ledger.stored_run(run).host == ledger.host
            is_needed = is_pinned_here or run in under_way
        with suppress(OSError):
            if not is_needed and folder.with_suffix(".ready").stat().st_mtime < old:
                found.append((clone, folder))
    return found


def remove(app: AppContext, clone: Path, folder: Path) -> None:
    """Remove a folder that `unused` returned, unless it has been used since."""
    with (
        lock_worktrees(clone.parent),
        lock_worktrees(app.folders.state / "worktrees"),
        suppress(FileNotFoundError),
    ):
        if folder.with_suffix(".ready").stat().st_mtime < time.time() - CHECKOUT_SECONDS:
            folder.with_suffix(".ready").unlink()
            shutil.rmtree(folder, ignore_errors=True)
            git(app.environ, clone, "worktree", "prune")
            run, dash, suffix = folder.name.partition("-")
            git(app.environ, clone, "update-ref", "-d", f"refs/heads/retinue/{short(run)}{dash}{suffix}")


def _check_out(app: AppContext, url: str, commit: str, prefix: str) -> None:
    with _clone(app, url) as clone:
        folder = clone.with_name(commit)
        if not (folder.with_suffix(".ready").exists() and folder.is_dir()):
            if not _has(app, clone, commit):
                _fetch(app, url, "+refs/heads/*:refs/remotes/origin/*")
            if not _has(app, clone, commit):  # Its branch is gone, and the server may still have it.
                _fetch(app, url, commit)
            shutil.rmtree(folder, ignore_errors=True)
            with lock_worktrees(app.folders.state / "worktrees"):
                add = ("worktree", "add", "--quiet", "--force", "--force", "--detach")
                git(app.environ, clone, *add, str(folder), commit)
        folder.with_suffix(".ready").touch()
    root = folder / prefix
    if os.path.realpath(root) != str(root) or not root.is_relative_to(folder):
        raise UsageError("bad_run", f"`{prefix}` is not a folder of {url} at {short(commit)}.")


@contextmanager
def _clone(app: AppContext, url: str) -> Iterator[Path]:
    if not app.config.serves(url):
        message = f"The worker on {app.reader.host} does not serve {url}."
        raise UsageError("not_served", message, f'Its config.toml needs a table [workspaces."{url}"].')
    clone = app.clone_of(url)
    clone.parent.parent.mkdir(mode=0o700, exist_ok=True)
    with lock_worktrees(clone.parent):
        if not (clone / "objects/info").is_dir():
            git(app.environ, clone.parent, "init", "--quiet", "--bare", str(clone))
        yield clone


def _fetch(app: AppContext, url: str, wanted: str) -> None:
    try:
        git(app.environ, app.clone_of(url), "fetch", "--quiet", "--prune", "--", url, wanted, **_FETCHING)
    except RetinueError as error:
        cause = error.message.partition("\n")[0].rstrip(".")
        raise RetinueError("git_failed", f"{app.reader.host} cannot fetch {url}: {cause}.") from None


def _has(app: AppContext, clone: Path, commit: str) -> bool:
    return bool(git(app.environ, clone, "rev-list", "-1", "--ignore-missing", commit, "--"))
