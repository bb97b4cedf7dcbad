"""`retinue task`."""

import asyncio
from pathlib import Path
from typing import Any

import click

from retinue.core.errors import UsageError
from retinue.hosts.cli.options import pop_budget, read_prompt, run_options, submission_options, task_options
from retinue.hosts.cli.output import emit, emit_json, json_option
from retinue.hosts.cli.running.foreground import run_or_detach
from retinue.services.context.app import AppContext
from retinue.services.runs.interface import Admission
from retinue.services.runs.lifecycle import admit, submit
from retinue.services.tasks import records
from retinue.services.tasks.spec import TaskOptions, task_request


@click.command()
@click.argument("agent")
@click.argument("prompt", required=False)
@task_options
@click.option("--after", multiple=True, metavar="RUN", help="Start from that task's work. Repeatable.")
@click.option("--continue", "continues", metavar="RUN", help="Go on with that task, in its worktree.")
@click.option("--plan", metavar="FOLDER", help="Work through the Markdown files there, one task each.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Tasks of a plan that work at once.")
@click.option("--dry-run", is_flag=True, help="Show a plan's order, and start nothing.")
@click.option("--worktree", is_flag=True, hidden=True)
@submission_options
@run_options
@json_option
def task(
    agent: str,
    prompt: str | None,
    continues: str | None,
    plan: str | None,
    jobs: int | None,
    dry_run: bool,
    detach: bool,
    wait: float | None,
    key: str | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Have an agent work in a worktree of its own until the checks pass.

    With several AGENTs, with commas between them, the best candidate wins. A PROMPT of `-` is read from
    standard input. It exits 0 only if the work is verified, and with --land, landed.
    """
    if (prompt is None) == (plan is None):
        raise UsageError("bad_prompt", "Give either a prompt or --plan FOLDER.")
    if plan is None and (jobs or dry_run):
        raise UsageError("bad_usage", "--jobs and --dry-run are for a plan.", "Give --plan FOLDER.")
    options = TaskOptions(
        agent=agent, **{name: flags.pop(name) for name in TaskOptions.__struct_fields__[1:]}
    )
    flags["budget"], flags["worktree"] = pop_budget(flags), False
    with AppContext(Path()) as app:
        if continues is not None:
            flags["continues"] = records.latest_of(app, app.find_run(continues))
        if plan is None:
            submitted = submit(
                app, admit(app, task_request(options, **flags)), read_prompt(prompt or ""), key=key
            )
        else:
            from retinue.services.tasks.starting import plan_request, submit_plan

            admission = admit(app, plan_request(app, Path(plan), options, jobs, **flags))
            if dry_run:
                return _show_order(app, admission, as_json)
            submitted = asyncio.run(submit_plan(app, admission, key))
        detaches = (detach or flags["queue"]) and wait is None
        return run_or_detach(app, submitted, detaches=detaches, wait=wait, as_json=as_json)


def _show_order(app: AppContext, admission: Admission, as_json: bool) -> int:
    from retinue.services.tasks.groups.progress import preview
    from retinue.services.tasks.rendering import aligned

    rows = preview(app, admission)
    if as_json:
        emit_json({"tasks": rows})
    else:
        cells = ((row.name, row.author, ", ".join(row.after), row.status) for row in rows)
        emit("\n".join(aligned([("TASK", "AGENT", "AFTER", "STATUS"), *cells])))
    return 0
