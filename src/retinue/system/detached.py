"""Handing a lock to a process that belongs to no run and to no member, whoever starts it."""

import subprocess
from collections.abc import Mapping

from retinue.system.interpreter import python_command
from retinue.system.locks import Lock

_PERSONAL = ("RETINUE_RUN", "RETINUE_MARKS", "RETINUE_CALLBACK", "RETINUE_MEMBER")


def hand_over(lock: Lock, environ: Mapping[str, str], module: str, *arguments: str) -> None:
    """The module's `main` gets the lock's descriptor as its last argument. Nobody reads what it prints."""
    try:
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', module, *python_command(module), *arguments, str(lock.descriptor)],
            cwd="/",
            env={key: value for key, value in environ.items() if key not in _PERSONAL},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock.descriptor],
            start_new_session=True,
        )
    finally:
        lock.release()
