"""Letting a command end while its executor stays, for another program that awaits an approval.

The process forks before it executes anything. The first half only passes signals on and takes the exit code.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from retinue.services.context.app import AppContext
from retinue.services.runs.interface import ClaimedRun

_RELAYED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def split(app: AppContext, claimed: ClaimedRun) -> Callable[[int], None]:
    """Returns in the executor, with the function that ends the command. Until then they die together."""
    app.close()  # an SQLite connection must not cross a fork
    sys.stdout.flush()
    commands, executors = socket.socketpair()
    if executor := os.fork():
        executors.close()
        claimed.claim.lock.release()
        _stand_by(executor, commands)
    commands.close()
    has_left = threading.Event()

    def die_with_command() -> None:
        executors.recv(1)
        if not has_left.is_set():
            os.kill(os.getpid(), signal.SIGKILL)

    def leave(code: int) -> None:
        if has_left.is_set():
            return
        has_left.set()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        os.setsid()
        executors.send(bytes([code]))

    threading.Thread(target=die_with_command, daemon=True).start()
    return leave


def _stand_by(executor: int, line: socket.socket) -> NoReturn:
    def relay(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(executor, number)

    for number in _RELAYED:
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
            signal.signal(number, relay)
    if said := line.recv(1):
        os._exit(said[0])
    code = os.waitstatus_to_exitcode(os.waitpid(executor, 0)[1])
    os._exit(code if code >= 0 else 128 - code)
