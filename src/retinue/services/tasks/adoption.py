"""Taking over work that is not a task's on this host, so that it is checked and lands as a task's does."""

from collections.abc import Iterator

from msgspec.structs import replace

from retinue.core.errors import ConflictError, UsageError
from retinue.core.runs.run import TASK, Run, short
from retinue.services.context.app import AppContext
from retinue.services.context.checkout import DISCARDED
from retinue.services.history.diffs import is_patch_behind, stored_patch
from retinue.services.runs.creation import require_same_workspace
from retinue.services.tasks import records
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.commits import Commits
from retinue.services.tasks.spec import TaskSettings


def adopted(app: AppContext, commits: Commits, settings: TaskSettings, run: Run) -> TaskSettings:
    """Return the settings of a new task whose worktree starts with a run's work."""
    assert run.worktree
    name, base, commit = short(run.id), run.worktree.base, _work_of(app, commits, run)
    if commits.trees_of(commit) == commits.trees_of(base):
        raise ConflictError(
            "wrong_state", f"Run {name} has no committed change.", f"See `retinue show {name}`."
        )
    target = records.settings_of(app, run).target if run.kind == TASK else None
    if not (target and commits.tip_of(target)):
        target = settings.target
    if target and records.has_landed(commits, run, target, commit):
        # It may have been continued since, and then only what came later is to land.
        landed = (
            work for task, work in _adoptions(app, run) if records.has_landed(commits, task, target, None)
        )
        base = next(landed, commit)
        if commits.trees_of(commit) == commits.trees_of(base) or commits.contains(
            f"refs/heads/{target}", commit
        ):
            raise ConflictError("already_landed", f"The work of {name} is on {target} already.")
        commit = commits.create(*commits.trees_of(commit), run.title, base)
    return replace(settings, base=base, adopted=commit, target=target)


def adopter_of(app: AppContext, run: Run) -> Run | None:
    """Return the latest run of the task that has taken over a run's work as it now is."""
    commits = commits_of(app)
    for first, work in _adoptions(app, run):
        task = records.latest_of(app, first)
        has_it = not task.state.ended or records.report_of(app, task).commit
        if has_it and commits.trees_of(work) == commits.trees_of(_work_of(app, commits, run)):
            return task
    return None


def _adoptions(app: AppContext, run: Run) -> Iterator[tuple[Run, str]]:
    """Yield the tasks that took over a conversation's work, newest first, each with the commit it took."""
    commits = commits_of(app)
    runs = {each.id for each in app.reader.runs_of_conversation(run.conversation)}
    for task in reversed(app.reader.runs_of_kind(TASK, app.workspace.id)):
        settings = records.settings_of(app, task)
        is_of_it = settings.landing and settings.landing.adopts in runs
        if is_of_it and settings.adopted and commits.resolve(settings.adopted):
            yield task, settings.adopted


def _work_of(app: AppContext, commits: Commits, run: Run) -> str:
    """Return a commit in this repository with a run's work."""
    assert run.worktree
    name, base = short(run.id), run.worktree.base
    if not commits.resolve(base):
        raise UsageError(
            "bad_usage", f"Run {name} began at {base[:12]}, which is not here.", "Fetch it first."
        )
    if not run.is_remote:
        require_same_workspace(app, run)
        branch = run.worktree.branch
        return commits.tip_of(branch) or commits.resolve(f"refs/{branch}/{DISCARDED}") or base
    patch = stored_patch(app, run)
    if is_patch_behind(app, run) or b"[hidden: " in patch:
        message = f"The whole work of {name} is only on the host {run.host}, in {run.worktree.branch}."
        raise ConflictError("other_host", message)
    return commits.with_patch(base, patch, run.title) if patch else base
