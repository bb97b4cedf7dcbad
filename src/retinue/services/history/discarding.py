"""Freeing a run's worktrees and branches, while their work stays under git refs."""

from contextlib import ExitStack

from msgspec import Struct

from retinue.core.errors import ConflictError, UsageError
from retinue.core.runs.events import Noted
from retinue.core.runs.run import Run, short
from retinue.ledger import pruning
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.checkout import Checkout


class Discarded(Struct, frozen=True):
    run: str
    branch: str
    ref: str
    """The ref that now has the branch's work."""


def worktree_owners(app: AppContext, run: Run) -> list[Run]:
    """Return the latest run in each worktree of a conversation and its descendants, on this user's side."""
    runs = map(app.reader.stored_run, pruning.run_ids(app.reader, run.conversation))
    owners: dict[str, Run] = {}
    for each in sorted(runs, key=lambda each: each.created):
        if each.worktree and not each.is_remote:
            first = owners.setdefault(each.worktree.path, each)
            if first.conversation == each.conversation:
                owners[each.worktree.path] = each
    return list(owners.values())


def discard(app: AppContext, run: Run, *, delete_ignored: bool = False) -> list[Discarded]:
    """Remove the worktrees of a run and its descendants. If one cannot go, none does."""
    require_outside_run(app, "discard a run")
    if run.worktree:  # A worktree is named after the first run in it.
        run = app.reader.run(run.worktree.path.rpartition("/")[2])
    if not (owners := worktree_owners(app, run)):
        raise UsageError(
            "bad_usage", f"Run {short(run.id)} has no worktree here.", "`retinue undo` reverts files."
        )
    with ExitStack() as claims:
        checkouts = []
        for each in (
            app.reader.run(identifier) for identifier in pruning.run_ids(app.reader, run.conversation)
        ):
            if not each.state.ended:
                name = short(each.id)
                raise ConflictError(
                    "run_not_ended", f"Run {name} has not ended.", f"Run `retinue cancel {name}` first."
                )
        for owner in owners:
            assert owner.worktree
            app.require_here(owner)
            if not (claim := app.ledger.claims.take(owner.id)):
                raise ConflictError("run_owned", f"Another process is at work on run {short(owner.id)}.")
            claims.enter_context(claim)
            checkouts.append((claim, checkout := Checkout(app, owner, owner.worktree)))
            checkout.require_discardable(delete_ignored=delete_ignored)
        discarded = []
        for claim, checkout in checkouts:
            if ref := checkout.set_aside():
                app.ledger.record(claim, Noted(f"It was discarded. Its work is in {ref}."))
                discarded.append(Discarded(claim.run, checkout.branch, ref))
    return discarded
