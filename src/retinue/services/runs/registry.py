"""The kinds of run, and which one a request or a stored run belongs to.

A kind is imported by name when it is first needed, so the lifecycle depends on none of them.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from retinue.core.errors import UsageError
from retinue.core.runs.run import AGENT, CONTEST, PANE, PLAN, TASK, Run, short
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.runs.interface import ExecutedKind, RunKind, Watcher

if TYPE_CHECKING:
    from retinue.services.admission.request import RunRequest

KINDS = {
    AGENT: "retinue.services.runs.local.agent:AgentKind",
    "call": "retinue.services.runs.local.call:CallKind",
    "setup": "retinue.services.setup.kind:SetupKind",
    "sync": "retinue.services.sync.kind:SyncKind",
    TASK: "retinue.services.tasks.kind:TaskKind",
    PLAN: "retinue.services.tasks.groups.plan:PlanKind",
    CONTEST: "retinue.services.tasks.groups.contest:ContestKind",
    PANE: "retinue.services.team.kind:PaneKind",
}
"""Each kind's class, by the name that is stored in `Run.kind`."""

WATCHERS = {PANE: "retinue.services.team.delivery.waiting:RequestWatcher"}
"""The kinds with work to do while a caller waits. They are listed apart, since a kind is slow to import."""

_CLUSTER = "retinue.services.cluster.kind:ClusterKind"
"""A cluster is where a run is executed and not what it does, so this kind is mixed into any executed one."""


def kind_of(app: AppContext, run: Run) -> RunKind:
    """Return the kind of a stored run.

    It reads no settings, so that a run can be followed and cancelled while they have an error.
    """
    may_be_on_cluster = run.is_remote or (run.queued and app.reader.address)
    return _on_cluster(run.kind) if may_be_on_cluster else _load(run.kind)


def executed_kind_of(app: AppContext, run: Run) -> ExecutedKind:
    """Return the kind of a run that is known to have an executor, as a claimed or queued one has."""
    kind = kind_of(app, run)
    assert isinstance(kind, ExecutedKind), f"a {run.kind} run has no executor"
    return kind


def kind_for(app: AppContext, request: "RunRequest", *, with_team: bool = True) -> RunKind:
    """Return the kind that admits a request."""
    earlier = request.continues
    if earlier and earlier.kind in (TASK, PLAN, CONTEST) and request.kind == AGENT:
        hint = f"Use `retinue task {request.agent} PROMPT --continue {short(earlier.id)}`."
        raise UsageError("bad_usage", f"Run {short(earlier.id)} is a {earlier.kind}.", hint)
    if with_team and request.kind == AGENT:
        continues_in_pane = earlier and earlier.kind == PANE
        if continues_in_pane or team.named(app.reader, request.agent):
            return _load(PANE)
    is_remote = app.workspace.url or (earlier and earlier.is_remote)
    if is_remote or (request.queue and app.config.cluster):
        return _on_cluster(request.kind)
    return _load(request.kind)


def watcher_for(app: AppContext, run: Run) -> AbstractContextManager[Watcher]:
    """Return the watcher for one caller's wait on a run."""
    if run.kind not in WATCHERS:
        return nullcontext(Watcher())
    watcher: AbstractContextManager[Watcher] = resolve_name(WATCHERS[run.kind])(app, run)
    return watcher


@cache
def _load(name: str) -> RunKind:
    kind: RunKind = resolve_name(KINDS[name])()
    return kind


@cache
def _on_cluster(name: str) -> RunKind:
    bases = (resolve_name(_CLUSTER), resolve_name(KINDS[name]))
    kind: RunKind = type(f"Cluster{bases[1].__name__}", bases, {})()
    return kind
