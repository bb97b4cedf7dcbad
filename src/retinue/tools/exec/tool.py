"""The `exec` tool."""

import errno
import os
import re
import shlex
import signal
from typing import Any

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.tools import limits
from retinue.tools.definition import built_in, integer
from retinue.tools.text import printable, with_notes

_OPERATORS = frozenset({"|", "||", "&&", ">", ">>", "<", "2>&1"})
_SHELL_WORDS = frozenset({"cd", "export", "source", ".", "set", "unset", "for", "if", "while"})
_NO_SHELL = 'There is no shell. Give each argument separately, or use ["sh", "-c", "the whole line"].'
_CANNOT_START = {
    errno.ENOEXEC: "It is no program for this machine. A script needs a #! line, or name its interpreter.",
    errno.ENOENT: "The interpreter on its #! line is missing, or that line ends in CRLF.",
    errno.E2BIG: "The arguments are too long. Put them in a file.",
    errno.EACCES: "Permission denied.",
}


@built_in(
    "exec",
    "Run a program in the workspace's root and get its output and exit status. There is no shell and no "
    "input. Whatever it leaves running in the background is stopped, and files in /tmp may not outlast it.",
    required=("argv",),
    argv={
        "type": "array",
        "items": {"type": "string"},
        "minItems": 1,
        "description": 'The program, then each argument, such as ["pytest", "-q"].',
    },
    timeout=integer(f"Seconds. Default: {limits.EXEC_SECONDS}.", maximum=limits.EXEC_MAX_SECONDS),
)
def execute(arguments: dict[str, Any], context: ToolContext) -> Action:
    argv = tuple(arguments["argv"])
    seconds = int(arguments.get("timeout") or limits.EXEC_SECONDS)
    if any("\0" in word or printable(word) != word for word in argv):
        raise ToolError("bad_arguments", "An argument holds NUL or a lone surrogate, which none can.")
    _require_program(argv[0], context)

    from retinue.tools.exec.confined import run_command, shortfall

    async def perform() -> Output:
        try:
            (status, output, _), notes = await run_command(argv, seconds, context)
        except OSError as error:
            if error.errno not in _CANNOT_START:
                raise
            raise ToolError("cannot_start", f"{argv[0]} cannot start. {_CANNOT_START[error.errno]}") from None
        if status is None:
            late = f"Killed after {seconds} s. `timeout` allows up to {limits.EXEC_MAX_SECONDS}."
            return Output(with_notes(output.text(), *notes, late), "timeout", notes=tuple(notes))
        advice = _NO_SHELL if status and _OPERATORS.intersection(argv) else None
        text = with_notes(output.text(), advice, *notes, _ending(status))
        return Output(text, "exit_status" if status else None, notes=tuple(notes))

    effect = Effect(
        "exec", shlex.join(argv), (Capability.EXEC,), argv=argv, unconfined=shortfall(context.confinement)
    )
    return Action(effect, perform)


def _require_program(program: str, context: ToolContext) -> None:
    folders = [""] if "/" in program else os.get_exec_path(context.environment)
    files = [path for folder in folders if os.path.isfile(path := context.root / folder / program)]
    if any(os.access(path, os.X_OK) for path in files):
        return
    if files:
        raise ToolError("cannot_start", f"{program} is not executable. Name its interpreter first.")
    if program in _SHELL_WORDS or re.search(r"[\s|&;<>$=*]", program):
        advice = _NO_SHELL
    elif os.path.isfile(context.root / program):
        advice = f"For the file in the workspace, use ./{program}."
    elif "/" in program and os.path.isfile(context.root / ".git"):
        advice = "This is a git worktree, which has no ignored files such as .venv or node_modules."
    else:
        advice = "Check the path." if "/" in program else "It is not on PATH."
    raise ToolError("program_not_found", f"There is no program {program!r}. {advice}")


def _ending(status: int) -> str:
    if status >= 0:
        return f"Exit status {status}."
    return f"Killed by signal {-status} ({signal.strsignal(-status)})."
