"""`retinue setup`."""

from pathlib import Path

import click

from retinue.hosts.cli.foreground import carry_on
from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.services.direct import submit_call
from retinue.services.setup.tool import SetupTool
from retinue.services.site import Site
from retinue.system.terminal import has_person, visible


@click.command()
@click.argument("provider")
@click.option("--remove", is_flag=True, help="Take the registration out again.")
@json_option
def setup(provider: str, remove: bool, as_json: bool) -> int:
    """Register `retinue mcp` in a provider's own settings, once you have approved the plan."""
    with Site(Path()) as site:
        plan = SetupTool(site).survey(provider, remove)
        if not plan.needed:
            emit_json(plan) if as_json else emit(visible(f"Nothing to do: {plan.summary}."))
            return 0
        if not has_person():
            tell(plan.diff)
        return carry_on(
            site, submit_call(site, "setup", {"provider": provider, "remove": remove}), as_json=as_json
        )
