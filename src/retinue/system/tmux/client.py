"""One call to one tmux server."""

import os
import subprocess
from collections.abc import Mapping

from retinue.core.team.panes import HostError
from retinue.system import limits
from retinue.system.process_info import unix_sockets
from retinue.system.tmux.syntax import Command, script

START_SECONDS = 30.0
"""The time that a call may take if it starts a server, which first reads the user's tmux settings."""


class GoneError(HostError):
    """No server listens on the socket, or it has no session."""


class NoAnswerError(HostError):
    """The server did not answer, and may have run the commands."""


def call(environ: Mapping[str, str], socket: str, *commands: Command, may_start: bool = False) -> str:
    """Run commands on a tmux server and return their output.

    They go through stdin, because arguments are limited in size, lose a final `;` and show in `ps`.
    """
    argv = ["tmux", "-u", "-S", socket, *(["start-server", ";"] if may_start else []), "source-file", "-"]
    seconds = START_SECONDS if may_start else limits.TMUX_ANSWER_SECONDS
    try:
        done = subprocess.run(
            argv,
            input=f"{script(*commands)}\n".encode(),
            capture_output=True,
            env={name: value for name, value in environ.items() if name not in ("TMUX", "TMUX_PANE")},
            cwd="/",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        message = f"The tmux server at {socket} gave no answer in {seconds:g} s."
        raise NoAnswerError("host_silent", message, "See whether it is stopped, and try again.") from None
    except OSError as error:
        message = f"There is no tmux program on PATH that can be run: {error.strerror}."
        raise HostError("no_tmux", message, "Install tmux 3.2 or newer.") from None
    if done.returncode:
        raise _failure(socket, done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout)


def _failure(socket: str, stderr: str) -> HostError:
    cannot_connect = stderr.startswith(("error connecting to", "error creating"))
    if cannot_connect and stderr.endswith(("(Permission denied)", "(Operation not permitted)")):
        hint = "If this is a sandbox, allow that socket, or run the command outside it."
        return HostError("host_denied", f"Access to the tmux socket {socket} is denied.", hint)
    is_missing = cannot_connect and stderr.endswith("(No such file or directory)")
    if is_missing and socket in unix_sockets():
        message = f"A tmux server is running, but its socket {socket} is removed or hidden."
        return HostError("host_hidden", message, "Leave the sandbox, or send the server SIGUSR1 to renew it.")
    if is_missing or stderr.startswith(("no server running", "no current target")):
        return GoneError(
            "host_gone", f"No tmux server is running at {socket}.", "Try `retinue team restore`."
        )
    if stderr in ("", "server exited", "server exited unexpectedly", "lost server"):
        return NoAnswerError("host_lost", f"The tmux server at {socket} broke off its answer.", "Try again.")
    return HostError("host_failed", f"tmux at {socket} says: {stderr}.")
