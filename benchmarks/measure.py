"""Running a program and reading what it cost."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TypeVar

from benchmarks import BenchmarkError, limits
from benchmarks.report import tell

_LAUNCHER = Path(__file__).with_name("launcher.py")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Measurement:
    started: float
    """On the clock of `now`."""
    wall_seconds: float
    cpu_seconds: float
    """User and system time of the program, its threads and every descendant that was waited for."""
    peak_bytes: float
    """The resident memory of the largest of those processes."""
    stdout: str


def now() -> float:
    """A clock that all processes share."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def measure(
    command: Sequence[str | Path], *, cwd: Path, home: Path, variables: Mapping[str, str] | None = None
) -> Measurement:
    """The command, named by its full path, inherits nothing from this environment and must succeed."""
    environ = {"PATH": os.defpath, "HOME": str(home), "LANG": "C.UTF-8", **(variables or {})}
    with NamedTemporaryFile("r") as report:
        launch = [sys.executable, "-I", "-S", _LAUNCHER, report.name, str(limits.PROGRAM_SECONDS), *command]
        done = subprocess.run(
            launch, cwd=cwd, env=environ, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            said = (done.stdout + done.stderr)[-limits.FAILURE_CHARACTERS :]
            raise BenchmarkError(f"`{shlex.join(map(str, command))}` exited {done.returncode}:\n{said}")
        started, wall, cpu, peak = map(float, report.read().split())
    return Measurement(started, wall, cpu, peak, done.stdout)


def interleave(
    what: str, contenders: Mapping[str, Callable[[], _Result]], repeats: int
) -> dict[str, list[_Result]]:
    """Contenders take turns, so that a busy moment costs them alike. Slow ones are repeated less."""
    tell(f"Measuring {what}")
    results: dict[str, list[_Result]] = {name: [] for name in contenders}
    spent = dict.fromkeys(contenders, 0.0)
    for _ in range(repeats):
        for name, contender in contenders.items():
            if spent[name] < limits.REPEAT_SECONDS:
                started = now()
                results[name].append(contender())
                spent[name] += now() - started
    return results
