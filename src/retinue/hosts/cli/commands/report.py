"""`retinue report`."""

import shutil
import sys
from datetime import datetime
from pathlib import Path

import click

from retinue.core.errors import UsageError
from retinue.core.limits import REPORT_LINES, REPORTED_HOURS
from retinue.hosts.cli.display.report import as_markdown, as_text
from retinue.hosts.cli.output import emit, emit_json, json_option
from retinue.hosts.cli.periods import since_option
from retinue.services.context.app import AppContext
from retinue.services.history.report import report as report_on

_SMALLEST_SCREEN = 24
_PIPE_COLUMNS = 160


@click.command()
@since_option("Show what has ended since then", f"{REPORTED_HOURS}h")
@click.option("--all", "everywhere", is_flag=True, help="Include every workspace.")
@click.option("--full", is_flag=True, help="Cut nothing to fit the screen.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
def report(since: datetime, everywhere: bool, full: bool, markdown: bool, as_json: bool) -> None:
    """Show on one screen what needs you, what is ready, what failed or landed, and the cost.

    What needs you, is ready or is under way is shown however old it is.
    """
    if markdown and as_json:
        raise UsageError("bad_usage", "Give either --markdown or --json.")
    columns, lines = _PIPE_COLUMNS, REPORT_LINES
    if sys.stdout.isatty() and not markdown:
        columns, lines = shutil.get_terminal_size()
        lines = max(lines, _SMALLEST_SCREEN) - 1  # The shell's prompt takes one.
    with AppContext(Path()) as app:
        found = report_on(app, since, everywhere=everywhere, limit=None if full or as_json else lines)
    if as_json:
        emit_json(found)
    else:
        render = as_markdown if markdown else as_text
        emit(render(found, None if full else (columns, lines), with_workspaces=everywhere))
