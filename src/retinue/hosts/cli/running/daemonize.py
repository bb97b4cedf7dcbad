"""Lets a command exit while its executor stays behind, for an agent program that awaits an approval.

The process forks before it executes anything. The parent only relays signals and takes the exit code.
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

_RELAYED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def fork_executor(app: AppContext, claimed: ClaimedRun) -> Callable[[int], None]:
    """Fork, and return in the child a function that makes the command exit with a code.

    Until that is called, the child dies with the command.
    """
    app.close()  # An SQLite connection must not cross a fork.
    sys.stdout.flush()
    parent_end, child_end = socket.socketpair()
    if executor := os.fork():
        child_end.close()
        claimed.claim.lock.release()
        _wait_for_executor(executor, parent_end)
    parent_end.close()
    has_detached = threading.Event()

    def die_with_command() -> None:
        child_end.recv(1)
        if not has_detached.is_set():
            os.kill(os.getpid(), signal.SIGKILL)

    def detach(code: int) -> None:
        if has_detached.is_set():
            return
        has_detached.set()
        null = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(null, stream)
        os.setsid()
        child_end.send(bytes([code]))

    threading.Thread(target=die_with_command, daemon=True).start()
    return detach


def _wait_for_executor(executor: int, channel: socket.socket) -> NoReturn:
    def relay(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(executor, number)

    for number in _RELAYED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
            signal.signal(number, relay)
    if sent := channel.recv(1):
        os._exit(sent[0])
    code = os.waitstatus_to_exitcode(os.waitpid(executor, 0)[1])
    os._exit(code if code >= 0 else 128 - code)
