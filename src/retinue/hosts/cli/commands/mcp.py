"""`retinue mcp`."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

import click

from retinue.hosts.cli.options import allow_option, api_option
from retinue.services.context.app import AppContext
from retinue.services.context.callers import enclosing_run

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


@click.command()
@api_option
@allow_option
def mcp(apis: Sequence[str], allow: Sequence[str]) -> None:
    """Serve this workspace's agents as MCP tools, over standard input and output.

    With --allow write --allow exec it offers `task` too. With --api it serves that API's operations instead.
    --allow applies to tasks and operations, and not to what `ask` starts.
    """
    with AppContext(Path()) as app:
        if enclosing := enclosing_run(app):
            from retinue.services.runs.execution.callback.client import relay_from_inside

            return relay_from_inside(enclosing)
        from retinue.services.admission.authority import capability_named

        allow = [capability_named(name) for name in allow]
        generated = _generate(app, apis) if apis else None
    from retinue.hosts.mcp.server import serve

    return serve(generated, allow)


def _generate(app: AppContext, names: Sequence[str]) -> "Apis":
    """Generate the APIs' tools while the MCP SDK is imported, which takes as long as a large schema."""
    from retinue.services.admission.apis import Apis
    from retinue.services.admission.authority import user_policy

    importing = Thread(target=import_module, args=["mcp.server.lowlevel"])
    importing.start()
    try:
        return Apis.generate(app, names, user_policy(app))
    finally:
        importing.join()
