"""The environment of an extension's commands and hooks, and why one could not start."""

import errno
import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from retinue.config.extensions.store import Installed, Store
from retinue.services.context.app import AppContext


def environment(app: AppContext, extension: Installed, inherited: Mapping[str, str]) -> dict[str, str]:
    store = Store(app.folders)
    folder, data = store.folder(extension), store.data(extension.name)
    with suppress(OSError):
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
    companions = [str(folder / extension.manifest.programs)] if extension.manifest.programs else []
    # The last folder holds `retinue`, for a user who starts it by its path.
    path = [*companions, *os.get_exec_path(inherited), os.path.dirname(sys.executable)]
    return {
        **inherited,
        **({"RETINUE_HOME": str(app.folders.state)} if app.environ.get("RETINUE_HOME") else {}),
        "PATH": os.pathsep.join(path),
        "RETINUE_EXTENSION_FOLDER": str(folder),
        "RETINUE_EXTENSION_DATA": str(data),
    }


def start_failure_reason(program: str | os.PathLike[str], error: OSError) -> str:
    """Explain why a program could not start. The system's message misleads for the two usual causes."""
    if error.errno == errno.ENOEXEC:
        return "it has no `#!` line, and is not a program for this machine"
    if error.errno == errno.ENOENT and os.path.exists(program):
        return "the interpreter that its first line names is missing"
    return error.strerror or str(error)
