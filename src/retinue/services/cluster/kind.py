"""Runs on a cluster. `ClusterKind` adds placement and the worker's ceiling to another kind."""

from collections.abc import Sequence

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.ports.drivers import Driver
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import AGENT, Run, Worktree, short
from retinue.core.runs.spec import RunSpec
from retinue.services.admission.request import RunRequest
from retinue.services.cluster import ceiling, upstream
from retinue.services.cluster.results import CloneCheckout, store_changes
from retinue.services.context.app import AppContext
from retinue.services.context.checkout import Checkout
from retinue.services.context.journal import Journal
from retinue.services.context.worktrees import plan_worktree
from retinue.services.runs.creation import require_same_workspace
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.drift import SpecChangedError
from retinue.services.runs.local.kind import LocalKind


class ClusterKind(LocalKind):
    """A mixin for the kind of a run that any user of a shared ledger may have queued.

    A remote run works in a worker's clone of the repository, and any worker can take it. The others stay on
    the host that queued them. The executing host's settings cap both, if it is part of a cluster.
    """

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        if request.parent:
            admission = self._admit_here(app, request)
            if app.workspace.url:
                ceiling.require_served_model(app, admission.spec.model)
            return admission
        earlier, is_sent = request.continues, request.queue and app.config.cluster
        is_remote = earlier.is_remote if earlier else is_sent
        if not (is_remote and self.is_movable(request)):
            return self._admit_here(app, request)
        if not is_sent:
            hint = "Continue it with --queue, and with [cluster] in your config.toml."
            raise UsageError("needs_queue", "That conversation's files are with a cluster's workers.", hint)
        url = upstream.url_of(app, is_pushed=bool(earlier))
        admission = self._admit_here(app, replace(request, remote=url))
        if request.kind != AGENT:  # Only an agent's own run carries its definition.
            for agent in admission.spec.delegates:
                upstream.require_shared_agent(app, agent)
        return replace(
            admission,
            spec=replace(admission.spec, release=ceiling.release()),
            notes=admission.notes if earlier else (*admission.notes, *upstream.uncommitted_warning(app)),
        )

    def _admit_here(self, app: AppContext, request: RunRequest) -> Admission:
        return super().admit(app, request)  # type: ignore[safe-super]

    def require_continuable(self, app: AppContext, admission: Admission, earlier: Run) -> None:
        if not earlier.url:
            super().require_continuable(app, admission, earlier)
        elif earlier.url != admission.request.remote:  # Every clone counts as the same workspace.
            require_same_workspace(app, earlier)

    def choose_worktree(self, app: AppContext, admission: Admission, run: str) -> Worktree | None:
        request = admission.request
        if request.remote and not request.continues:
            return plan_worktree(app, run, request.remote)
        return super().choose_worktree(app, admission, run)

    def needs_worker(self, app: AppContext, root: Run) -> bool:
        return root.is_remote or super().needs_worker(app, root)

    def require_startable(self, app: AppContext, run: Run) -> None:
        if _is_capped(app, run):
            ceiling.require_acceptable(app, run)
        else:
            super().require_startable(app, run)

    def require_unchanged(self, app: AppContext, run: Run, spec: RunSpec) -> None:
        if not run.is_remote:  # A worker does not have the agent files of the person who asked.
            super().require_unchanged(app, run, spec)

    def rebuild_driver(self, app: AppContext, run: Run, spec: RunSpec, tools: Sequence[Tool]) -> Driver:
        try:
            return super().rebuild_driver(app, run, spec, tools)  # type: ignore[safe-super]
        except SpecChangedError as changed:
            if not run.is_remote:
                raise
            # Under this code the run stays in the queue, since another worker may fit.
            message = (
                f"This worker's {changed.part} differ from those that run {short(run.id)} was queued with:\n"
                f"{changed.difference}"
            )
            hint = "Give workers and users the same release of Retinue."
            raise UsageError("worker_differs", message, hint) from None

    def effective_spec(self, journal: Journal) -> RunSpec:
        if not _is_capped(journal.app, journal.ancestry[-1].run):
            return super().effective_spec(journal)
        return ceiling.capped(journal.app.at(journal.workspace), journal.spec)

    def checkout(self, app: AppContext, run: Run) -> Checkout | None:
        if run.worktree and run.is_remote:
            return CloneCheckout(app, run, run.worktree)
        return super().checkout(app, run)

    async def after_execution(self, journal: Journal, checkout: Checkout) -> None:
        await super().after_execution(journal, checkout)
        if journal.run.is_remote:
            await store_changes(journal, checkout)


def _is_capped(app: AppContext, root: Run) -> bool:
    """Return whether this host's settings cap a queued tree. Sharing a ledger does not make a cluster."""
    return root.is_remote or bool(app.config.cluster)
