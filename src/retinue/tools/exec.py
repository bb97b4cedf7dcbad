"""The `exec` tool."""

import errno
import os
import re
import shlex
import signal
from pathlib import Path
from typing import Any

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.sandbox import Sandbox, SandboxError
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.sandbox.files.redaction import read_settings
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
    "input. What it leaves running in the background, and files in /tmp, last until your task ends.",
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
    sandbox = context.sandboxes.commands
    program = _find_program(argv[0], context)

    async def perform() -> Output:
        try:
            status, output, _ = await sandbox.run(argv, seconds=seconds, limit=limits.EXEC_OUTPUT_BYTES)
        except SandboxError as error:
            return Output(f"Not run: {error}", "cannot_confine", notes=(f"A command was not run: {error}",))
        except OSError as error:
            if error.errno not in _CANNOT_START:
                raise
            if not program:
                raise _missing_error(argv[0], context) from None
            return _cannot_start(argv[0], program, error.errno, sandbox)
        notes = sandbox.after_call(text := output.text(), has_failed=status != 0)
        if status is None:
            late = f"Killed after {seconds} s. `timeout` allows up to {limits.EXEC_MAX_SECONDS}."
            return Output(with_notes(text, *notes, late), "timeout", notes=tuple(notes))
        advice = _NO_SHELL if status and _OPERATORS.intersection(argv) else None
        text = with_notes(text, advice, *notes, _ending(status))
        return Output(text, "exit_status" if status else None, notes=tuple(notes))

    effect = Effect("exec", shlex.join(argv), (Capability.EXEC,), argv=argv, unconfined=sandbox.unconfined)
    return Action(effect, perform)


def _cannot_start(name: str, program: Path, number: int, sandbox: Sandbox) -> Output:
    """Explain why a program did not start. It, or its interpreter, may be where the sandbox cannot see."""
    interpreter = re.match(r"#!\s*(/\S+)", read_settings(sandbox.paths.source(str(program))) or "")
    for path in [str(program), *map(sandbox.paths.resolve, interpreter.groups() if interpreter else ())]:
        if os.path.exists(path) and sandbox.access_to(path) == "none":
            # A program seldom runs without the libraries beside its folder.
            hint = sandbox.hint_for(re.sub(r"/s?bin/[^/]+$", "", path), write=False)
            return Output(f"{name} cannot start. {hint}", "cannot_start", notes=(hint,))
    raise ToolError("cannot_start", f"{name} cannot start. {_CANNOT_START[number]}")


def _find_program(program: str, context: ToolContext) -> Path | None:
    """Return a program's real path, or None if only the sandbox can tell whether it exists."""
    paths = context.sandboxes.commands.paths
    folders = [""] if "/" in program else os.get_exec_path(paths.redirect(context.environment))
    places = [paths.resolve(context.root / folder / program) for folder in folders]
    files = [path for path in places if os.path.isfile(paths.source(path))]
    if found := next((path for path in files if os.access(paths.source(path), os.X_OK)), None):
        return Path(found)
    if files:
        raise ToolError("cannot_start", f"{program} is not executable. Name its interpreter first.")
    if any(paths.source(path) != path for path in places) and not _needs_shell(program):
        return None  # A command may have installed it in a shared folder.
    raise _missing_error(program, context)


def _needs_shell(program: str) -> bool:
    return program in _SHELL_WORDS or bool(re.search(r"[\s|&;<>$=*]", program))


def _missing_error(program: str, context: ToolContext) -> ToolError:
    if _needs_shell(program):
        advice = _NO_SHELL
    elif os.path.isfile(context.root / program):
        advice = f"For the file in the workspace, use ./{program}."
    elif "/" in program and os.path.isfile(context.root / ".git"):
        advice = "This is a git worktree, which may lack ignored files such as .venv or node_modules."
    else:
        advice = "Check the path." if "/" in program else "It is not on PATH."
    return ToolError("program_not_found", f"There is no program {program!r}. {advice}")


def _ending(status: int) -> str:
    if status >= 0:
        return f"Exit status {status}."
    return f"Killed by signal {-status} ({signal.strsignal(-status)})."
