"""Finding generators and their source. The host reads the source as bytes, and never imports it."""

import os
import stat
import sys
from collections import deque
from collections.abc import Iterable
from functools import cached_property

from retinue.codegen.generators import registry
from retinue.codegen.generators.registry import OWN_FOLDER, STOCK, module_name
from retinue.codegen.runner import limits
from retinue.codegen.runner.places import is_within
from retinue.core.errors import UsageError, suggest

STOCK_FOLDER = os.path.dirname(registry.__file__)
Files = dict[str, str]
"""Each file's path on disk, by the path under which the worker gets it."""


class UnreadableGeneratorsError(UsageError):
    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__("bad_generators", message, hint)


class GeneratorCatalog:
    """The generators that a workspace can use: stock ones, its own, and those of installed packages."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace

    @cached_property
    def own_files(self) -> Files:
        return files_below(os.path.join(self.workspace, OWN_FOLDER), OWN_FOLDER, self.workspace)

    @cached_property
    def own(self) -> dict[str, str]:
        """The main file of each of the workspace's generators. A name that starts with `_` is shared code."""
        found = {}
        for path in sorted(self.own_files):  # a package comes last, and wins as it does in Python
            module = path.removeprefix(f"{OWN_FOLDER}/").removesuffix("/__init__.py").removesuffix(".py")
            if not path.endswith(".py") or "/" in module or module.startswith("_"):
                continue
            if "-" in module and is_valid_name(module):
                hint = f"Rename it to `{module_name(module)}`. The generator is still called `{module}`."
                raise UnreadableGeneratorsError(f"Python cannot import {path} by that name.", hint)
            if is_valid_name(module):
                found[module.replace("_", "-")] = path
        return found

    def check_folder(self) -> None:
        """Raise an error unless the generators' folder, which need not exist yet, is safe to write to."""
        folder = os.path.join(self.workspace, OWN_FOLDER)
        if not is_within(self.workspace, folder):
            message = f"{OWN_FOLDER} leads to {os.path.realpath(folder)}."
            raise UnreadableGeneratorsError(message, "It must lie in the workspace, and outside .git.")

    def resolve(self, name: str) -> str | None:
        """Return the name by which the worker knows a generator, or None if there is no such generator."""
        canonical = name.replace("_", "-")
        if canonical in STOCK or canonical in self.own:
            return canonical
        return name if self._installed(name) else None

    def suggestion(self, name: str) -> str:
        return suggest(name, {*STOCK, *self.own})

    def is_installed(self, name: str) -> bool:
        """Return whether a resolved name is a module of an installed package."""
        return name not in STOCK and name not in self.own

    def files(self, names: Iterable[str]) -> Files:
        """Return all the files, apart from Retinue's own, that these generators may run."""
        files = dict(self.own_files)
        for name in filter(self.is_installed, names):
            for location in self._installed(name):
                files |= files_below(location, os.path.basename(location))
        return files

    def _installed(self, name: str) -> list[str]:
        """Return the top-level package's paths, if the module `name` in it mentions a `GENERATOR`."""
        from importlib.util import find_spec

        top, *inner = parts = name.split(".")
        if not all(map(str.isidentifier, parts)) or top in {*sys.stdlib_module_names, "retinue", "__main__"}:
            return []
        if not (spec := find_spec(top)):  # a name with a dot would have its parents imported
            return []
        locations = list(spec.submodule_search_locations or [spec.origin or ""])
        for location in locations:
            stem = os.path.join(location.removesuffix(".py"), *inner)
            for path in filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py")):
                if b"GENERATOR" in read_files({path: path})[path]:
                    return locations
        return []


def is_valid_name(name: str) -> bool:
    """Return whether a generator of the workspace can have this name."""
    return module_name(name).isidentifier() and not name.startswith(("_", "-")) and name != "registry"


def files_below(top: str, label: str, workspace: str | None = None) -> Files:
    """Return the files below `top`, named from `label` on, without hidden files, backups and caches.

    If `workspace` is given, every link must stay inside it.
    """
    files: Files = {}
    pending = deque([(top, label)] if os.path.lexists(top) else [])
    room = limits.GENERATOR_ENTRIES
    while pending:
        location, name = pending.popleft()
        if workspace and not _is_allowed_link(workspace, location):
            hint = "A link may only lead to a folder, or to a file of the same kind, in the workspace."
            raise UnreadableGeneratorsError(f"{name} leads to {os.path.realpath(location)}.", hint)
        try:
            mode = os.stat(location).st_mode
            inside = sorted(os.listdir(location)) if stat.S_ISDIR(mode) else []
        except OSError as error:
            raise UnreadableGeneratorsError(f"Cannot read {name}: {error.strerror}.") from error
        if stat.S_ISREG(mode):
            files[name] = location
        room -= len(inside)
        if room < 0:
            raise UnreadableGeneratorsError(f"{label} holds more than {limits.GENERATOR_ENTRIES:,} files.")
        pending += [(f"{location}/{each}", f"{name}/{each}") for each in inside if not _is_ignored(each)]
    return files


def read_files(files: Files) -> dict[str, bytes]:
    contents, room = {}, limits.GENERATOR_BYTES
    for name, location in files.items():
        try:
            with open(location, "rb") as file:
                contents[name] = file.read(min(os.fstat(file.fileno()).st_size, room) + 1)
        except OSError as error:
            raise UnreadableGeneratorsError(f"Cannot read {name}: {error.strerror}.") from error
        room -= len(contents[name])
        if room < 0:
            message = f"With {name}, the generators' files hold more than {limits.GENERATOR_BYTES:,} bytes."
            raise UnreadableGeneratorsError(message)
    return contents


def _is_allowed_link(workspace: str, location: str) -> bool:
    """Return whether a path leads to a visible folder, or file of the same extension, in the workspace.

    Otherwise a `key.py` that links to `.env` would hand that file to a generator.
    """
    kinds = {os.path.splitext(path)[1] for path in (location, os.path.realpath(location))}
    is_hidden = os.path.basename(os.path.realpath(location)).startswith(".")
    return is_within(workspace, location) and not is_hidden and (len(kinds) == 1 or os.path.isdir(location))


def _is_ignored(name: str) -> bool:
    return name.startswith((".", "#")) or name.endswith(("~", ".pyc")) or name == "__pycache__"
