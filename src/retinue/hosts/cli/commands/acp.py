"""`retinue acp`."""

from typing import Any

import click

from retinue.core.budget import Budget
from retinue.hosts.cli.commands.ask import ask
from retinue.services.admission import Request

_BUDGET = "max_"
_FLAGS_OF_ASK = [flag for flag in ask.params if str(flag.name).startswith(("model", "allow", _BUDGET))]


@click.command(params=_FLAGS_OF_ASK)
@click.argument("agent", default="coder")
def acp(agent: str, model: str | None, allow: tuple[str, ...], **limits: Any) -> None:
    """Serve an agent (`coder` by default) to an editor, over the Agent Client Protocol.

    The editor starts this command. Each prompt is a run, with the whole budget.
    """
    from retinue.hosts.acp.server import serve

    budget = Budget(**{name.removeprefix(_BUDGET): limit for name, limit in limits.items()})
    serve(Request(agent=agent, model=model, allow=allow, budget=budget))
