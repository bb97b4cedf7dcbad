"""Information about running processes. On Linux it comes from /proc, since psutil is slow to import."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from retinue.core.team.members import Process


class ProcessStatus(NamedTuple):
    process: Process
    name: str
    parent: int
    group: int
    foreground: int
    """The foreground process group of the process's terminal."""
    is_stopped: bool


def status_of(pid: int) -> ProcessStatus | None:
    """Return the status of a process, or None if it does not exist or is a zombie."""
    if sys.platform != "linux":
        return _status_from_ps(pid)
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            head, _, rest = file.read().rpartition(b")")
    except (FileNotFoundError, ProcessLookupError):
        return None
    fields = rest.decode().split()
    if not fields or fields[0] in "ZX":
        return None
    name = os.fsdecode(head.partition(b"(")[2])
    process = Process(pid, fields[19], *_boot_and_namespace())
    return ProcessStatus(process, name, int(fields[1]), int(fields[2]), int(fields[5]), fields[0] in "Tt")


def lineage(pid: int = 0) -> Iterator[ProcessStatus]:
    """Yield the status of a process, by default this one, and then of each of its ancestors."""
    pid = pid or os.getpid()
    with suppress(OSError):
        while pid > 0 and (status := status_of(pid)):
            yield status
            pid = status.parent


def is_alive(process: Process) -> bool | None:
    """Return whether a process still runs, or None if it is not visible, as from inside a sandbox."""
    boot, namespace = _boot_and_namespace()
    if boot and process.boot and boot != process.boot:
        return False
    if namespace != process.namespace:
        return None
    try:
        status = status_of(process.pid)
    except OSError:
        return None
    return status is not None and status.process.started == process.started


def command_lines(group: int) -> list[list[str]]:
    """Return the command line of each process in a process group."""
    import psutil

    lines = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group:
                lines.append(psutil.Process(pid).cmdline())
    return lines


def inherited_environments(variable: str) -> Iterator[dict[str, str]]:
    """Yield the initial environment of this process and of each ancestor, if it has `variable`."""
    environments = _environments_from_proc() if sys.platform == "linux" else _environments_from_psutil()
    return (environment for environment in environments if variable in environment)


def unix_sockets() -> set[str]:
    """Return the Unix socket addresses that Linux lists as bound, even if their files are gone."""
    with suppress(OSError), open("/proc/net/unix", "rb") as table:
        return {os.fsdecode(line.rstrip(b"\n").split(None, 7)[-1]) for line in table}
    return set()


@cache
def _boot_and_namespace() -> tuple[str, str]:
    """Return the boot id and the pid namespace, to which Linux's start times and process ids are relative."""
    boot = namespace = ""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        boot = file.read().strip()
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return boot, namespace


def _status_from_ps(pid: int) -> ProcessStatus | None:
    """Read a process's status from `ps`, since psutil does not report a terminal's foreground group."""
    import subprocess

    argv = ["/bin/ps", "-o", "state=,ppid=,pgid=,tpgid=,lstart=,ucomm=", "-p", str(pid)]
    fields = subprocess.run(argv, capture_output=True, text=True, env={"TZ": "UTC"}).stdout.split()
    if not fields or fields[0].startswith("Z"):
        return None
    process = Process(pid, " ".join(fields[4:9]), "", "")
    parent, group, foreground = map(int, fields[1:4])
    return ProcessStatus(process, " ".join(fields[9:]), parent, group, foreground, fields[0].startswith("T"))


def _environments_from_proc() -> Iterator[dict[str, str]]:
    for status in lineage():
        if status.process.pid > 1:
            with suppress(OSError), open(f"/proc/{status.process.pid}/environ", "rb") as file:
                entries = os.fsdecode(file.read()).split("\0")
                yield dict(entry.partition("=")[::2] for entry in entries)


def _environments_from_psutil() -> Iterator[dict[str, str]]:
    import psutil

    own = psutil.Process()
    for process in (own, *own.parents()):
        with suppress(psutil.Error, OSError):
            yield process.environ()
