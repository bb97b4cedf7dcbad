"""`retinue undo` and `retinue rewind`."""

from pathlib import Path

import click

from retinue.core.errors import UsageError
from retinue.core.runs.run import Run, short
from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.history import undo as undoing
from retinue.system.terminal import visible_line


@click.command()
@click.argument("reference", metavar="RUN")
@click.option("--keep-changed", is_flag=True, help="Do not merge: leave what has changed since, and exit 0.")
@click.option("--redo", is_flag=True, help="Take back the run's last undo or rewind instead.")
@json_option
def undo(reference: str, keep_changed: bool, redo: bool, as_json: bool) -> int:
    """Restore the files that a run and its children changed, by any tool or command.

    Your later edits are kept. It exits 1 if anything is not restored.
    """
    if keep_changed and redo:
        raise UsageError("bad_usage", "Give either --keep-changed or --redo.")
    with AppContext(Path()) as app:
        run = _find(app, reference)
        undone = undoing.redo(app, run) if redo else undoing.undo(app, run, keep_changed=keep_changed)
    _report(run, undone, as_json)
    return int(bool(undone.kept) and not keep_changed)


@click.command()
@click.argument("reference", metavar="RUN")
@click.option(
    "--to", "step", type=int, required=True, metavar="STEP", help="A line's number in `retinue show`."
)
@json_option
def rewind(reference: str, step: int, as_json: bool) -> int:
    """Put the files as they were at one step of a run.

    Your later edits are kept, and `ask --continue` tells the agent.
    """
    with AppContext(Path()) as app:
        run = _find(app, reference)
        undone = undoing.rewind(app, run, step)
    _report(run, undone, as_json)
    return int(bool(undone.kept))


def _find(app: AppContext, reference: str) -> Run:
    require_outside_run(app, "undo a run")  # A confined command would be told that there is no such run.
    return app.find_run(reference)


def _report(run: Run, undone: undoing.Undone, as_json: bool) -> None:
    lines = [f"reverted {path}" for path in undone.reverted]
    lines += [f"kept     {path}: {undone.reasons[path]}" for path in undone.kept]
    if as_json:
        emit_json(undone)
    elif not lines:
        tell("Nothing to revert.")
    else:
        emit("\n".join(map(visible_line, lines)))
        if undone.reverted:
            tell(f"`retinue undo {short(run.id)} --redo` takes this back.")
