"""Starting a process that outlives this one."""

import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from retinue.system.interpreter import python_command
from retinue.system.locks import Lock

_IDENTITY_VARIABLES = ("RETINUE_RUN", "RETINUE_MARKS", "RETINUE_CALLBACK", "RETINUE_MEMBER")


def spawn(
    argv: Sequence[str | Path],
    environ: Mapping[str, str],
    *,
    cwd: str | Path | None = "/",
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stderr: IO[bytes] | int = subprocess.DEVNULL,
    lock: Lock | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a process in a session of its own, with its output discarded.

    It inherits `lock`, and this process releases its copy, so the lock is never free in between.
    """
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=environ,
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        pass_fds=[lock.descriptor] if lock else [],
        start_new_session=True,
    )
    if lock:
        lock.release()
    # A server would otherwise collect zombies.
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def spawn_with_lock(lock: Lock, environ: Mapping[str, str], module: str, *arguments: str) -> None:
    """Pass a lock to a module's `main`, started in a process that belongs to no run and no member.

    The lock's descriptor is passed as the last argument.
    """
    # The shell exits at once, so the process has none of this one's ancestors.
    argv = ["/bin/sh", "-c", '"$@" &', module, *python_command(module), *arguments, str(lock.descriptor)]
    try:
        spawn(
            argv, {key: value for key, value in environ.items() if key not in _IDENTITY_VARIABLES}, lock=lock
        ).wait()
    finally:
        lock.release()
