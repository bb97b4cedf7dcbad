"""Executing a run in this command's process, or waiting for one that another executes."""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import asdict, replace

from retinue.core.errors import ConflictError
from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.ports.drivers import HoldingAttendant
from retinue.core.runs.run import Reason, Run, Stop, short
from retinue.core.team.members import PANE
from retinue.hosts.cli.display.outcome import report
from retinue.hosts.cli.display.progress import Progress, stderr_is_terminal
from retinue.hosts.cli.output import emit, emit_json, tell
from retinue.services.context import telemetry
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.runs.execution.process import detach, execute_as_main
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.watching import follow


def make_progress() -> Progress:
    """Return a live display if stderr is a terminal that can show one, and plain lines otherwise."""
    if stderr_is_terminal() and os.environ.get("TERM") != "dumb":
        from retinue.hosts.cli.display.live import LiveProgress

        return LiveProgress()
    return Progress()


def run_foreground(app: AppContext, work: ClaimedRun | Run, *, as_json: bool) -> int:
    if isinstance(work, Run):
        code = report(app, work, as_json=as_json)
        is_in_other_hands = work.queued or (work.kind == PANE and not work.parent)
        return 0 if is_in_other_hands and work.state.active else code
    progress = make_progress()
    attendant = HoldingAttendant(**asdict(progress.attendant), on_hold=_say_where_to_approve)
    leave = None
    if work.driver.holds:
        from retinue.hosts.cli.running.daemonize import split

        leave = split(app, work)

        def report_and_leave() -> None:
            progress.clear()
            leave(report(app, queries.get_run(app, work.claim.run), as_json=as_json))

        attendant = _leaving_on_hold(attendant, report_and_leave)
    try:
        run = asyncio.run(execute_as_main(app, work, attendant))
    finally:
        progress.clear()
    code = report(app, run, as_json=as_json)
    if leave:
        telemetry.flush(app.environ)
        leave(code)  # nobody need wait for the interpreter to shut down
    return code


def run_or_detach(
    app: AppContext, work: ClaimedRun | Run, *, leaves: bool, wait: float | None, as_json: bool
) -> int:
    """See a submission through as its flags say: here, or elsewhere with or without waiting for it."""
    if isinstance(work, ClaimedRun) and not leaves and wait is None:
        return run_foreground(app, work, as_json=as_json)
    run = detach(app, work)
    return accepted(run, as_json) if leaves else wait_for(app, run.id, seconds=wait, as_json=as_json)


def accepted(run: Run, as_json: bool) -> int:
    emit_json(run) if as_json else emit(run.id)
    return 0


def wait_for(app: AppContext, run: str, *, seconds: float | None, as_json: bool) -> int:
    """Ctrl-C and the time limit end the wait, and leave the run alone."""
    with suppress(KeyboardInterrupt):
        _show_events(app, run, 0, math.inf if seconds is None else seconds)
    return report(app, queries.get_run(app, run), as_json=as_json)


def attend(app: AppContext, run: str, after: int, *, as_json: bool) -> int:
    """Follow a run that another process executes, and put its further questions to the person here."""
    from retinue.services.runs.resumption import decide

    approve = make_progress().attendant.approve
    with suppress(KeyboardInterrupt, Stop, ConflictError):
        while True:
            _show_events(app, run, after, math.inf)
            if not (approve and (pending := queries.get_run(app, run).approval)):
                break
            approval, after = queries.find_approval(app, pending), queries.last_seqs(app, [run])[run]
            if isinstance(
                work := decide(app, approval, asyncio.run(_awaited(approve(approval)))), ClaimedRun
            ):
                return run_foreground(app, work, as_json=as_json)
    return report(app, queries.get_run(app, run), as_json=as_json)


async def _awaited(verdict: Awaitable[Verdict]) -> Verdict:
    return await verdict


def _show_events(app: AppContext, run: str, after: int, seconds: float) -> None:
    progress = make_progress()

    async def show() -> None:
        async for event in follow(app, run, after, seconds):
            progress.on_event(event)

    try:
        asyncio.run(show())
    finally:
        progress.clear()


def _say_where_to_approve(approval: Approval) -> None:
    tell(f"A command in this run waits for `retinue approve {short(approval.id)}`: {approval.effect.summary}")


def _leaving_on_hold(attendant: HoldingAttendant, leave: Callable[[], None]) -> HoldingAttendant:
    has_left = False

    async def approve(approval: Approval) -> Verdict:
        if has_left or not attendant.approve:
            raise Stop(Reason.APPROVAL)
        return await attendant.approve(approval)

    def on_hold(_: Approval) -> None:
        nonlocal has_left
        if not has_left:
            has_left = True
            leave()

    return replace(attendant, approve=approve, on_hold=on_hold)
