"""The processes above this one."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress


def inherited_environments(variable: str) -> Iterator[dict[str, str]]:
    """Those that hold the variable, as this process and then each ancestor started with them."""
    pid = os.getpid()
    while pid > 1:
        pid, environment = _look_in_proc(pid) if sys.platform == "linux" else _ask_psutil(pid)
        if variable in environment:
            yield environment


def _look_in_proc(pid: int) -> tuple[int, dict[str, str]]:
    """psutil would add a tenth to a command's time."""
    parent, entries = 0, []
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as status:
        parent = int(status.read().rpartition(b")")[2].split()[1])
        with open(f"/proc/{pid}/environ", "rb") as environment:
            entries = os.fsdecode(environment.read()).split("\0")
    return parent, dict(entry.partition("=")[::2] for entry in entries)


def _ask_psutil(pid: int) -> tuple[int, dict[str, str]]:
    import psutil

    parent = 0
    with suppress(psutil.Error, OSError):
        parent = (process := psutil.Process(pid)).ppid()
        return parent, process.environ()
    return parent, {}
