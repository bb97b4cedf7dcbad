"""Running and listing the commands that are not built in."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NoReturn

import click

from retinue.core.errors import UsageError, suggest
from retinue.services.admin.extensions.commands import exec_command, external_commands, refuse_disabled
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible_line

_NO_WORKSPACE = Path("/")


def run(name: str, arguments: Sequence[str], built_in: Collection[str]) -> NoReturn:
    """Replace this process with the external command, or raise if there is none."""
    app = AppContext(_NO_WORKSPACE)
    known = external_commands(app)
    if name in known:
        exec_command(app, known[name], arguments)
    refuse_disabled(app, name)
    raise UsageError("bad_usage", f"There is no command `{name}`.", suggest(name, {*built_in, *known}))


def describe(formatter: click.HelpFormatter, built_in: Collection[str]) -> None:
    """Add the external commands to the help."""
    known = external_commands(AppContext(_NO_WORKSPACE))
    if rows := [(name, visible_line(known[name].description)) for name in sorted(known.keys() - built_in)]:
        with formatter.section("External commands"):
            formatter.write_dl(rows)
