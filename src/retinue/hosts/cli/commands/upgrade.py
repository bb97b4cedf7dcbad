"""`retinue upgrade`."""

import shlex
from pathlib import Path

import click

from retinue.hosts.cli.output import emit_result, json_option, tell
from retinue.services.context.app import AppContext
from retinue.services.upgrading import upgrade as upgrading


@click.command()
@click.option("--dry-run", is_flag=True, help="Only print the installer's command.")
@click.option("--force", is_flag=True, help="Upgrade even while runs are under way.")
@json_option
def upgrade(dry_run: bool, force: bool, as_json: bool) -> None:
    """Upgrade Retinue, with the installer and source that it was installed from."""
    with AppContext(Path()) as app:
        plan = upgrading.plan_upgrade(app)
        if dry_run:
            emit_result(plan, "\n".join(map(shlex.join, plan.commands)), as_json=as_json)
            return
        tell(f"Upgrading with {plan.installer}, from {plan.source}")
        done = upgrading.upgrade(app, force=force)
    was = "as before" if done.after == done.before else f"was {done.before}"
    emit_result(done, f"Retinue is {done.after} ({was}).", as_json=as_json)
    if done.warning:
        tell(f"warning: {done.warning}")
