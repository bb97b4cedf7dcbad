"""The commands that are not built in: those of extensions, then `retinue-NAME` programs on PATH."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from retinue.config.extensions.store import Installed, Store
from retinue.core.errors import UsageError
from retinue.services.admin.extensions.programs import environment, start_failure_reason
from retinue.services.context.app import AppContext
from retinue.system import programs

# A pane host is not a command, and runs only once it is approved.
_PROGRAM = re.compile(r"retinue-(?!host-)(\w[\w.-]*)")


class External(NamedTuple):
    """A command that is not built in."""

    program: Path
    description: str
    extension: Installed | None = None


def external_commands(app: AppContext) -> dict[str, External]:
    store = Store(app.folders)
    found = {
        name: External(
            store.folder(each) / command.program, command.description or f"From {each.name}.", each
        )
        for each in store.enabled()
        for name, command in each.manifest.commands.items()
    }
    for folder in programs.search_path(app.environ):
        with suppress(OSError):
            for match in filter(None, map(_PROGRAM.fullmatch, os.listdir(folder))):
                path = Path(folder, match[0])
                if os.path.isfile(path) and os.access(path, os.X_OK):
                    found.setdefault(match[1], External(path, str(path)))
    return found


def refuse_disabled(app: AppContext, name: str) -> None:
    """Raise if a disabled extension has a command of this name."""
    for each in Store(app.folders).readable():
        if name in each.manifest.commands:
            message = f"The command `{name}` comes from the extension `{each.name}`, which is disabled."
            raise UsageError("bad_usage", message, f"Run `retinue extensions enable {each.name}`.")


def exec_command(app: AppContext, command: External, arguments: Sequence[str]) -> NoReturn:
    """Replace this process with an external command."""
    variables = dict(app.environ)
    if extension := command.extension:
        if refusal := Store(app.folders).refusal(extension):
            raise refusal
        variables = environment(app, extension, variables)
    try:
        programs.exec_program([str(command.program), *arguments], variables)
    except OSError as error:
        message = f"{command.program} cannot be started: {start_failure_reason(command.program, error)}."
        raise UsageError("command_failed", message, "See whether it runs by itself.") from None
