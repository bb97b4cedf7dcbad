"""`retinue ask`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.run import Run
from retinue.hosts.cli.options import (
    pop_budget,
    read_prompt,
    run_options,
    submission_options,
    worktree_option,
)
from retinue.hosts.cli.output import json_option, tell
from retinue.hosts.cli.running.foreground import report_accepted, run_foreground, run_or_detach
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.callers import enclosing_run
from retinue.services.runs.lifecycle import admit, submit
from retinue.system.terminal import is_interactive


@click.command()
@click.argument("agent")
@click.argument("prompt", required=False)
@click.option("--continue", "continues", metavar="RUN", help="Continue that run's conversation.")
@click.option("--schema", type=Path, metavar="FILE", help="Answer with JSON that fits this JSON Schema.")
@submission_options
@worktree_option
@run_options
@json_option
def ask(
    agent: str,
    prompt: str | None,
    continues: str | None,
    detach: bool,
    queue: bool,
    wait: float | None,
    key: str | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Ask an agent to do something.

    AGENT may be a member of the team, or several names with commas between them.
    A PROMPT of `-` is read from standard input. With none, a conversation opens on the terminal.
    """
    detaches = (detach or queue) and wait is None
    if prompt is None and (not is_interactive() or as_json or detaches or key or wait is not None):
        hint = "Give one, or `-` for standard input. A conversation needs a terminal and no scripting flags."
        raise UsageError("bad_prompt", "There is no prompt.", hint)
    budget = pop_budget(flags)
    if path := flags["schema"]:
        from retinue.services.admission.schemas import read_schema

        flags["schema"] = read_schema(path)
    request = RunRequest(agent=agent, budget=budget, queue=queue, **flags)
    with AppContext(Path()) as app:
        if "," in agent and agent not in AgentRegistry(app, app.workspace).files:
            from retinue.hosts.cli.running.several import FanOut

            if continues is not None:
                raise UsageError("bad_usage", "--continue works with only one agent.", "Name only one.")
            fan_out = FanOut(app, request, read_prompt(prompt or ""), key=key)
            return fan_out.run(detaches=detaches, wait=wait, as_json=as_json)
        if enclosing := enclosing_run(app):
            if key or request.allow or request.apis or request.model or request.fallback or request.worktree:
                tell(
                    "Inside a run, --allow, --api, --fallback, --key, --model and --worktree have no effect."
                )
            child = _ask_as_child(
                enclosing, request, read_prompt(prompt or ""), continues, 0 if detaches else wait
            )
            if detaches:
                return report_accepted(child, as_json)
            return run_foreground(app, child, as_json=as_json)
        earlier = app.find_run(continues) if continues is not None else None
        admission = admit(app, replace(request, continues=earlier))
        if prompt is None:
            from retinue.hosts.cli.running.conversation import converse

            return converse(app, admission, earlier)
        submitted = submit(app, admission, read_prompt(prompt), key=key)
        return run_or_detach(app, submitted, detaches=detaches, wait=wait, as_json=as_json)


def _ask_as_child(
    enclosing: Mapping[str, str],
    request: RunRequest,
    prompt: str,
    continues: str | None,
    seconds: float | None,
) -> Run:
    from retinue.services.runs.execution.callback.client import Ask, ask_from_inside

    child = Ask(
        agent=request.agent,
        prompt=prompt,
        continues=continues,
        budget=request.budget,
        schema=request.schema,
        wait_seconds=seconds,
    )
    return ask_from_inside(enclosing, child)
