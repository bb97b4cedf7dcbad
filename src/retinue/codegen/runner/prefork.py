"""Starting the command's worker before the command itself is loaded, so that both get ready at once."""

import atexit
import os
from collections.abc import Sequence
from itertools import pairwise

from retinue.codegen.runner.process import WorkerProcess

_started: list[WorkerProcess] = []


def anticipate(arguments: Sequence[str]) -> None:
    """Start a worker if these arguments of `generate` look as if they need one.

    It is a guess, made before they are parsed. A wrong one costs only time.
    """
    pairs = list(pairwise(arguments))
    generators = [value for flag, value in pairs if flag in ("-g", "--generator")]
    is_new = any(
        not os.path.exists(f"{value}/.retinue") for flag, value in pairs if flag in ("-o", "--output")
    )
    if not _started and (is_new or "--no-cache" in arguments):
        _started.append(WorkerProcess(generators))
        atexit.register(_started[0].close)


def has_head_start() -> bool:
    return bool(_started)


def fresh_worker(generators: Sequence[str], guests: str = "") -> WorkerProcess:
    if guests:  # one that started early has loaded stock generators, and may not read that folder
        while _started:
            _started.pop().close()
        return WorkerProcess(guests=guests)
    return _started.pop() if _started else WorkerProcess(generators)
