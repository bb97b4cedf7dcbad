"""Executing a run in this command's process, or waiting for one that another executes."""

import asyncio
import math
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from msgspec.structs import asdict, replace

from retinue.core.errors import ConflictError
from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.ports.drivers import HoldingAttendant
from retinue.core.runs.run import CONTEST, PANE, PLAN, Reason, Run, Stop, short
from retinue.hosts.cli.display.outcome import report
from retinue.hosts.cli.display.progress import Progress, stderr_is_terminal
from retinue.hosts.cli.output import emit_result, tell
from retinue.hosts.cli.running.daemonize import Command, start_executor, wait_for_executor
from retinue.services.context import telemetry
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.runs.execution.process import detach, execute_as_main
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import decide
from retinue.services.runs.watching import follow


def progress_of(app: AppContext, run: str) -> Progress:
    """Return the display for a run that this process executes."""
    if (stored := queries.get_run(app, run)).kind not in (PLAN, CONTEST):
        return make_progress()
    from retinue.hosts.cli.display.board import BoardProgress

    return BoardProgress(app, stored, is_live=_can_redraw())


def _can_redraw() -> bool:
    return stderr_is_terminal() and os.environ.get("TERM") != "dumb"


def make_progress() -> Progress:
    """Return a live display if stderr is a terminal that can show one, and plain lines otherwise."""
    if _can_redraw():
        from retinue.hosts.cli.display.live import LiveProgress

        return LiveProgress()
    return Progress()


def run_foreground(app: AppContext, submitted: ClaimedRun | Run, *, as_json: bool) -> int:
    """Execute a claimed run here, or else report the run as it is. Return the exit code."""
    if isinstance(submitted, Run):
        code = report(app, submitted, as_json=as_json)
        runs_elsewhere = submitted.queued or (submitted.kind == PANE and not submitted.parent)
        return 0 if runs_elsewhere and submitted.state.active else code
    command = Command.current
    if submitted.driver.may_block_on_approval and not command:
        _hand_over(app, submitted, as_json=as_json)
    progress = progress_of(app, submitted.claim.run)
    attendant = HoldingAttendant(**asdict(progress.attendant), on_hold=_say_where_to_approve)
    if command and submitted.driver.may_block_on_approval:

        def report_and_exit() -> None:
            progress.clear()
            command.exit(report(app, queries.get_run(app, submitted.claim.run), as_json=as_json))

        attendant = _exiting_on_hold(attendant, report_and_exit)
    try:
        run = asyncio.run(execute_as_main(app, submitted, attendant))
    finally:
        progress.clear()
    code = report(app, run, as_json=as_json)
    if command:
        telemetry.flush(app.environ)
        command.exit(code)  # The caller need not wait for the interpreter to shut down.
    return code


def _hand_over(app: AppContext, claimed: ClaimedRun, *, as_json: bool) -> NoReturn:
    """Leave a run to a new executor, which inherits its claim, and exit when that says so."""
    claim = claimed.claim
    app.close()
    sys.stdout.flush()
    os.set_inheritable(claim.lock.descriptor, True)
    arguments = [f"--run={claim.run}", f"--epoch={claim.epoch}", f"--lock={claim.lock.descriptor}"]
    flags = [flag for flag, is_set in (("--new", claimed.new), ("--json", as_json)) if is_set]
    # -P keeps the repository's own modules off the import path.
    executor, channel = start_executor(["-P", "-m", f"{__package__}.executor", *arguments, *flags])
    claim.lock.release()
    wait_for_executor(executor, channel)


def run_or_detach(
    app: AppContext, submitted: ClaimedRun | Run, *, detaches: bool, wait: float | None, as_json: bool
) -> int:
    """Execute a submitted run here, or detach it and perhaps wait for it, as the flags say."""
    if isinstance(submitted, ClaimedRun) and not detaches and wait is None:
        return run_foreground(app, submitted, as_json=as_json)
    run = detach(app, submitted)
    return report_accepted(run, as_json) if detaches else wait_for(app, run.id, seconds=wait, as_json=as_json)


def report_accepted(run: Run, as_json: bool) -> int:
    emit_result(run, run.id, as_json=as_json)
    return 0


def wait_for(app: AppContext, run: str, *, seconds: float | None, as_json: bool) -> int:
    """Show a run's progress and report it. Ctrl-C and the time limit end the wait, not the run."""
    with suppress(KeyboardInterrupt):
        _show_events(app, run, 0, math.inf if seconds is None else seconds)
    return report(app, queries.get_run(app, run), as_json=as_json)


def follow_and_approve(app: AppContext, run: str, after: int, *, as_json: bool) -> int:
    """Follow a run that another process executes, and ask here for its further approvals."""

    approve = make_progress().attendant.approve
    with suppress(KeyboardInterrupt, Stop, ConflictError):
        while True:
            _show_events(app, run, after, math.inf)
            pending = queries.get_run(app, run).approval if approve else None
            if not (approve and pending):
                break
            approval = queries.find_approval(app, pending)
            after = queries.last_seqs(app, [run])[run]
            submitted = decide(app, approval, asyncio.run(_awaited(approve(approval))))
            if isinstance(submitted, ClaimedRun):
                return run_foreground(app, submitted, as_json=as_json)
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


def _exiting_on_hold(attendant: HoldingAttendant, exit_command: Callable[[], None]) -> HoldingAttendant:
    """Wrap the attendant so that the command exits when a program first waits for an approval."""
    has_exited = False

    async def approve(approval: Approval) -> Verdict:
        if has_exited or not attendant.approve:
            raise Stop(Reason.APPROVAL)
        return await attendant.approve(approval)

    def on_hold(_: Approval) -> None:
        nonlocal has_exited
        if not has_exited:
            has_exited = True
            exit_command()

    return replace(attendant, approve=approve if attendant.approve else None, on_hold=on_hold)
