"""`retinue mcp`."""

from pathlib import Path

import click

from retinue.services.callers import enclosing_run
from retinue.services.site import Site


@click.command()
def mcp() -> None:
    """Serve this workspace's agents as MCP tools, over standard input and output."""
    with Site(Path()) as site:
        enclosing = enclosing_run(site)
    if enclosing:
        from retinue.services.callback.client import relay_from_inside

        return relay_from_inside(enclosing)
    from retinue.hosts.mcp.server import serve

    return serve()
