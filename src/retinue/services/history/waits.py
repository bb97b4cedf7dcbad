"""What an unended run waits for, and whether it goes on without a person."""

from msgspec import Struct

from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import Reason, Run, State, short
from retinue.services.context.app import AppContext

_REPLIES: dict[Reason | None, str] = {
    Reason.APPROVAL: "retinue approve {}",  # Given a run's id, it shows the whole call first.
    Reason.INPUT: "retinue answer {} TEXT",
    Reason.BLOCKED: "retinue answer {} TEXT",
    Reason.RECONCILIATION: "retinue reconcile {} --happened|--did-not-happen",
    Reason.INTERRUPTED: "retinue resume {}",
}


class RunProgress(Struct, frozen=True, gc=False):
    status: str
    """`held`, the reason why it waits, or else its state."""
    detail: str | None = None
    hold: Hold | None = None
    needs_person: bool = False
    command: str | None = None


def in_queue(hold: Hold | None, detail: str | None) -> RunProgress:
    """Describe a run that a worker will take."""
    if not hold:
        return RunProgress("queued", detail)
    needs_worker = hold.needs_person or hold.kind is HoldKind.WORKER_COST
    return RunProgress("held", detail, hold, hold.needs_person, "retinue worker" if needs_worker else None)


def progress_of(app: AppContext, run: Run, root: Run) -> RunProgress:
    """Describe a run in the tree of `root`. Both are in their true states."""
    source = _source_of_wait(app, run)
    if (hold := source.hold) and not run.approval:
        if root.queued and root.state is State.QUEUED:  # Only the root's hold is kept up to date.
            return in_queue(root.hold if root.hold and root.hold.scope == hold.scope else hold, source.detail)
        if hold.needs_person or not (root.state.active or app.reader.is_owned(root.id)):
            command = (
                "retinue worker" if root.queued and root.state.active else f"retinue resume {short(root.id)}"
            )
            return RunProgress("held", source.detail, hold, True, command)
        return RunProgress("held", source.detail, hold)
    if run.state is not State.WAITING:
        return RunProgress(run.state.value, run.detail)
    command = _REPLIES.get(run.reason, "retinue show {}").format(short(run.id))
    return RunProgress((run.reason or run.state).value, source.detail, None, True, command)


def _source_of_wait(app: AppContext, run: Run) -> Run:
    """Return the descendant for whose sake a run waits or sleeps, which says why most plainly, or the run."""
    unended = [child for child in app.reader.children(run.id) if not child.state.ended]
    if run.state is State.RUNNING:
        sources = [_source_of_wait(app, child) for child in unended]
        return sources[0] if sources and all(each.hold for each in sources) else run
    if run.hold or run.reason not in (None, Reason.INTERRUPTED):
        for child in unended:
            if (child.hold and run.hold) or (child.reason, child.approval) == (run.reason, run.approval):
                return _source_of_wait(app, child)
    return run
