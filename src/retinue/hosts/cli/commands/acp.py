"""`retinue acp`."""

from typing import Any

import click

from retinue.hosts.cli.options import pop_budget, run_options
from retinue.services.admission.request import RunRequest


@click.command()
@click.argument("agent", default="coder")
@run_options
def acp(agent: str, **flags: Any) -> None:
    """Serve an agent (`coder` by default) to an editor, over the Agent Client Protocol.

    The editor starts this command. Each prompt is a run, with the whole budget.
    """
    from retinue.hosts.acp.server import serve

    budget = pop_budget(flags)
    serve(RunRequest(agent=agent, budget=budget, **flags))
