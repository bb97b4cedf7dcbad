"""What a run changed in files, as far as its record and the files still show."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from retinue.core.digests import digest
from retinue.core.errors import RetinueError
from retinue.core.permissions.effects import FileChange
from retinue.core.runs.events import Event, PatchStored, StateChanged
from retinue.core.runs.run import Run, State
from retinue.services.context.app import AppContext
from retinue.services.history.undo import file_changes
from retinue.tools.files.diffs import unified_diff
from retinue.tools.limits import FILE_BYTES
from retinue.tools.workspace.opening import read_up_to


class Diff(NamedTuple):
    """The unified diff of one file, or of a whole worktree."""

    path: str
    text: str | None
    """The diff, or None if the file has changed since.

    The ledger keeps only the content that was replaced.
    """


def diffs_of(app: AppContext, run: Run, events: Sequence[Event], limit: int) -> list[Diff]:
    """Return a diff for each of the first `limit` files that a run changed, or one for its whole worktree."""
    if run.worktree:
        with suppress(RetinueError):
            text = worktree_diff(app, run)
            return [Diff(run.worktree.branch, text)] if text else []
    backups: dict[str, str | None] = {}
    latest: dict[str, FileChange] = {}
    for change, backup, _ in file_changes(events):
        backups.setdefault(change.path, backup)
        latest[change.path] = change
    return [Diff(path, _diff(app, run, backups[path], latest[path])) for path in list(latest)[:limit]]


def worktree_patch(app: AppContext, run: Run) -> bytes:
    """Return the changes in a run's worktree as a patch for `git apply`."""
    from retinue.services.context.worktrees import Checkout

    if run.is_remote:
        return stored_patch(app, run)
    app.require_here(run)
    return app.secrets.hide_in_file(Checkout(app, run, run.worktree).patch()) if run.worktree else b""


def worktree_diff(app: AppContext, run: Run) -> str:
    """Return the changes in a run's worktree as text to read, without binary content."""
    patch = worktree_patch(app, run).decode(errors="replace")
    return re.sub(r"(?ms)^GIT binary patch\n.*?(?=^diff --git |\Z)", "The binary file differs.\n", patch)


def stored_patch(app: AppContext, run: Run) -> bytes:
    """Return the patch that a worker stored when it last ended or parked a run of the conversation."""
    events = app.reader.conversation(app.reader.stored_run(run.root).conversation)
    stored = [event.fact.artifact for event in events if isinstance(event.fact, PatchStored)]
    return app.reader.artifact(stored[-1]) if stored else b""


def is_patch_behind(app: AppContext, run: Run) -> bool:
    """Return whether a cluster's worker may have changed files since it last stored the patch."""
    root = app.reader.stored_run(run.root)
    if not (root.is_remote and root.host):
        return False
    is_behind = False
    for event in app.reader.conversation(root.conversation):
        match event.fact:
            case StateChanged(State.RUNNING, detail=str()):  # The detail names the host that claimed it.
                is_behind = True
            case PatchStored():
                is_behind = False
    return is_behind


def _diff(app: AppContext, run: Run, backup: str | None, change: FileChange) -> str | None:
    before = app.reader.artifact(backup).decode(errors="replace") if backup else None
    if (after := _content_after(app, run, change)) is None:
        return None
    return unified_diff(change.path, before, app.secrets.hide(after.decode(errors="replace")))


def _content_after(app: AppContext, run: Run, change: FileChange) -> bytes | None:
    """Return the content that a change left, from the file itself or from a later run's backup of it."""
    if not change.after:
        return b""
    with suppress(OSError, RetinueError):
        app.require_here(run)
        path = os.path.realpath(app.folder_of(run) / change.path)
        if os.path.isfile(path):
            content = read_up_to(path, FILE_BYTES)
            if digest(content) == change.after:
                return content
    with suppress(RetinueError):
        return app.reader.artifact(change.after)
    return None
