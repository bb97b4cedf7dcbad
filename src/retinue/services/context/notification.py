"""Running the user's `notify` command. Its failure never affects the run."""

import os
from contextlib import suppress

import msgspec

from retinue.core.errors import RetinueError
from retinue.core.runs.events import Noted
from retinue.services.context.app import AppContext
from retinue.system.detached import spawn
from retinue.system.interpreter import python_command
from retinue.system.programs import find_program


def notify(app: AppContext, root: str) -> None:
    """Start the user's `notify` command for a run that has ended or has started to wait."""
    with suppress(RetinueError):
        if not (command := app.config.notify):
            return
        program = find_program(command[0], app.environ)
        if not (program and os.path.isabs(program)):
            app.ledger.post(root, Noted(f"Nobody was notified: there is no program `{command[0]}`."))
            return
        run = app.ledger.run(root)
        message = f"{run.agent}: {run.state} ({run.reason}). {run.detail or run.title}"
        variables = {
            "ID": run.id,
            "STATE": run.state,
            "REASON": run.reason or "",
            "MESSAGE": message.replace("\0", "")[:1000],
        }
        environment = {
            **app.environ,
            **{f"RETINUE_NOTIFY_{name}": value for name, value in variables.items()},
        }
        with suppress(OSError):
            _start([program, *command[1:]], environment, msgspec.json.encode(run) + b"\n")


def _start(argv: list[str], environment: dict[str, str], content: bytes) -> None:
    """Start the command under a supervisor, which limits its time even after this process has exited."""
    from tempfile import TemporaryFile

    with TemporaryFile() as stdin:
        stdin.write(content)
        stdin.seek(0)
        spawn([*python_command("retinue.system.deadline"), *argv], environment, stdin=stdin)
