"""Executing a claimed run until it ends or parks."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.ports.drivers import Attendant
from retinue.core.runs.events import Noted, StateChanged
from retinue.core.runs.holds import HoldKind
from retinue.core.runs.run import Reason, Run, State, Stop
from retinue.ledger import holds
from retinue.services.context import children
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.context.notification import notify
from retinue.services.context.spending import RunSpending
from retinue.services.context.telemetry import trace_run
from retinue.services.effects import recovery
from retinue.services.effects.changes import CallSnapshots
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.delegation import Delegation, inherited_stop
from retinue.services.runs.execution.fallback import perform
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.registry import executed_kind_of, kind_of

if TYPE_CHECKING:
    from retinue.services.context.checkout import Checkout

_WATCH_SECONDS = 0.1
_REFRESH_SECONDS = 3.0


class _UnconfirmedStop(Stop):
    """The driver was told to stop, and cannot confirm that it has."""


async def execute(
    app: AppContext,
    claimed: ClaimedRun,
    attendant: Attendant,
    interrupt: "asyncio.Future[Stop] | None" = None,
    parent: Journal | None = None,
    retry: Callable[[Run], float | None] | None = None,
    snapshots: CallSnapshots | None = None,
) -> Run:
    """Execute a claimed run until it ends or parks, then release its claim and return it.

    Cancelling the calling task cancels the run. Completing `interrupt` cancels or parks it, as its `Stop`
    says. `retry` returns the seconds after which an interrupted run is due in the queue again, or None.
    A child in its parent's folder is given its parent's `snapshots`.
    """
    with (
        claimed.claim,
        _traced(Journal(app, claimed.claim, attendant, parent), parent) as journal,
        journal.clock.as_part(),
    ):
        try:
            try:
                stop = await _first_stop(journal, claimed, interrupt, snapshots or CallSnapshots(journal))
                if checkout := _own_checkout(journal):
                    await executed_kind_of(app, journal.run).after_execution(journal, checkout)
                if checkout and stop.reason.state.ended and not journal.is_worktree_committed:
                    # `conclude` would commit too, but would block a worker's other runs meanwhile.
                    with suppress(RetinueError):
                        _note(journal, await asyncio.to_thread(checkout.commit))
                        journal.is_worktree_committed = True
            except asyncio.CancelledError:
                conclude(journal, journal.stopping or Stop(Reason.CANCELLED))
                raise
            conclude(journal, stop, retry)
        except StorageError as error:
            # If this cannot be written either, the released claim shows the run as interrupted.
            with suppress(StorageError):
                conclude(journal, Stop(Reason.INTERRUPTED, str(error)), retry)
                if (run := app.ledger.run(claimed.claim.run)).queued or not run.state.active:
                    return run
            parked = replace(journal.run, state=State.WAITING, reason=Reason.INTERRUPTED)
            return replace(parked, detail=str(error), usage=journal.usage)
        run = app.ledger.run(claimed.claim.run)
        if retry and run.reason is Reason.APPROVAL and not run.approval:
            app.ledger.requeue(claimed.claim)  # A child's verdict came as it parked.
            return app.ledger.run(run.id)
        if parent and run.state is State.QUEUED:
            # A verdict came as it parked. Its tree parks anyway, and the process that decided continues it.
            return replace(run, state=State.WAITING, reason=stop.reason)
        return run


@contextmanager
def _traced(journal: Journal, parent: Journal | None) -> Iterator[Journal]:
    journal.trace = trace_run(journal.app, journal.run, parent.trace if parent else None)
    try:
        yield journal
    finally:
        if journal.trace:
            with suppress(StorageError):
                journal.trace.end(journal.app.ledger.stored_run(journal.run.id))


def conclude(journal: Journal, stop: Stop, retry: Callable[[Run], float | None] | None = None) -> None:
    """Record that a run has ended or parked. An ending run first settles its children, calls and worktree."""
    journal.catch_up()
    RunSpending(journal).charge_lost()
    if (
        journal.cancel_requested
        and stop.reason.state is State.WAITING
        and not isinstance(stop, _UnconfirmedStop)
    ):
        stop = Stop(Reason.CANCELLED)
    state = stop.reason.state
    if state.ended:
        _cancel_children(journal)
        recovery.abandon(journal)
        executed_kind_of(journal.app, journal.run).clean_up(journal)
        _commit_worktree(journal)
        if journal.steering:
            journal.record(Noted("The run ended before what you said reached the agent."))
    elif journal.state is not State.RUNNING and not isinstance(stop, _UnconfirmedStop):
        return
    if state is not State.CANCELLED and journal.state is not State.RUNNING:
        journal.record(StateChanged(State.RUNNING))
    detail = journal.app.secrets.hide(stop.detail) if stop.detail else stop.detail
    change = StateChanged(state, stop.reason, detail, stop.hold if state is State.WAITING else None)
    if stop.reason is Reason.INTERRUPTED and _requeue(journal, change, retry):
        return
    journal.record(change, output=stop.output)
    # The user was notified of an approval when it was requested.
    if not journal.run.parent and stop.reason is not Reason.APPROVAL:
        notify(journal.app, journal.run.id)


def _requeue(journal: Journal, change: StateChanged, retry: Callable[[Run], float | None] | None) -> bool:
    """Put an interrupted run back in the queue, and return False if it must wait for a person instead."""
    ledger, hold, detail = journal.app.ledger, change.hold, change.detail
    if hold and journal.run.queued and (hold.until or hold.kind is HoldKind.WORKER_COST):
        delay = max(0.0, hold.until.timestamp() - time.time()) if hold.until else 0.0
    elif retry and (later := retry(journal.run)) is not None:
        delay, detail = later, f"{detail} It is tried again in {later:g} seconds." if later else detail
    else:
        return False
    is_news = holds.is_news(ledger, journal.run, hold)
    journal.record()  # Charge the working time so far.
    ledger.requeue(journal.claim, delay, detail, [change], hold)
    journal.catch_up()
    if is_news:
        notify(journal.app, journal.run.id)
    return True


def _own_checkout(journal: Journal) -> "Checkout | None":
    """Return the run's worktree, unless it is a child that only works in its parent's."""
    run = journal.run
    if run.parent and not children.is_apart(run, journal.app.ledger.stored_run(run.parent)):
        return None
    return executed_kind_of(journal.app, journal.run).checkout(journal.app, journal.run)


def _commit_worktree(journal: Journal) -> None:
    try:
        if not journal.is_worktree_committed and (checkout := _own_checkout(journal)):
            _note(journal, checkout.commit())
    except RetinueError as error:
        journal.record(Noted(f"Its changes are in its worktree, and could not be committed. {error}"))


def _note(journal: Journal, notes: list[str]) -> None:
    if notes:
        journal.record(*map(Noted, notes))


def _cancel_children(journal: Journal) -> None:
    """Cancel the children that were parked, or had not had their turn."""
    for child in children.unended(journal.app, journal.run.id):
        kind_of(journal.app, child).cancel_child(journal, child, has_parent_ended=True)


async def _first_stop(
    journal: Journal, claimed: ClaimedRun, interrupt: "asyncio.Future[Stop] | None", snapshots: CallSnapshots
) -> Stop:
    """Run the driver until it answers or anything stops the run, and return the reason."""

    async def execute_child(child: ClaimedRun, parent: Journal) -> Run:
        return await execute(
            journal.app,
            child,
            replace(parent.attendant, on_text=Attendant().on_text),
            parent=parent,
            snapshots=None
            if children.is_apart(journal.app.ledger.stored_run(child.claim.run), parent.run)
            else snapshots,
        )

    journal.spec = executed_kind_of(journal.app, journal.ancestry[-1].run).effective_spec(journal)
    ctx = LiveRunContext(journal, Delegation(journal, execute_child), snapshots)
    performing = asyncio.create_task(_run_driver(journal, claimed, ctx))
    tasks = [performing, asyncio.create_task(_watch(journal))]
    endings = [*tasks, ctx.aborted]
    if interrupt:
        endings.append(interrupt)
    try:
        done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        journal.stopping = _stop_of(next(ending for ending in endings if ending in done))
    except asyncio.CancelledError:
        journal.stopping = inherited_stop(journal) or Stop(Reason.CANCELLED)
        raise
    finally:
        for task in tasks:
            task.cancel()
        ending, *_ = await asyncio.gather(*tasks, ctx.close(), return_exceptions=True)
        await ctx.close_sandboxes()
        if (
            isinstance(ending, Stop)
            and ending is not journal.stopping
            and ending.reason is Reason.RECONCILIATION
        ):
            journal.stopping = _UnconfirmedStop(ending.reason, ending.detail)
    return journal.stopping


def _stop_of(ending: "asyncio.Future[Stop]") -> Stop:
    """Return the `Stop` that a finished task gave or raised. Any other error becomes one too, if it can."""
    try:
        return ending.result()
    except Stop as stop:
        return stop
    except (StorageError, ConflictError):
        raise
    except RetinueError as error:
        return Stop(Reason.INTERRUPTED, str(error))
    except Exception as error:
        return Stop(Reason.INTERNAL_ERROR, describe_bug(error))


async def _run_driver(journal: Journal, claimed: ClaimedRun, ctx: LiveRunContext) -> Stop:
    """Mark the run as running, recover what an earlier attempt left, and let the driver perform it."""
    if claimed.new:
        for event in journal.app.ledger.events(journal.run.id):
            journal.announce(event)
    host = journal.app.ledger.host
    running = StateChanged(State.RUNNING, detail=f"On {host}." if host else None)
    if journal.state is State.RUNNING:
        journal.record(StateChanged(State.WAITING, Reason.INTERRUPTED, "Its process died."), running)
    else:
        journal.record(running)
    ctx.spending.charge_lost()
    journal.enforce()
    if checkout := _own_checkout(journal):
        await asyncio.to_thread(checkout.prepare)
    await ctx.prepare()
    recovery.settle_or_park(journal)
    await ctx.settle_hosts()
    if checkout and not checkout.is_set_up:
        from retinue.services.runs.execution.commands import set_up_worktree

        await set_up_worktree(ctx, checkout)
    return Stop(Reason.ANSWERED, output=await perform(ctx, claimed.driver))


async def _watch(journal: Journal) -> NoReturn:
    """Raise `Stop` when the run is cancelled or its time is up."""
    ledger = journal.app.ledger
    cursor = 0
    refreshed = 0.0
    while True:
        await asyncio.sleep(0)
        before, cursor = cursor, await ledger.wait_for_change(cursor, _WATCH_SECONDS, journal.run.id)
        # Also refresh now and then without a change, since a shared ledger's notifications can be lost.
        if cursor != before or time.monotonic() > refreshed + _REFRESH_SECONDS:
            refreshed = time.monotonic()
            ledger.claims.require(journal.claim)
            journal.catch_up()
        journal.enforce("seconds")


def describe_bug(error: Exception) -> str:
    """Describe an unexpected exception in one line, with the place where it was raised."""
    from traceback import extract_tb

    place = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({place.filename}:{place.lineno})"
