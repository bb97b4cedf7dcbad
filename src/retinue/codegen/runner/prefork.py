"""Starting the command's worker before the command itself is loaded, so that both get ready at once."""

import atexit
import os
from collections.abc import Sequence
from itertools import pairwise

from retinue.codegen.runner.process import WorkerProcess

_started: list[WorkerProcess] = []


def prefork_worker(arguments: Sequence[str]) -> None:
    """Start a worker if these arguments of `generate` look as if they need one.

    This is a guess, made before the arguments are parsed. A wrong guess costs only time.
    """
    pairs = list(pairwise(arguments))
    generators = [value for flag, value in pairs if flag in ("-g", "--generator")]
    is_new = any(
        not os.path.exists(f"{value}/.retinue") for flag, value in pairs if flag in ("-o", "--output")
    )
    if not _started and (is_new or "--no-cache" in arguments):
        _started.append(WorkerProcess(generators))
        atexit.register(_started[0].close)


def has_preforked_worker() -> bool:
    return bool(_started)


def fresh_worker(generators: Sequence[str], plugins: str = "") -> WorkerProcess:
    """Return the preforked worker if it can be used, or else a new one. `plugins` is a folder of plugins."""
    if plugins:  # a preforked worker has loaded stock generators, and may not read that folder
        while _started:
            _started.pop().close()
        return WorkerProcess(plugins=plugins)
    return _started.pop() if _started else WorkerProcess(generators)
