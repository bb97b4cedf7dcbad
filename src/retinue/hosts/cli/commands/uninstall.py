"""`retinue uninstall`."""

import shlex
import sys
from pathlib import Path

import click

from retinue.core.errors import UsageError
from retinue.hosts.cli.output import emit, json_option, tell
from retinue.hosts.cli.plans import conclude, confirm, describe, yes_option
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_person
from retinue.services.setup.commands import SetupRequest, plan_for
from retinue.services.setup.kind import apply_plan
from retinue.services.setup.purge import Purge
from retinue.services.upgrading.installation import installation
from retinue.system.terminal import visible, visible_line


@click.command()
@click.option(
    "--purge", "purges", is_flag=True, help="Also delete the runs, and all of Retinue's other data."
)
@yes_option
@json_option
def uninstall(purges: bool, yes: bool, as_json: bool) -> int:
    """Reverse all that `setup` and `skills install` have recorded."""
    with AppContext(Path()) as app:
        require_person(app, "uninstall Retinue")
        request = SetupRequest("uninstall")
        survey = plan_for(app, request)
        # The data includes the receipts of what could not be reversed, so a failure keeps it.
        purge = Purge(app) if purges and not survey.has_failed else None
        deletions, kept = (purge.steps, purge.kept) if purge else ([], {})
        staying = [f"{visible_line(path)} stays. {reason}" for path, reason in kept.items()]
        is_done = yes or not (survey.edits or deletions) or confirm([*describe(survey), *deletions, *staying])
        if is_done:
            apply_plan(request, survey)
            if purge:
                purge.perform()
        removal = _removal_command()
        code = conclude(
            survey, is_done=is_done, as_json=as_json, purged=deletions, kept=kept, removal=removal
        )
    if is_done and survey.has_failed:
        kept_data = "No data was deleted. " if purges else ""
        tell(f"{kept_data}Fix that, and run this again before you remove the program.")
    elif is_done and not as_json:
        lines = [*(f"Done: {step}" for step in deletions), *staying]
        if not purge:
            lines.append(f"Its data stays in {app.folders.state}. `retinue uninstall --purge` deletes it.")
        emit(visible("\n".join([*lines, f"To remove the program itself: {removal}"])))
    return code


def _removal_command() -> str:
    installers = {
        "uv tool": "uv tool uninstall retinue",
        "pipx": f"pipx uninstall {shlex.quote(Path(sys.prefix).name)}",
        "uv pip": f"uv pip uninstall --python {shlex.quote(sys.executable)} retinue",
        "pip": f"{shlex.quote(sys.executable)} -m pip uninstall retinue",
    }
    try:
        return installers[installation().installer]
    except UsageError:
        return f"use what installed it, such as `{installers['uv tool']}` or `{installers['pip']}`"
