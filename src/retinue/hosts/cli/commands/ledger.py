"""`retinue ledger`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from retinue.core.wording import counted
from retinue.hosts.cli.output import emit_result, json_option, tell
from retinue.hosts.cli.prompts import confirm_or_require
from retinue.services.context.app import AppContext
from retinue.services.history.backups import Backup, back_up, prepare_restore
from retinue.services.history.transfer import copy_ledger, is_configured
from retinue.system.terminal import visible_line


@click.group()
def ledger() -> None:
    """Back up the ledger, restore it, or move it to PostgreSQL."""


@ledger.command()
@click.argument("folder", type=click.Path(path_type=Path))
@json_option
def backup(folder: Path, as_json: bool) -> int:
    """Write a verified backup of the ledger and its artifacts to FOLDER, while runs go on.

    It replaces an earlier backup there, and copies only the artifacts that are new.
    """
    with AppContext(Path()) as app:
        made, copied = back_up(app, folder)
    held = f"{counted(made.runs, 'run')} and {counted(made.artifacts, 'artifact')} ({copied:,} copied now)"
    summary = visible_line(f"Backed up and verified {held} in {made.folder}.")
    emit_result(asdict(made) | {"copied": copied}, summary, as_json=as_json)
    _tell_lacking(made)
    return int(bool(made.lacking))


@ledger.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def restore(folder: Path, yes: bool, as_json: bool) -> int:
    """Verify the backup in FOLDER, and put it in the ledger's place. What it replaces is kept.

    Runs that are executing are stopped. Every run that the backup has as unfinished then waits for
    `retinue reconcile` or `retinue cancel`, since it may have gone on afterwards.
    """
    with AppContext(Path()) as app, prepare_restore(app, folder) as pending:
        made = pending.backup
        moment = f"{made.created:%Y-%m-%d %H:%M:%S} UTC"
        if not yes:
            whose = "the shared ledger, for every host" if pending.is_shared else "the ledger"
            tell(f"The backup of {moment} has {counted(made.runs, 'run')}, {pending.unended:,} unfinished.")
            tell(f"It replaces {whose}. Later runs are set aside, and any that is executing is stopped.")
            if not confirm_or_require("Restore it?", "--yes"):
                tell("Nothing was restored.")
                return 1
        restored = pending.perform()
    emit_result(
        restored, f"Restored {counted(made.runs, 'run')} from the backup of {moment}.", as_json=as_json
    )
    _tell_lacking(made)
    if restored.kept:
        tell(visible_line(f"What it replaced is kept in {restored.kept}."))
    if restored.skipped_schedules:
        tell(visible_line(f"Skipped the occurrences since then of: {', '.join(restored.skipped_schedules)}."))
    if restored.revoked_tokens:
        tell(f"Left out {counted(restored.revoked_tokens, 'token')} that may have been revoked since.")
    if restored.waiting:
        tell(
            f"{counted(len(restored.waiting), 'unfinished run')} may have gone on since. See `retinue runs`."
        )
        tell("Check each, then run `retinue reconcile RUN --happened` or `--did-not-happen`, or cancel it.")
    return 0


def _tell_lacking(made: Backup) -> None:
    if made.lacking:
        lost = counted(len(made.lacking), "artifact")
        tell(f"The backup lacks {lost} that the ledger had already lost, such as {made.lacking[0]}.")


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
