"""`retinue mcp`."""

import click


@click.command()
def mcp() -> None:
    """Serve this workspace's agents as MCP tools, over standard input and output."""
    from retinue.hosts.mcp.server import serve

    serve()
