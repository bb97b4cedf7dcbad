"""What a run changed in files, as far as its record and the files still show."""

import re
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from retinue.core.errors import RetinueError
from retinue.core.runs.events import PatchStored, StateChanged
from retinue.core.runs.run import Run, State, short
from retinue.services.context.app import AppContext
from retinue.services.history.patches import patches_of
from retinue.services.history.steps import steps_of
from retinue.services.snapshots.changes import PathChange
from retinue.system.terminal import visible_line


class Diff(NamedTuple):
    """The unified diff of one file, or of a whole worktree."""

    path: str
    text: str | None
    """The diff, or None if the content is secret, large or was not kept."""


def diffs_of(app: AppContext, run: Run, limit: int) -> list[Diff]:
    """Return a diff for each of the first `limit` files that a run changed, or one for its whole worktree."""
    if run.worktree:
        with suppress(RetinueError):
            text = worktree_diff(app, run)
            return [Diff(run.worktree.branch, text)] if text else []
    net: dict[bytes, PathChange] = {}
    for change in (change for step in steps_of(app, [run]) if not step.is_undo for change in step.changes):
        net[change.path] = replace(net.get(change.path, change), after=change.after)
    changes = [
        each
        for each in net.values()
        if each.omission or (each.before != each.after and not each.name.endswith("/"))
    ]
    patches = patches_of(app, run, [[change] for change in changes[:limit]])
    return [
        Diff(change.name, readable(patch.diff) or None)
        for change, patch in zip(changes, patches, strict=False)
    ]


def step_patches(
    app: AppContext, run: Run, only: int | None = None, *, is_whole: bool = False
) -> list[bytes]:
    """Return a patch for each step of a run and its children, under a comment that names the step."""
    steps = [step for step in steps_of(app, [run]) if not step.is_undo]
    if only is not None:
        steps = [step for step in steps if step.run == run.id and step.seq <= only][-1:]
    groups = [
        list(group) for _, group in groupby(steps, lambda step: (step.run, step.output or step.seq, step.at))
    ]
    patches = patches_of(
        app,
        run,
        [[change for step in group for change in step.changes] for group in groups],
        is_whole=is_whole,
    )
    found = []
    for (step, *_), patch in zip(groups, patches, strict=True):
        where = f"Step {step.seq}" + ("" if step.run == run.id else f" of run {short(step.run)}")
        comments = [f"{where}: {step.summary}", *patch.notes]
        found.append("".join(f"# {visible_line(comment)}\n" for comment in comments).encode() + patch.diff)
    return found


def readable(patch: bytes) -> str:
    """Return a patch as text to read, without binary content."""
    text = patch.decode(errors="replace")
    return re.sub(r"(?ms)^GIT binary patch\n.*?(?=^diff --git |\Z)", "The binary file differs.\n", text)


def worktree_patch(app: AppContext, run: Run) -> bytes:
    """Return the changes in a run's worktree as a patch for `git apply`."""
    from retinue.services.context.checkout import Checkout

    if run.is_remote:
        return stored_patch(app, run)
    app.require_here(run)
    return app.secrets.hide_in_file(Checkout(app, run, run.worktree).patch()) if run.worktree else b""


def worktree_diff(app: AppContext, run: Run) -> str:
    """Return the changes in a run's worktree as text to read, without binary content."""
    return readable(worktree_patch(app, run))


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
