"""`retinue setup`."""

from pathlib import Path

import click

from retinue.hosts.cli.output import emit_result, json_option, tell
from retinue.hosts.cli.plans import conclude, confirm, describe, yes_option
from retinue.hosts.cli.running.foreground import run_foreground
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run, require_person
from retinue.services.setup.commands import SetupRequest, plan_for
from retinue.services.setup.kind import apply_plan, submit_registration
from retinue.services.setup.tool import SetupTool
from retinue.system.terminal import is_interactive, visible


@click.command()
@click.argument("provider", required=False)
@click.option("--remove", is_flag=True, help="Remove PROVIDER's registration.")
@click.option(
    "--refresh", is_flag=True, help="Update what was set up before, without asking. It adds nothing."
)
@yes_option
@json_option
def setup(provider: str | None, remove: bool, refresh: bool, yes: bool, as_json: bool) -> int:
    """Give the providers on this machine Retinue's MCP server, hooks and skills, as one plan.

    With PROVIDER, it only registers the MCP server with that provider.
    """
    if provider is not None and (refresh or yes):
        raise click.UsageError("--refresh and --yes take no PROVIDER.")
    if remove and provider is None:
        raise click.UsageError("--remove needs a PROVIDER. `retinue uninstall` reverses everything.")
    with AppContext(Path()) as app:
        if provider is not None:
            return _register(app, provider, remove, as_json)
        require_caller = require_outside_run if refresh else require_person
        require_caller(app, "set up providers")
        request = SetupRequest("refresh" if refresh else "setup")
        survey = plan_for(app, request)
        if survey.edits and not (refresh or yes) and not confirm(describe(survey)):
            return conclude(survey, is_done=False, as_json=as_json)
        apply_plan(request, survey)
        return conclude(survey, is_done=True, as_json=as_json)


def _register(app: AppContext, provider: str, remove: bool, as_json: bool) -> int:
    plan = SetupTool(app).file_plan(provider, remove)
    if not plan.needed:
        emit_result(plan, visible(f"Nothing to do: {plan.summary}."), as_json=as_json)
        return 0
    if not is_interactive():
        tell(plan.diff)
    return run_foreground(app, submit_registration(app, provider, remove=remove), as_json=as_json)
