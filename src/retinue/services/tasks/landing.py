"""Moving a target branch forward, one task at a time, without touching the user's uncommitted work."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from msgspec.structs import replace

from retinue.core.digests import digest
from retinue.core.errors import ConflictError
from retinue.core.wording import abridged
from retinue.sandbox.files.git import GitFolders
from retinue.services.context.git import Git
from retinue.services.context.sandboxes import scope_of
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.snapshots.tree import TrackedTree
from retinue.services.tasks.commits import Commits
from retinue.system.git import run_git
from retinue.system.locks import Lock

_LISTED_NAMES = 10
_REBASES = ("rebase-merge", "rebase-apply")


@asynccontextmanager
async def merge_queue(ctx: LiveRunContext, commits: Commits, target: str) -> AsyncIterator[Lock]:
    """Wait for the turn to land on a branch. Every process of the user's waits in the same queue."""
    folder = ctx.journal.app.folders.state / "landing"
    folder.mkdir(mode=0o700, exist_ok=True)
    name = digest(os.fsencode(GitFolders.at(commits.git.folder).common / target))[:16]
    with ctx.uncharged():
        lock = await Lock.when_free(folder / f"{name}.lock")
    try:
        yield lock
    finally:
        lock.release()


@asynccontextmanager
async def users_checkout(ctx: LiveRunContext) -> AsyncIterator[None]:
    """Take the turn in the user's checkout, or a run at work there would take what lands for its own."""
    app = ctx.journal.app
    tree = TrackedTree(app, scope_of(app, replace(ctx.journal.run, worktree=None)))
    with closing(tree.baseline):
        try:
            if not tree.lock():
                with ctx.uncharged():
                    await tree.baseline.wait_for_turn()
                tree.lock()
            yield
        finally:
            tree.baseline.unlock()


def fast_forward(
    commits: Commits, environ: Mapping[str, str], target: str, tip: str, commit: str, lock: Lock
) -> bool:
    """Move a branch from `tip` to a commit on it. Return False if someone else has moved it first."""
    ref = f"refs/heads/{target}"
    if (now := commits.tip_of(target)) != tip:
        return bool(now and commits.contains(now, commit))  # A process that died may have moved it.
    if ref in branches_being_rebased(commits.git.folder):
        raise ConflictError("busy", f"A rebase of {target} is under way.")
    folder, arguments = commits.git.folder, ["update-ref", "-m", "Land a task", ref, commit, tip]
    if place := commits.git.line("for-each-ref", "--format=%(worktreepath)", ref):
        folder = Path(place)
        _require_apart(Git(folder, environ), tip, commit)
        settings = ["-c", f"branch.{target}.mergeOptions=", "-c", "maintenance.auto=false"]
        flags = ["--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures"]
        arguments = [*settings, "merge", *flags, commit]
    run_git(environ, folder, arguments, {}, holding=lock.descriptor)
    return commits.contains(ref, commit)


def branches_being_rebased(top: Path) -> Iterator[str]:
    common = GitFolders.at(top).common
    for folder in (common, *common.glob("worktrees/*")):
        for name in _REBASES:
            with suppress(OSError):
                yield os.fsdecode((folder / name / "head-name").read_bytes()).strip()


def is_rebasing(top: Path) -> bool:
    return any((GitFolders.at(top).own / name).is_dir() for name in _REBASES)


def _require_apart(git: Git, tip: str, commit: str) -> None:
    """Git would refuse most of these itself, but would bring back a file that the user has deleted."""
    incoming = git.fields("diff-tree", "-r", "--name-only", tip, commit)
    uncommitted = git.fields("diff", "--name-only", "--no-renames", "--ignore-submodules", tip, "--")
    if overlap := sorted({*incoming} & {*uncommitted}):
        names = ", ".join(abridged(overlap, _LISTED_NAMES))
        raise ConflictError("busy", f"You have uncommitted changes to {names}. Commit or stash them.")
