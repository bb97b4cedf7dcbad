"""Which generators there are, and their source. The host reads it as bytes, and never imports it."""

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
"""Where each file lies, by the path under which the worker gets it."""


class UnreadableGeneratorsError(UsageError):
    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__("bad_generators", message, hint)


class GeneratorCatalog:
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
            if "-" in module and is_free(module):
                hint = f"Rename it to `{module_name(module)}`. The generator is still called `{module}`."
                raise UnreadableGeneratorsError(f"Python cannot import {path} by that name.", hint)
            if is_free(module):
                found[module.replace("_", "-")] = path
        return found

    def check_folder(self) -> None:
        """Before writing there, when it need not exist."""
        if not is_within(self.workspace, folder := os.path.join(self.workspace, OWN_FOLDER)):
            message = f"{OWN_FOLDER} leads to {os.path.realpath(folder)}."
            raise UnreadableGeneratorsError(message, "It must lie in the workspace, and outside .git.")

    def resolve(self, name: str) -> str | None:
        """The name under which to ask the worker for it, or None if there is no such generator."""
        usual = name.replace("_", "-")
        if usual in STOCK or usual in self.own:
            return usual
        return name if self._installed(name) else None

    def suggestion(self, name: str) -> str:
        return suggest(name, {*STOCK, *self.own})

    def is_installed(self, name: str) -> bool:
        """Of a resolved name: whether it is a module of an installed package."""
        return name not in STOCK and name not in self.own

    def files(self, names: Iterable[str]) -> Files:
        """All that is not Retinue's and that these generators may run."""
        files = dict(self.own_files)
        for name in filter(self.is_installed, names):
            for place in self._installed(name):
                files |= files_below(place, os.path.basename(place))
        return files

    def _installed(self, name: str) -> list[str]:
        """Where the top-level package lies, if that module of it speaks of a `GENERATOR`."""
        from importlib.util import find_spec

        top, *inner = parts = name.split(".")
        if not all(map(str.isidentifier, parts)) or top in {*sys.stdlib_module_names, "retinue", "__main__"}:
            return []
        if not (spec := find_spec(top)):  # a name with a dot would have its parents imported
            return []
        places = list(spec.submodule_search_locations or [spec.origin or ""])
        for place in places:
            stem = os.path.join(place.removesuffix(".py"), *inner)
            for path in filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py")):
                if b"GENERATOR" in read_files({path: path})[path]:
                    return places
        return []


def is_free(name: str) -> bool:
    """Whether a generator of the workspace can have this name."""
    return module_name(name).isidentifier() and not name.startswith(("_", "-")) and name != "registry"


def files_below(top: str, label: str, workspace: str | None = None) -> Files:
    """Less hidden files and Python's caches. Given a workspace, a link must stay inside it."""
    files: Files = {}
    pending, room = deque([(top, label)] if os.path.lexists(top) else []), limits.GENERATOR_ENTRIES
    while pending:
        place, name = pending.popleft()
        if workspace and not _is_fair_link(workspace, place):
            hint = "A link may only lead to a folder, or to a file of the same kind, in the workspace."
            raise UnreadableGeneratorsError(f"{name} leads to {os.path.realpath(place)}.", hint)
        try:
            mode = os.stat(place).st_mode
            inside = sorted(os.listdir(place)) if stat.S_ISDIR(mode) else []
        except OSError as error:
            raise UnreadableGeneratorsError(f"Cannot read {name}: {error.strerror}.") from error
        if stat.S_ISREG(mode):
            files[name] = place
        if (room := room - len(inside)) < 0:
            raise UnreadableGeneratorsError(f"{label} holds more than {limits.GENERATOR_ENTRIES:,} files.")
        pending += [(f"{place}/{each}", f"{name}/{each}") for each in inside if not _is_litter(each)]
    return files


def read_files(files: Files) -> dict[str, bytes]:
    contents, room = {}, limits.GENERATOR_BYTES
    for name, place in files.items():
        try:
            with open(place, "rb") as file:
                contents[name] = file.read(min(os.fstat(file.fileno()).st_size, room) + 1)
        except OSError as error:
            raise UnreadableGeneratorsError(f"Cannot read {name}: {error.strerror}.") from error
        if (room := room - len(contents[name])) < 0:
            message = f"With {name}, the generators' files hold more than {limits.GENERATOR_BYTES:,} bytes."
            raise UnreadableGeneratorsError(message)
    return contents


def _is_fair_link(workspace: str, place: str) -> bool:
    """A `key.py` that leads to `.env` would hand that file to a generator."""
    kinds = {os.path.splitext(path)[1] for path in (place, os.path.realpath(place))}
    is_hidden = os.path.basename(os.path.realpath(place)).startswith(".")
    return is_within(workspace, place) and not is_hidden and (len(kinds) == 1 or os.path.isdir(place))


def _is_litter(name: str) -> bool:
    return name.startswith((".", "#")) or name.endswith(("~", ".pyc")) or name == "__pycache__"
