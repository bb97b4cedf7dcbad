"""`retinue trust`."""

import os
from itertools import chain
from pathlib import Path

import click

from retinue.hosts.cli.output import emit, emit_json, json_option
from retinue.services.context import trust as trusting
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible_line


@click.command()
@click.option("--revoke", is_flag=True, help="Withdraw the trust.")
@json_option
def trust(revoke: bool, as_json: bool) -> None:
    """Trust this workspace's settings, agents and generators as they are now.

    They may then choose a model and replace your agents, your standing allow rules apply here, and
    providers load their own settings from it. The trust lapses when one of those files changes.
    """
    with AppContext(Path()) as app:
        if revoke:
            trusting.revoke(app)
        else:
            trusting.trust(app)
        root = app.workspace.root
        provider_files = (
            trusting.project_files(app.workspace, profile) for profile in app.providers.values()
        )
        paths = chain(trusting.covered_files(app, app.workspace), *provider_files)
        files = [os.path.relpath(path, root) for path in paths]
    if as_json:
        emit_json({"workspace": app.workspace.id, "root": str(root), "trusted": not revoke, "files": files})
    elif revoke:
        emit(visible_line(f"{root} is not trusted."))
    elif files:
        emit(visible_line(f"{root} is trusted, until one of these changes: {', '.join(files)}."))
    else:
        emit(visible_line(f"{root} is trusted."))
