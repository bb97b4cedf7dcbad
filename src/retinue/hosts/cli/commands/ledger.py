"""`retinue ledger`."""

from pathlib import Path

import click

from retinue.core.wording import counted
from retinue.hosts.cli.output import emit_result, json_option, tell
from retinue.services.context.app import AppContext
from retinue.services.history.transfer import copy_ledger, is_configured


@click.group()
def ledger() -> None:
    """Move the ledger to PostgreSQL."""


@ledger.command()
@click.argument("address", required=False)
@json_option
def copy(address: str | None, as_json: bool) -> None:
    """Copy this machine's ledger into one on PostgreSQL, and verify it.

    ADDRESS is by default the `ledger` of your config.toml. The file is read-only afterwards.
    """
    with AppContext(Path()) as app:
        rows = copy_ledger(app, address)
        is_in_use = is_configured(app, address)
    nouns = ("run", "event", "artifact", "schedule", "member", "generation")
    counts = {f"{noun}s": rows[f"{noun}s"] for noun in nouns}
    summary = ", ".join(counted(counts[f"{noun}s"], noun) for noun in nouns)
    emit_result(counts, f"Copied and verified {summary}.", as_json=as_json)
    if not is_in_use:
        tell('To use it, put `ledger = "ADDRESS"` at the top of your config.toml.')
