"""Builds the commands that start Retinue's MCP server and hook, and recognizes them in settings."""

import os
import shlex
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from itertools import pairwise

from retinue.core.team.members import MEMBER_VARIABLE

_NAME = "retinue"
# A launched member has hooks of its own. The payload is still read, or the program may complain.
_UNLESS_LAUNCHED = ("/bin/sh", "-c", f'test -z "${MEMBER_VARIABLE}" && exec "$@"; cat >/dev/null', "sh")


def server_command(environ: Mapping[str, str]) -> tuple[str, ...]:
    """Return the command that starts the MCP server.

    A link on PATH to this installation's launcher is preferred, since it outlives an upgrade.
    """
    scripts = os.path.join(sysconfig.get_path("scripts"), _NAME)
    started = os.path.abspath(sys.argv[0])
    own = started if os.path.basename(started) == _NAME else scripts
    on_path = [os.path.join(folder, _NAME) for folder in environ.get("PATH", "").split(os.pathsep)]
    for candidate in (*on_path, own):
        if is_same_program(candidate, own) and os.access(candidate, os.X_OK):
            return (candidate, "mcp")
    # Without -P, a `retinue` folder in the provider's working folder would be run instead.
    return (sys.executable, "-P", "-m", _NAME, "mcp")


def is_same_program(one: str, other: str) -> bool:
    return (
        os.path.isabs(one) and os.path.isfile(one) and os.path.isfile(other) and os.path.samefile(one, other)
    )


def runs_server(argv: Sequence[str]) -> bool:
    return any(os.path.basename(word) == _NAME and following == "mcp" for word, following in pairwise(argv))


def refreshed(argv: Sequence[str], command: Sequence[str]) -> Sequence[str]:
    """Return `argv` with this installation's launcher. Its options stay, as does a wrapper like `uvx`."""
    if argv[1] == "mcp" and not is_same_program(argv[0], command[0]):
        return [*command, *argv[2:]]
    if list(argv[1:5]) == ["-P", "-m", _NAME, "mcp"]:
        return [*command, *argv[5:]]
    return argv


def hook_command(launcher: Sequence[str], provider: str) -> tuple[str, ...]:
    return (*_UNLESS_LAUNCHED, *launcher, "hook", provider)


def launcher_in_hook(command: object, provider: str) -> list[str] | None:
    """Return the launcher in a shell command that runs Retinue's hook, or None for any other command."""
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError:
        return None
    if words[-2:] != ["hook", provider] or os.path.basename("".join(words[-3:-2])) != _NAME:
        return None
    is_wrapped = tuple(words[: len(_UNLESS_LAUNCHED)]) == _UNLESS_LAUNCHED
    start = len(_UNLESS_LAUNCHED) if is_wrapped else 0
    return words[start:-2]
