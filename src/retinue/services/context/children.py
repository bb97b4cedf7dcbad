"""A run's children, as its parent sees them."""

from retinue.core.ports.tools import Output
from retinue.core.runs.run import Run, State, short
from retinue.services.context.app import AppContext
from retinue.services.context.journal import STEP, Journal


def key_of(parent: Run, call: str) -> str:
    """Return the key of the child that a call asks for. Recovery finds the child by this key."""
    return f"{parent.id}/{call}"


def step_of(child: Run) -> str:
    """Return the name of the step that has started a child."""
    return (child.key or "").partition(f"/{STEP}")[2].rpartition(":")[0]


def child_of(journal: Journal, call: str) -> Run | None:
    """Return the child that a call created, if it got that far."""
    return journal.app.ledger.run_with_key(journal.run.workspace, key_of(journal.run, call))


def unended(app: AppContext, run: str) -> list[Run]:
    return [child for child in app.ledger.children(run) if not child.state.ended]


def is_apart(child: Run, parent: Run) -> bool:
    """Return whether a child has a worktree of its own, and so can work beside its siblings."""
    return bool(child.worktree and not parent.worktree)


def outcome(child: Run | None) -> Output:
    """Return an ended child's outcome as the result of the call that asked for it."""
    if child is None:
        return Output("This call was interrupted before the agent was asked.", "interrupted")
    if child.state is State.COMPLETED:
        return Output(child.output or "")
    ending = f"Run {short(child.id)} of {child.agent} is {child.state} ({child.reason}). {child.detail or ''}"
    return Output(f"{ending.strip()}\n\n{child.output or ''}".strip(), str(child.reason))
