"""`retinue sync`."""

from pathlib import Path
from typing import Any

import click

from retinue.core.errors import UsageError
from retinue.core.runs.run import short
from retinue.hosts.cli.options import pop_budget, run_options, submission_options, worktree_option
from retinue.hosts.cli.output import json_option, tell
from retinue.hosts.cli.running.foreground import run_or_detach
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.runs.lifecycle import admit, submit
from retinue.services.sync.kind import report_path
from retinue.services.sync.spec import SYNC, SyncOptions, SyncRequest


@click.command()
@click.option("--fix", metavar="AGENT", help="Have this agent fix the code until the checks pass.")
@click.option("--accept", is_flag=True, help="Accept the unproven places, which you have looked at.")
@click.option("--commit", is_flag=True, help="Commit what the sync changed, if it ends green or fixed.")
@click.option(
    "--report", metavar="FILE", help="Also write the report to FILE: Markdown, or JSON for a .json."
)
@click.option("--markdown", is_flag=True, help="Print the report as Markdown.")
@submission_options
@worktree_option
@run_options
@json_option
def sync(
    fix: str | None,
    accept: bool,
    commit: bool,
    report: str | None,
    markdown: bool,
    detach: bool,
    queue: bool,
    wait: float | None,
    key: str | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Regenerate every API, report what changed and the code it affects, and run the checks.

    The result is unchanged, green, fixed, unproven or failing. The last two exit 1.
    """
    if fix == "" or (fix is None and (flags["model"] or flags["fallback"] or flags["apis"])):
        raise UsageError(
            "bad_usage",
            "No agent is named.",
            "Give --fix AGENT, which --model, --fallback and --api are for.",
        )
    if markdown and as_json:
        hint = "Use --json with `--report FILE.md`."
        raise UsageError("bad_usage", "Only one of --markdown and --json can be printed.", hint)
    place = None if report is None else report_path(report)
    options = SyncOptions(agent=fix, commit=commit, report=place, markdown=markdown, accept=accept)
    budget = pop_budget(flags)
    with AppContext(Path()) as app:
        admission = admit(app, SyncRequest(options=options, budget=budget, queue=queue, **flags))
        for run in queries.waiting_runs(app):
            if (run.kind, run.workspace) == (SYNC, app.workspace.id):
                tell(
                    f"An earlier sync still waits. If this one replaces it: `retinue cancel {short(run.id)}`."
                )
        submitted = submit(app, admission, options.command, key=key)
        return run_or_detach(
            app, submitted, detaches=(detach or queue) and wait is None, wait=wait, as_json=as_json
        )
