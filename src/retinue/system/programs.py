"""Finding a program, and becoming it."""

import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from typing import NoReturn


def search_path(environ: Mapping[str, str]) -> list[str]:
    """PATH without its relative folders, which would let a repository supply a program."""
    return list(filter(os.path.isabs, os.get_exec_path(environ)))


def find_program(name: str, environ: Mapping[str, str]) -> str | None:
    """Never relative to the current folder, for the same reason."""
    name = os.path.expanduser(name)
    if os.sep in name and not os.path.isabs(name):
        return None
    return shutil.which(name, path=os.pathsep.join(search_path(environ)))


def become(argv: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
    """The terminal, the signals and the exit status are then the program's own. Raises `OSError`."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and a program inherits that
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], list(argv), environ)
