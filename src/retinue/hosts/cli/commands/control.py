"""`retinue cancel`, `resume`, `answer`, `steer` and `reconcile`."""

import asyncio
from pathlib import Path

import click

from retinue.core.errors import UsageError
from retinue.core.runs.run import Reason, Run, State, short
from retinue.hosts.cli.display.outcome import NOT_FINISHED
from retinue.hosts.cli.options import read_prompt
from retinue.hosts.cli.output import emit_json, json_option, tell
from retinue.hosts.cli.running.foreground import run_foreground
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.runs import lifecycle

_run_argument = click.argument("reference", metavar="RUN")


@click.command()
@_run_argument
@json_option
def cancel(reference: str, as_json: bool) -> int:
    """Stop a run, its children and the commands that they started."""
    with AppContext(Path()) as app:
        run = asyncio.run(lifecycle.cancel(app, _find(app, reference)))
    if as_json:
        emit_json(run)
    if run.reason is Reason.RECONCILIATION:
        tell(f"Run {short(run.id)} could not be stopped for certain. {run.detail}")
        return NOT_FINISHED
    if not run.state.ended:
        tell(f"The process of run {short(run.id)} does not respond. It will stop as soon as it does.")
        return NOT_FINISHED
    tell(f"Run {short(run.id)} {'cancelled' if run.state is State.CANCELLED else f'had just {run.state}'}.")
    return 0


@click.command()
@_run_argument
@json_option
def resume(reference: str, as_json: bool) -> int:
    """Resume an interrupted run, repeating nothing."""
    with AppContext(Path()) as app:
        return run_foreground(app, lifecycle.resume(app, _find(app, reference)), as_json=as_json)


@click.command()
@_run_argument
@click.argument("text")
@json_option
def answer(reference: str, text: str, as_json: bool) -> int:
    """Answer a run that asked a question or is blocked, and resume it.

    A TEXT of `-` is read from standard input.
    """
    with AppContext(Path()) as app:
        return run_foreground(
            app, lifecycle.answer(app, _find(app, reference), read_prompt(text)), as_json=as_json
        )


@click.command()
@_run_argument
@click.argument("text")
@json_option
def steer(reference: str, text: str, as_json: bool) -> None:
    """Tell an agent something more while it works.

    A TEXT of `-` is read from standard input.
    """
    with AppContext(Path()) as app:
        run = lifecycle.steer(app, _find(app, reference), read_prompt(text))
    if as_json:
        emit_json(run)
    tell(f"Run {short(run.id)} gets this {'at its next step' if run.state.active else 'when it goes on'}.")


@click.command()
@_run_argument
@click.option("--happened", is_flag=True, help="The call took effect.")
@click.option("--did-not-happen", is_flag=True, help="The call had no effect. The model may make it again.")
@click.option("-m", "--message", help="What else the model should know, such as the call's output.")
@json_option
def reconcile(
    reference: str, happened: bool, did_not_happen: bool, message: str | None, as_json: bool
) -> int:
    """Say whether an interrupted call happened, and resume the run."""
    if happened == did_not_happen:
        hint = "`retinue show RUN` names the call."
        raise UsageError("bad_usage", "Give either --happened or --did-not-happen.", hint)
    with AppContext(Path()) as app:
        submitted = lifecycle.reconcile(app, _find(app, reference), happened=happened, message=message)
        return run_foreground(app, submitted, as_json=as_json)


def _find(app: AppContext, reference: str) -> Run:
    """Find a run, after refusing a caller inside one.

    A confined command sees no ledger, and should be told why it is refused, not that the run does not exist.
    """
    require_outside_run(app, f"use `retinue {click.get_current_context().info_name}`")
    return app.find_run(reference)
