"""`retinue upgrade`."""

import shlex
from pathlib import Path

import click

from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.services.context.app import AppContext
from retinue.services.upgrading import upgrade as upgrading


@click.command()
@click.option("--dry-run", is_flag=True, help="Only print the installer's command.")
@click.option("--force", is_flag=True, help="Even while runs are under way.")
@json_option
def upgrade(dry_run: bool, force: bool, as_json: bool) -> None:
    """Upgrade Retinue, with the installer and from the source that it came by."""
    with AppContext(Path()) as app:
        plan = upgrading.plan_upgrade(app)
        if dry_run:
            emit_json(plan) if as_json else emit("\n".join(map(shlex.join, plan.commands)))
            return
        tell(f"Upgrading with {plan.installer}, from {plan.source}")
        done = upgrading.upgrade(app, force=force)
    was = "as before" if done.after == done.before else f"was {done.before}"
    emit_json(done) if as_json else emit(f"Retinue is {done.after} ({was}).")
    if done.warning:
        tell(f"warning: {done.warning}")
