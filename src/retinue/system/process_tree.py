"""Finding and killing every process that a command started, even those that detached from it."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from retinue.system import limits

if TYPE_CHECKING:
    import psutil

RUN_VARIABLE = "RETINUE_RUN"
MARKS_VARIABLE = "RETINUE_MARKS"
"""The ids of all runs and commands that a process belongs to, since one Retinue may start another."""


class _ScannedProcess(NamedTuple):
    process: "psutil.Process"
    parent: int
    group: int
    session: int
    marked: bool


class ProcessTree:
    """The processes that carry `mark` or share the `leader`'s session, with their groups and descendants.

    Each process is examined once. With `skip_existing`, for a tree made before its command starts, the
    processes that already exist are skipped, so a quick command that leaves nothing behind costs only two
    listings of the process table.
    """

    def __init__(self, mark: str, *, leader: int | None = None, skip_existing: bool = False) -> None:
        self.mark = mark
        self.leader = leader
        self.is_gone = False
        """Whether every member is known to have exited, so that no search is needed."""
        self._existing = _process_ids() if skip_existing else set()
        self._created = time.monotonic()
        self._examined: set[int] = set()
        self._scanned: dict[int, _ScannedProcess] = {}
        self._members: set[int] = set()

    def send(self, number: signal.Signals) -> None:
        """Find the tree's members and send a signal to each."""
        self._search()
        # Parents first: a shell that outlived its child would go on to its next command.
        for pid in sorted(self._members, key=lambda pid: (pid != self.leader, pid)):
            self._signal(pid, number)

    def alive(self) -> bool:
        """Return whether any member that was found so far still runs."""
        return any(_is_running(self._scanned[pid].process) for pid in self._members)

    def kill(self, seconds: float) -> int:
        """Kill every member, wait up to `seconds` for them to exit, and return their number."""
        self.send(signal.SIGKILL)
        deadline = time.monotonic() + seconds
        while self._members and time.monotonic() < deadline:
            # Only a search made after the last death proves that nothing was forked meanwhile.
            dead, known = not self.alive(), len(self._members)
            self.send(signal.SIGKILL)
            if dead and len(self._members) == known:
                break
            time.sleep(limits.EXIT_POLL_SECONDS)
        return len(self._members)

    def _signal(self, pid: int, number: signal.Signals) -> None:
        import psutil

        with suppress(psutil.Error):
            self._scanned[pid].process.send_signal(number)

    def _search(self) -> None:
        if self.is_gone:
            return
        if time.monotonic() - self._created > limits.PID_REUSE_SECONDS:
            self._existing = set()
        for _ in range(limits.SCAN_ROUNDS):
            if not (new := _process_ids() - self._existing - self._examined):
                break
            self._examined |= new
            self._scanned |= {pid: scanned for pid in new if (scanned := _examine(pid, self.mark))}
        while joined := self._new_members():
            self._members |= joined

    def _new_members(self) -> set[int]:
        """Return the processes that belong to the tree and are not members yet.

        This process and its ancestors are never included.
        """
        pid = os.getpid()
        spared = {pid}
        while pid in self._scanned and self._scanned[pid].parent not in spared:
            pid = self._scanned[pid].parent
            spared.add(pid)
        groups = {self._scanned[pid].group for pid in self._members}
        groups -= {os.getpgrp(), *(self._scanned[pid].group for pid in spared & self._scanned.keys())}
        leaders = self._members | {self.leader}
        return {
            pid
            for pid, seen in self._scanned.items()
            if seen.marked or seen.parent in self._members or seen.group in groups or seen.session in leaders
        } - (self._members | spared)


def _process_ids() -> set[int]:
    if sys.platform == "linux":
        return {int(name) for name in os.listdir("/proc") if name.isdigit()}
    import psutil

    return set(psutil.pids())


def _examine(pid: int, mark: str) -> _ScannedProcess | None:
    import psutil

    try:
        process = psutil.Process(pid)
        parent, group, session = process.ppid(), os.getpgid(pid), os.getsid(pid)
        if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
            return None
    except (psutil.Error, OSError):
        return None
    environment = _environment(process) if session or parent not in (0, 2) else {}  # not a kernel thread
    marked = mark == environment.get(RUN_VARIABLE) or mark in environment.get(MARKS_VARIABLE, "").split()
    return _ScannedProcess(process, parent, group, session, marked)


def _environment(process: "psutil.Process") -> dict[str, str]:
    import psutil

    with suppress(psutil.Error, OSError):
        if environment := process.environ():
            return environment
        # In the middle of exec a process has neither arguments nor an environment.
        deadline = time.monotonic() + limits.EXEC_SECONDS
        while not process.cmdline() and time.monotonic() < deadline:
            time.sleep(limits.EXIT_POLL_SECONDS)
        return process.environ()
    return {}


def _is_running(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def main() -> None:
    """Kill a tree for its watchdog after Retinue has died. The arguments are a mark and maybe a leader."""
    mark, *leader = sys.argv[1:]
    ProcessTree(mark, leader=int(leader[0]) if leader else None).kill(limits.RECOVERY_KILL_SECONDS)
