"""Taking over work that is not a task's on this host, so that it is checked and lands as a task's does."""

from msgspec.structs import replace

from retinue.core.errors import ConflictError, UsageError
from retinue.core.runs.run import Run, short
from retinue.services.context.app import AppContext
from retinue.services.history.diffs import is_patch_behind, stored_patch
from retinue.services.runs.creation import require_same_workspace
from retinue.services.tasks import records
from retinue.services.tasks.commits import Commits
from retinue.services.tasks.spec import TaskSettings


def adopted(app: AppContext, commits: Commits, settings: TaskSettings, run: Run) -> TaskSettings:
    """Return the settings of a new task whose worktree starts with a run's work."""
    assert run.worktree
    name, base = short(run.id), run.worktree.base
    if not commits.resolve(base):
        raise UsageError(
            "bad_usage", f"Run {name} began at {base[:12]}, which is not here.", "Fetch it first."
        )
    if run.is_remote:
        patch = stored_patch(app, run)
        if is_patch_behind(app, run) or b"[hidden: " in patch:
            message = f"The whole work of {name} is only on the host {run.host}, in {run.worktree.branch}."
            raise ConflictError("other_host", message)
        commit = commits.with_patch(base, patch, run.title) if patch else base
    else:
        require_same_workspace(app, run)
        commit = commits.tip_of(run.worktree.branch) or base
    if commits.trees_of(commit) == commits.trees_of(base):
        raise ConflictError(
            "wrong_state", f"Run {name} has no committed change.", f"See `retinue show {name}`."
        )
    if settings.target and records.has_landed(commits, run, settings.target, commit):
        raise ConflictError("already_landed", f"The work of {name} is on {settings.target} already.")
    return replace(settings, base=base, adopted=commit)
