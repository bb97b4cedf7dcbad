"""Opening the programs that the user's environment leads to, and what they need to run.

Nothing in the workspace is followed, since an agent could make it lead anywhere.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from retinue.sandbox.files.plan import MountPlan, is_under
from retinue.sandbox.helper.protocol import READ
from retinue.system.environment import PATH_VARIABLES
from retinue.system.programs import search_path

_LIBRARIES = ("lib", "lib64", "libexec")
# These hold thousands of links, all into the system's own folders.
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_PACKAGE_FILES = ("package.json", "pyproject.toml")
_PACKAGE_DEPTH = 3


class Toolchains:
    def __init__(self, plan: MountPlan) -> None:
        self._plan = plan
        self._searched = set(_SYSTEM_PROGRAMS)

    def show_environment(self, environment: Mapping[str, str]) -> None:
        """Show what is on PATH, the paths in other variables, and Retinue itself."""
        for folder in search_path(environment):
            self._show_programs(folder)
        for name in PATH_VARIABLES & environment.keys():
            for path in environment[name].split(os.pathsep):
                self._plan.show(path)
        self._show_programs(os.path.dirname(sys.executable))
        installed = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
        for path in (sys.base_prefix, str(Path(__file__).parents[3]), *installed):
            self._plan.show(path)

    def show_command(self, command: Sequence[str]) -> None:
        """Show the paths that a command from the user's settings names, and a script's package."""
        plan = self._plan
        paths = [word.partition("=")[2] if word.startswith("-") else word for word in command]
        for path in filter(os.path.exists, filter(os.path.isabs, paths)):
            real = plan.resolve(path)
            if not real or plan.is_wide(real) or real in plan.private:
                continue
            folder = os.path.dirname(real)
            if os.path.isdir(real):
                plan.add(real, READ)
            elif os.path.basename(os.path.dirname(path)) == "bin" or "/node_modules/" in real:
                self._show_programs(os.path.dirname(path))
                self._show_program(real)
            elif plan.is_wide(package := _package_of(folder)) or package in plan.private:
                plan.add(real, READ)
            else:
                plan.add(package, READ)

    def _show_programs(self, folder: str) -> None:
        """Show a folder of programs, the installation around it, and the programs that it links to."""
        real = self._plan.show(folder)
        if not real or real in self._searched:
            return
        self._searched.add(real)
        prefix, name = os.path.split(real)
        if name in ("bin", "sbin"):
            libraries = [path for each in _LIBRARIES if self._plan.show(path := f"{prefix}/{each}")]
            # Without libraries it is a tool's own folder, which often holds a login.
            if libraries and not os.path.lexists(f"{prefix}/.git"):
                self._plan.show(prefix)
        with suppress(OSError), os.scandir(real) as entries:
            for entry in entries:
                if entry.is_symlink() and entry.is_file() and os.access(entry.path, os.X_OK):
                    self._show_program(entry.path)

    def _show_program(self, path: str) -> None:
        if not (real := self._plan.resolve(path)) or is_under(real, ["/usr"]):
            return
        outer, modules, _ = real.partition("/node_modules/")
        self._plan.show(outer + modules)
        if not modules and os.path.basename(folder := os.path.dirname(real)) == "bin":
            self._show_programs(folder)


def _package_of(folder: str) -> str:
    """Return the nearby folder that holds a script's manifest, or else the script's own."""
    for candidate in [Path(folder), *Path(folder).parents][:_PACKAGE_DEPTH]:
        if any((candidate / name).is_file() for name in _PACKAGE_FILES):
            return str(candidate)
    return folder
