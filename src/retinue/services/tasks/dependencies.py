"""The tasks that a task comes after: waiting for them, and starting from their work."""

from collections.abc import Iterable

from retinue.core.runs.run import Reason, Stop, short
from retinue.services.context.app import AppContext
from retinue.services.runs.watching import follow
from retinue.services.tasks import records
from retinue.services.tasks.commits import Commits


async def verified_commit(app: AppContext, identifier: str) -> str | None:
    """Wait for a task, and return its commit if it is verified. If it parks, so does the caller."""
    while (task := records.latest_of(app, app.ledger.run(identifier))).state.active:
        async for _ in follow(app, task.id, reads=False):
            pass
    if not task.state.ended:
        raise Stop(Reason.INTERRUPTED, f"It comes after {short(task.id)}, which waits: {task.detail}")
    report = records.report_of(app, task)
    return report.commit if report.result == "verified" else None


def joined(commits: Commits, base: str, commit: str) -> str | None:
    """Return a commit with the work of both, or None if they conflict."""
    if commits.contains(base, commit):
        return base
    if commits.contains(commit, base):
        return commit
    merged = commits.merge(base, commit)
    return None if merged.conflicts else commits.create(merged.tree, "Join earlier tasks", base, commit)


def first_unlanded(app: AppContext, commits: Commits, tasks: Iterable[str], target: str) -> str | None:
    """Return the short id of the first of some tasks that a branch has none of the work of."""
    for identifier in filter(app.ledger.has_run, tasks):
        first = app.ledger.run(records.latest_of(app, app.ledger.run(identifier)).conversation)
        if not records.has_landed(commits, first, target, None):
            return short(identifier)
    return None
