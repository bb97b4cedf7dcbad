"""`retinue schedule`."""

import os
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.run import short
from retinue.core.runs.schedules import Schedule, ScheduledRequest, ScheduledTask
from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.options import pop_budget, read_prompt, run_options, task_options, worktree_option
from retinue.hosts.cli.output import emit_json, emit_removal, emit_result, emit_table, json_option, tell
from retinue.services.context.app import AppContext
from retinue.services.workers import schedules


@listing_group
def schedule() -> None:
    """Queue a request on a schedule. A `retinue worker` fires and executes it."""


@schedule.command()
@click.argument("cron")
@click.argument("agent")
@click.argument("prompt", required=False)
@click.option("--name", help="What to call it. Default: its id.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Paris. Default: this machine's.")
@click.option("--schema", type=Path, metavar="FILE", help="Answer with JSON that fits this JSON Schema.")
@click.option("--task", "is_task", is_flag=True, help="Queue a task. Any flag of `task` implies this.")
@task_options
@click.option("--plan", metavar="FOLDER", help="Work through the Markdown files that are there each time.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Tasks of a plan that work at once.")
@run_options
@worktree_option
@json_option
def add(
    cron: str,
    agent: str,
    prompt: str | None,
    name: str | None,
    timezone: str | None,
    is_task: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Add a schedule."""
    budget = pop_budget(flags)
    task = ScheduledTask(**{field: flags.pop(field) for field in ScheduledTask.__struct_fields__})
    if (prompt is None) == (task.plan is None):
        raise UsageError("bad_prompt", "Give either a prompt or --plan FOLDER.")
    if path := flags["schema"]:
        from retinue.services.admission.schemas import read_schema

        flags["schema"] = read_schema(path)
    with AppContext(Path()) as app:
        if task.plan is not None:
            task = replace(task, plan=os.path.relpath(os.path.realpath(task.plan), app.workspace.root))
        flags["task"] = task if is_task or task != ScheduledTask() else None
        text = f"The plan in {task.plan}" if prompt is None else read_prompt(prompt)
        request = ScheduledRequest(agent=agent, prompt=text, budget=budget, **flags)
        added = schedules.add(app, request, cron, timezone, name)
    emit_result(added, added.id, as_json=as_json)
    tell(f"It is first due at {_next_due(added)}, if a `retinue worker` is running then.")


@schedule.command("list")
@click.option("--all", "everywhere", is_flag=True, help="Include every workspace.")
@json_option
def list_schedules(everywhere: bool, as_json: bool) -> None:
    """List this workspace's schedules."""
    with AppContext(Path()) as app:
        found = schedules.listed(app, everywhere=everywhere)
    if as_json:
        emit_json(found)
    elif found:
        heading = ["SCHEDULE", "CRON", "NEXT", "LAST RUN", "AGENT", "PROMPT"]
        emit_table(heading, [_row(each) for each in found])
        for each in filter(lambda each: each.error, found):
            tell(f"{each.name} made no run when it was last due: {each.error}")
    else:
        tell("There are no schedules.")


@schedule.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Remove a schedule, by its name or id. Its runs stay."""
    with AppContext(Path()) as app:
        removed = schedules.remove(app, name)
    emit_removal(removed.name, "removed", f"`{removed.name}` is removed.", as_json=as_json)


def _row(each: Schedule) -> list[str]:
    last_run = short(each.last_run or "")
    return [each.name, each.cron, _next_due(each), last_run, each.order.agent, each.order.prompt[:100]]


def _next_due(each: Schedule) -> str:
    if not each.due:
        return "never"
    return f"{each.due.astimezone(ZoneInfo(each.timezone)):%Y-%m-%d %H:%M} {each.timezone}"
