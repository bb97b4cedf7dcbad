"""What the sync and async clients share: their workspace, and every method that executes no run."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, overload

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.limits import LISTED_RUNS, REPORTED_HOURS
from retinue.core.permissions.approvals import Approval
from retinue.core.runs.budget import Budget
from retinue.core.runs.events import Event
from retinue.core.runs.run import Run, State
from retinue.hosts.python.arguments import as_list, find
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.history.costs import DEFAULT_GROUPS, CostReport, cost_report
from retinue.services.history.periods import start_of
from retinue.services.history.report import PeriodReport, report
from retinue.services.history.task_reports import TASK_KINDS
from retinue.services.history.undo import Undone, redo, rewind, undo
from retinue.services.runs.lifecycle import admit, steer, submit

if TYPE_CHECKING:
    from retinue.hosts.python.typed import TypedRun
    from retinue.services.history.discarding import Discarded

T = TypeVar("T")


class RequestOptions(TypedDict, total=False):
    """What `ask` and `enqueue` accept: the flags of `retinue ask`."""

    model: str | None
    fallback: str | None
    allow: Sequence[str]
    apis: Sequence[str]
    budget: Budget | None
    continues: Run | str | None
    key: str | None
    unattended: bool
    worktree: bool


class Records:
    """Reads and queues runs. A run is named by its `Run`, any unique prefix of its id, or `"last"`."""

    def __init__(
        self, workspace: str | os.PathLike[str] = ".", *, environ: Mapping[str, str] | None = None
    ) -> None:
        """`workspace` is any folder in the workspace. `environ` replaces the process's environment."""
        self._start = Path(workspace).absolute()
        self._environ = os.environ if environ is None else environ

    @overload
    def run(self, run: Run | str, *, output: None = None) -> Run: ...

    @overload
    def run(self, run: Run | str, *, output: type[T]) -> "TypedRun[T]": ...

    @overload
    def run(self, run: Run | str, *, output: object) -> "TypedRun[Any]": ...

    def run(self, run: Run | str, *, output: object = None) -> Run:
        """Return the run as it is now. With the `output` that it was asked for, it has a `value`.

        A task is a `TaskRun`, and a plan is a `PlanRun`.
        """
        with self._app() as app:
            found = find(app, run)
            return with_report(app, found) if output is None else with_value(found, output)

    def runs(
        self,
        limit: int = LISTED_RUNS,
        *,
        needs_me: bool = False,
        state: str | Sequence[str] = (),
        agent: str | Sequence[str] = (),
        since: str | datetime | timedelta | None = None,
        grep: str | None = None,
    ) -> Sequence[Run]:
        """Return the workspace's runs, newest first. The filters are the flags of `retinue runs`."""
        try:
            states = [State(each) for each in as_list(state)]
        except ValueError as error:
            raise UsageError("bad_usage", f"{error}.", f"Choose among {', '.join(State)}.") from None
        start = None if since is None else start_of(since)
        with self._app() as app:
            return queries.find_runs(
                app, limit, needs_me=needs_me, states=states, agents=as_list(agent), since=start, grep=grep
            )[0]

    def report(
        self, since: str | datetime | timedelta = f"{REPORTED_HOURS}h", *, everywhere: bool = False
    ) -> PeriodReport:
        """Return what `retinue report` shows, with nothing cut. `everywhere` is its `--all`."""
        with self._app() as app:
            return report(app, start_of(since), everywhere=everywhere)

    def cost(
        self,
        by: str | Sequence[str] = DEFAULT_GROUPS,
        *,
        since: str | datetime | timedelta | None = None,
        everywhere: bool = False,
    ) -> CostReport:
        """Return what was spent by any of `agent`, `model`, `day` and `workspace`, as `retinue cost` does."""
        start = None if since is None else start_of(since)
        with self._app() as app:
            return cost_report(app, as_list(by), start, everywhere=everywhere)

    def events(self, run: Run | str, *, after: int = 0) -> Sequence[Event]:
        """Return the run's events so far."""
        with self._app() as app:
            return list(queries.events(app, find(app, run).id, after))

    def approvals(self) -> Sequence[Approval]:
        """Return the workspace's calls that wait for a verdict, newest first."""
        with self._app() as app:
            return queries.approvals(app)

    @overload
    def enqueue(
        self, agent: str, prompt: str, *, output: None = None, **options: Unpack[RequestOptions]
    ) -> Run: ...

    @overload
    def enqueue(
        self, agent: str, prompt: str, *, output: type[T], **options: Unpack[RequestOptions]
    ) -> "TypedRun[T]": ...

    @overload
    def enqueue(
        self, agent: str, prompt: str, *, output: object, **options: Unpack[RequestOptions]
    ) -> "TypedRun[Any]": ...

    def enqueue(
        self, agent: str, prompt: str, *, output: object = None, **options: Unpack[RequestOptions]
    ) -> Run:
        """Commit a run for a `retinue worker`, as `retinue ask --queue` does."""
        require_known(options, RequestOptions)
        with self._app() as app:
            request = replace(request_of(app, agent, output, options), queue=True)
            run = submit(app, admit(app, request), prompt, key=options.get("key"))
            assert isinstance(run, Run), "it is queued"
            return with_value(run, output)

    def children(self, run: Run | str) -> Sequence[Run]:
        """Return the runs that the run delegated, oldest first."""
        with self._app() as app:
            return queries.children(app, find(app, run).id)

    def steer(self, run: Run | str, text: str) -> Run:
        """Tell the run's agent something more while it works."""
        with self._app() as app:
            return steer(app, find(app, run), text)

    def undo(self, run: Run | str, *, keep_changed: bool = False) -> Undone:
        """Restore the files that an ended run and its children changed, keeping later edits."""
        with self._app() as app:
            return undo(app, find(app, run), keep_changed=keep_changed)

    def rewind(self, run: Run | str, step: int) -> Undone:
        """Put the files as they were at the run's event with this `seq`."""
        with self._app() as app:
            return rewind(app, find(app, run), step)

    def redo(self, run: Run | str) -> Undone:
        """Take back the run's last undo or rewind."""
        with self._app() as app:
            return redo(app, find(app, run))

    def discard(self, run: Run | str, *, delete_ignored: bool = False) -> Sequence["Discarded"]:
        """Remove the run's worktree and branch, or those of all its tasks. The work stays under git refs."""
        from retinue.services.history.discarding import discard

        with self._app() as app:
            return discard(app, find(app, run), delete_ignored=delete_ignored)

    def _app(self) -> AppContext:
        return AppContext(self._start, self._environ)


def request_of(app: AppContext, agent: str, output: object, options: RequestOptions) -> RunRequest:
    continues = options.get("continues")
    return RunRequest(
        agent=agent,
        model=options.get("model"),
        fallback=options.get("fallback"),
        allow=as_list(options.get("allow", ())),
        apis=as_list(options.get("apis", ())),
        budget=options.get("budget") or Budget(),
        continues=None if continues is None else find(app, continues),
        unattended=options.get("unattended", False),
        worktree=options.get("worktree", False),
        schema=schema_for(output),
    )


def require_known(options: Mapping[str, object], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")


def schema_for(output: object) -> Mapping[str, Any] | None:
    if output is None:
        return None
    from retinue.hosts.python.typed import schema_of

    return schema_of(output)


def with_value(run: Run, output: object) -> Run:
    if output is None:
        return run
    from retinue.hosts.python.typed import typed_run

    return typed_run(run, output)


def with_report(app: AppContext, run: Run) -> Run:
    if run.kind not in TASK_KINDS:
        return run
    from retinue.hosts.python.tasks import with_typed_report

    return with_typed_report(app, run)
