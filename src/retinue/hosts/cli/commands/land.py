"""`retinue land`, `retinue discard` and `retinue compare`: what becomes of a task's work."""

import asyncio
from pathlib import Path
from typing import Any

import click

from retinue.core.errors import RetinueError, UsageError
from retinue.core.runs.run import PLAN, Reason, Run, short
from retinue.hosts.cli.display.outcome import exit_code, report, run_fields
from retinue.hosts.cli.options import pop_budget, run_options
from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.hosts.cli.running.foreground import make_progress, run_foreground
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.runs.execution.process import execute_as_main
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import admit, submit
from retinue.services.tasks.spec import LandingOptions
from retinue.services.tasks.starting import landable, landing_request, left_of, to_land
from retinue.system.terminal import visible


@click.command()
@click.argument("references", metavar="[RUN]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Land every verified task, oldest first.")
@click.option("--pr", is_flag=True, help="Push the branch and open a pull request instead, through `gh`.")
@click.option("--accept", is_flag=True, help="Land it although it is flagged or rejected.")
@run_options
@json_option
def land(
    references: tuple[str, ...], everything: bool, pr: bool, accept: bool, as_json: bool, **flags: Any
) -> int:
    """Rebase tasks onto their target, check each such commit, and fast-forward the target to it.

    A conflict or a new failure goes back to the task's agent. It exits 0 only if all have landed.
    """
    if everything == bool(references) or (everything and accept):
        raise UsageError("bad_usage", "Name the runs to land, or give --all, which accepts no flags.")
    flags["budget"] = pop_budget(flags)
    landing = LandingOptions(is_pull_request=pr, accepts=accept)
    with AppContext(Path()) as app:

        def start(run: Run) -> ClaimedRun | Run:
            return submit(
                app, admit(app, landing_request(app, run, landing, **flags)), f"Land {short(run.id)}."
            )

        named = [app.find_run(each) for each in references]
        runs = landable(app) if everything else to_land(app, named)
        if len(named) == len(runs) == 1 and named[0].kind != PLAN:
            return run_foreground(app, start(runs[0]), as_json=as_json)
        if not runs:
            tell("No verified task is waiting to land.")
        left = [name for run in named if run.kind == PLAN for name in left_of(app, run)]
        if left:
            tell(f"These are not verified, and do not land: {', '.join(left)}.")
        codes, results = [int(bool(left))], []
        for run in runs:
            try:
                landed = _execute(app, start(run))
            except RetinueError as error:
                tell(f"{short(run.id)}: {error}")
                codes.append(int(error.code != "already_landed"))
                results.append({"id": run.id, "error": {"code": error.code, "message": error.message}})
                continue
            results.append(run_fields(landed, queries.latest_report(app, landed)))
            codes.append(exit_code(landed) if as_json else report(app, landed, as_json=False))
            if landed.reason in (Reason.CANCELLED, Reason.INTERRUPTED):
                break
    if as_json:
        emit_json(results)
    return max(codes)


@click.command()
@click.argument("reference", metavar="RUN")
@click.option("--delete-ignored", is_flag=True, help="Also delete files that git ignores, which is final.")
@json_option
def discard(reference: str, delete_ignored: bool, as_json: bool) -> None:
    """Remove a run's worktree and branch, or those of all its tasks. The work is kept under a git ref."""
    from retinue.services.history.discarding import discard as discard_work

    with AppContext(Path()) as app:
        discarded = discard_work(app, app.find_run(reference), delete_ignored=delete_ignored)
    if as_json:
        emit_json({"discarded": discarded})
        return
    for each in discarded:
        emit(f"Discarded {each.branch}. To have it back: git branch {each.branch} {each.ref}")
    if not discarded:
        tell("It has no worktree or branch left.")


@click.command()
@click.argument("reference", metavar="RUN")
@click.option("--patch", "with_patches", is_flag=True, help="Also print each candidate's diff.")
@json_option
def compare(reference: str, with_patches: bool, as_json: bool) -> None:
    """Show the candidates for one task side by side."""
    from retinue.services.tasks.comparing import candidates_of, comparison_table

    with AppContext(Path()) as app:
        candidates = candidates_of(app, app.find_run(reference))
    if as_json:
        emit_json({"candidates": candidates})
        return
    emit("\n".join(comparison_table(candidates)))
    for each in candidates if with_patches else ():
        emit(visible(f"\n# {short(each.run)}, by {each.report.author}\n{each.patch}").rstrip("\n"))


def _execute(app: AppContext, submitted: ClaimedRun | Run) -> Run:
    if isinstance(submitted, Run):
        return submitted
    progress = make_progress()
    try:
        return asyncio.run(execute_as_main(app, submitted, progress.attendant))
    finally:
        progress.clear()
