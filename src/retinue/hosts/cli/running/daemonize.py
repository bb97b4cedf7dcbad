"""Lets a command exit while its executor stays behind, for an agent program that awaits an approval.

The executor is a new interpreter, since on macOS a fork crashes in libraries that its parent has used. The
command only relays signals to it and takes its exit code.
"""

import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

PROGRAMS = ("claude", "codex", "gemini", "opencode")
"""The built-in agent programs, whose profiles take too long to import here."""
RELAYED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_CHANNEL_VARIABLE = "RETINUE_COMMAND_CHANNEL"


class Command:
    """The command that waits for this executor, which dies with it until `exit` is called."""

    current: "Command | None" = None

    def __init__(self) -> None:
        import threading

        self._channel = socket.socket(fileno=int(os.environ.pop(_CHANNEL_VARIABLE)))
        self._channel.set_inheritable(False)
        self._has_exited = False
        threading.Thread(target=self._die_with_it, daemon=True).start()
        Command.current = self

    def exit(self, code: int) -> None:
        """Make the command exit with a code, and leave its terminal and its streams."""
        if self._has_exited:
            return
        self._has_exited = True
        null = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(null, stream)
        os.setsid()
        self._channel.send(bytes([code]))

    def _die_with_it(self) -> None:
        self._channel.recv(1)
        if not self._has_exited:
            os.kill(os.getpid(), signal.SIGKILL)


def hand_over_early(arguments: Sequence[str]) -> None:
    """Leave the whole command to an executor if it looks as if it needs one, so that Retinue loads only once.

    This is a guess, made before the arguments are parsed. A wrong guess costs only time.
    """
    if _CHANNEL_VARIABLE in os.environ:
        Command()
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, _interrupt_once)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, RELAYED_SIGNALS)
    elif _runs_a_program(arguments):
        wait_for_executor(*start_executor(sys.orig_argv[1:]))


def start_executor(arguments: Sequence[str]) -> tuple[int, socket.socket]:
    """Start Python with these arguments, and return its process id and the channel to it.

    It inherits the streams and the process group, and begins with `RELAYED_SIGNALS` blocked.
    """
    ours, theirs = socket.socketpair()
    # One that arrived before the relay is ready would kill the command, and the executor with it.
    signal.pthread_sigmask(signal.SIG_BLOCK, RELAYED_SIGNALS)
    with theirs:
        theirs.set_inheritable(True)
        environ = os.environ | {_CHANNEL_VARIABLE: str(theirs.fileno())}
        return os.posix_spawn(sys.executable, [sys.executable, *arguments], environ), ours


def wait_for_executor(executor: int, channel: socket.socket) -> NoReturn:
    def relay(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(executor, number)

    for number in RELAYED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
            signal.signal(number, relay)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, RELAYED_SIGNALS)
    if sent := channel.recv(1):
        os._exit(sent[0])
    code = os.waitstatus_to_exitcode(os.waitpid(executor, 0)[1])
    os._exit(code if code >= 0 else 128 - code)


def _runs_a_program(arguments: Sequence[str]) -> bool:
    if len(arguments) < 3 or arguments[1] not in PROGRAMS:
        return False
    if {"--detach", "--queue", "--wait"}.intersection(arguments):
        return False
    # Without a prompt, `ask` opens a conversation, which has no use for an executor.
    is_option = [word.startswith("--") for word in arguments[1:]]
    return arguments[0] == "task" or (False, False) in pairwise(is_option)


def _interrupt_once(*_: object) -> NoReturn:
    """Raise one `KeyboardInterrupt` for a Ctrl-C, which comes both from the terminal and from the command."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt
