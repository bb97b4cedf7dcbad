"""Finding a program, and replacing this process with it."""

import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from typing import NoReturn


def search_path(environ: Mapping[str, str]) -> list[str]:
    """Return the folders of PATH without the relative ones, which would let a repository supply a program."""
    return list(filter(os.path.isabs, os.get_exec_path(environ)))


def find_program(name: str, environ: Mapping[str, str]) -> str | None:
    """Return a program's path. It is never relative to the current folder, which a repository controls."""
    name = os.path.expanduser(name)
    if os.sep in name and not os.path.isabs(name):
        return None
    return shutil.which(name, path=os.pathsep.join(search_path(environ)))


def exec_program(argv: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
    """Replace this process with a program, which takes over the terminal, signals and exit status.

    Raises `OSError` if the program cannot be run.
    """
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and a program inherits that
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], list(argv), environ)
