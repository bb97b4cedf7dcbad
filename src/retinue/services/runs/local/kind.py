"""The lifecycle of every run that Retinue executes. A new kind usually subclasses `LocalKind`."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.config.repository import RepositoryConfig
from retinue.core.errors import ConflictError, NotFoundError, RetinueError, UsageError
from retinue.core.permissions.policy import DEFAULT_POLICY, Decision
from retinue.core.ports.drivers import Attendant, Driver
from retinue.core.ports.tools import Tool
from retinue.core.runs.events import CancelRequested, StateChanged
from retinue.core.runs.run import Reason, Run, State, Stop, Worktree, short
from retinue.core.runs.spec import RunSpec
from retinue.ledger.claims import Claim
from retinue.services.context import children
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.effects import recovery
from retinue.services.runs.creation import commit_run, require_same_workspace
from retinue.services.runs.execution.execute import conclude
from retinue.services.runs.interface import Admission, ClaimedRun, ExecutedKind, RunDraft
from retinue.services.runs.local import restored
from retinue.services.runs.local.cancellation import cancel_run
from retinue.services.runs.registry import executed_kind_of, kind_of
from retinue.services.runs.resumption import claim_unended, continue_run, released_on_failure, restore_run

if TYPE_CHECKING:
    from retinue.services.context.checkout import Checkout


class LocalKind(ExecutedKind):
    """Runs that a process executes under a claim. A subclass supplies `admit` and `rebuild_driver`."""

    @abstractmethod
    def rebuild_driver(self, app: AppContext, run: Run, spec: RunSpec, tools: Sequence[Tool]) -> Driver:
        """Build the driver from the stored spec and a Python caller's `tools`. `app` is at its workspace."""

    def submit(self, app: AppContext, admission: Admission, draft: RunDraft) -> ClaimedRun | Run:
        if earlier := admission.request.continues:
            self.require_continuable(app, admission, earlier)
        run = replace(draft.run, worktree=self.choose_worktree(app, admission, draft.run.id))
        claim = commit_run(app, admission, run, draft.prompt)
        if isinstance(claim, Run):
            return claim
        if run.queued:
            with claim:
                return app.ledger.run(run.id)
        assert admission.driver
        return ClaimedRun(claim, admission.driver, new=True)

    def resume(self, app: AppContext, run: Run, tools: Sequence[Tool]) -> ClaimedRun | Run:
        """Continue the run's tree from its root, in this process if the root's files are here."""
        root = _root_of(app, run)
        with released_on_failure(claim_unended(app, root)) as claim:
            restored.require_reconciled(app, root)
            if self.needs_worker(app, root):
                return continue_run(app, claim, tools)
            return ClaimedRun(claim, executed_kind_of(app, root).restore_driver(app, root, tools))

    async def cancel(self, app: AppContext, run: Run) -> Run:
        return await cancel_run(app, run)

    def reconcile(
        self, app: AppContext, run: Run, *, happened: bool, message: str | None, tools: Sequence[Tool]
    ) -> ClaimedRun | Run:
        def record(journal: Journal) -> bool:
            for child in children.unended(app, journal.run.id):
                kind = kind_of(app, child)
                if child.reason is Reason.RECONCILIATION and not isinstance(kind, ExecutedKind):
                    kind.reconcile(app, child, happened=happened, message=message, tools=())
                    return True
            if in_doubt := recovery.settle(journal):
                recovery.record_finding(journal, in_doubt[0], happened=happened, message=message)
            return bool(in_doubt)

        if not run.state.ended and app.ledger.restored_from(run.root):
            with released_on_failure(claim_unended(app, _root_of(app, run))) as claim:
                restored.reconcile_tree(app, claim, happened=happened, message=message)
            if app.ledger.stored_run(claim.run).state.ended:
                with claim:
                    return app.ledger.run(claim.run)
            return continue_run(app, claim, tools)
        name = short(run.id)
        refusal = ConflictError(
            "nothing_to_reconcile", f"Run {name} has no call in doubt.", f"See `retinue show {name}`."
        )
        return _record_and_continue(app, run, record, refusal, tools)

    def answer(self, app: AppContext, run: Run, text: str, tools: Sequence[Tool]) -> ClaimedRun | Run:
        def record(journal: Journal) -> bool:
            if question := recovery.open_question(journal):
                recovery.record_answer(journal, question, text)
            return bool(question)

        name = short(run.id)
        refusal = ConflictError(
            "no_question", f"Run {name} waits for no answer.", f"See `retinue show {name}`."
        )
        return _record_and_continue(app, run, record, refusal, tools)

    def resume_child(self, parent: Journal, child: Run) -> ClaimedRun | Run:
        app = parent.app.at(parent.workspace)
        claim = app.ledger.claims.take(child.id, under=parent.claim)
        if claim is None:
            raise RetinueError("child_owned", f"Another process is executing its child {short(child.id)}.")
        child = app.ledger.run(child.id)
        if child.state.ended:
            claim.release()
            return child
        return restore_run(app, claim)

    def cancel_child(self, parent: Journal, child: Run, *, has_parent_ended: bool) -> None:
        ledger = parent.app.ledger
        if not has_parent_ended:  # The parent's process is executing the child, and will see this.
            ledger.post(child.id, CancelRequested())
        elif claim := ledger.claims.take(child.id, under=parent.claim):
            with claim:
                journal = Journal(parent.app, claim, Attendant(), parent)
                restored.abandon(journal)
                conclude(journal, Stop(Reason.CANCELLED, "Its parent ended."))

    def restore_driver(self, app: AppContext, run: Run, tools: Sequence[Tool]) -> Driver:
        restored.require_reconciled(app, run)
        app.require_here(run)
        app = app.at(app.workspace_of(run))
        root = app.workspace.root
        if not root.is_dir():
            message = f"The workspace of run {short(run.id)}, {root}, is gone."
            raise NotFoundError("workspace_not_found", message, "Put it back, or cancel the run.")
        spec = app.ledger.spec(run.id)
        self.require_unchanged(app, run, spec)
        return self.rebuild_driver(app, run, spec, tools)

    def require_startable(self, app: AppContext, run: Run) -> None:
        """Refuse a run whose stored policy allows what the settings have denied since it was queued."""
        config, stored = app.config, app.ledger.spec(run.id).policy
        now = DEFAULT_POLICY.narrowed(config.policy).narrowed(RepositoryConfig.load(app.workspace).policy)
        denied: list[str] = [
            name
            for name, decision in now.decisions.items()
            if decision is Decision.DENY and stored.decisions[name] is not Decision.DENY
        ]
        denied += [
            rule for rule in (*now.deny, *config.grants(app.workspace).deny) if rule not in stored.deny
        ]
        denied += [
            above[1] for above in config.denials_above(app.workspace) if above not in stored.deny_above
        ]
        if denied:
            message = (
                f"Since run {short(run.id)} was queued, the policy has come to deny: {', '.join(denied)}."
            )
            hint = "Cancel it and ask again, or resume it as it was accepted."
            raise ConflictError("policy_changed", message, hint)

    def checkout(self, app: AppContext, run: Run) -> "Checkout | None":
        if not run.worktree:
            return None
        from retinue.services.context.checkout import Checkout

        return Checkout(app, run, run.worktree)

    def require_continuable(self, app: AppContext, admission: Admission, earlier: Run) -> None:
        """Refuse to continue a conversation whose files are on another host or in another workspace."""
        app.require_here(earlier)
        require_same_workspace(app, earlier)

    def choose_worktree(self, app: AppContext, admission: Admission, run: str) -> Worktree | None:
        """Return a new run's worktree. A child shares its parent's, and a conversation keeps its own."""
        request = admission.request
        related = request.parent.run if request.parent else request.continues
        if related:
            if request.worktree and not related.worktree:
                message = f"Run {short(related.id)} has no worktree, so neither can its continuation."
                raise UsageError("bad_usage", message)
            return related.worktree
        if not request.worktree:
            return None
        from retinue.services.context.worktrees import plan_worktree

        return plan_worktree(app, run)

    def require_unchanged(self, app: AppContext, run: Run, spec: RunSpec) -> None:
        """Refuse to continue a run if a file that its spec was read from has changed since."""

    def needs_worker(self, app: AppContext, root: Run) -> bool:
        """Return whether resuming a tree means putting it back in the queue."""
        return root.queued and app.ledger.is_elsewhere(root)


def _root_of(app: AppContext, run: Run) -> Run:
    """Return the root of the run's tree, or the run itself if it has ended, so that errors name it."""
    return run if run.state.ended else app.ledger.run(run.root)


def _record_and_continue(
    app: AppContext,
    run: Run,
    record: Callable[[Journal], bool],
    refusal: ConflictError,
    tools: Sequence[Tool],
) -> ClaimedRun | Run:
    with released_on_failure(claim_unended(app, _root_of(app, run))) as claim:
        restored.require_reconciled(app, app.ledger.stored_run(claim.run))
        if not _record_in_tree(app, claim, record, _lineage(app, run)):
            raise refusal
    return continue_run(app, claim, tools)


def _lineage(app: AppContext, run: Run) -> list[str]:
    return [run.id, *(_lineage(app, app.ledger.stored_run(run.parent)) if run.parent else ())]


def _record_in_tree(
    app: AppContext, claim: Claim, record: Callable[[Journal], bool], lineage: Sequence[str]
) -> bool:
    """Apply `record` to the first run that accepts it, in the order in which the tree would continue.

    Where several children wait, only the one in `lineage` is meant.
    """
    unended = children.unended(app, claim.run)
    for child in [each for each in unended if each.id in lineage] or unended:
        if isinstance(kind_of(app, child), ExecutedKind):
            with claim_unended(app, child) as child_claim:
                if _record_in_tree(app, child_claim, record, lineage):
                    return True
    journal = Journal(app, claim, Attendant())
    is_recorded = record(journal)
    if is_recorded and journal.state is State.WAITING:
        journal.record(StateChanged(State.QUEUED))
    return is_recorded
