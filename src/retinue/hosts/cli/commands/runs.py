"""`retinue runs`. Agents and hooks call it often, so it imports as little as it can."""

from pathlib import Path

import click

from retinue.core.limits import LISTED_RUNS
from retinue.core.runs import short
from retinue.hosts.cli.output import emit_json, emit_table, json_option, tell
from retinue.hosts.cli.wording import age, money, status
from retinue.services.site import Site


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Of every workspace.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=LISTED_RUNS, metavar="N", help="At most this many."
)
@json_option
def runs(everywhere: bool, limit: int, as_json: bool) -> None:
    """List this workspace's runs, newest first."""
    with Site(Path()) as site:
        found = site.reader.runs(None if everywhere else site.workspace.id, limit)
    if as_json:
        emit_json(found)
    elif found:
        rows = [
            [
                short(run.id),
                run.agent,
                status(run.state, run.reason),
                age(run.created),
                money(run.usage.cost),
                run.title,
            ]
            for run in found
        ]
        emit_table(["RUN", "AGENT", "STATE", "STARTED", "COST", "PROMPT"], rows)
    else:
        tell('No runs yet. Try `retinue ask scout "What does this project do?"`.')
