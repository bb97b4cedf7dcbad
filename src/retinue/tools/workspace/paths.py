"""Resolving a path that a model wrote to a location inside the workspace."""

import os
import stat
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from retinue.core.permissions.secret_files import CAUTION, is_secret
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.sandbox.files.protected import is_within
from retinue.tools import limits
from retinue.tools.text import list_names, printable, printable_name


class WorkspacePath(Struct, frozen=True):
    path: Path
    """The absolute path, with no symlink in it."""
    name: str
    """The path relative to the workspace."""
    status: os.stat_result | None
    """The result of `lstat`, or None if nothing exists there."""
    caution: str | None
    """A warning for the user if the file may hold secrets."""

    @property
    def root(self) -> Path:
        """The folder at which `name` starts. For a worktree's shared folder, it is in the user's checkout."""
        return self.path.parents[self.name.count("/")] if self.name != "." else self.path

    @property
    def is_folder(self) -> bool:
        return self.status is not None and stat.S_ISDIR(self.status.st_mode)


def locate(given: str, context: ToolContext) -> WorkspacePath:
    """Resolve a path, which need not exist. Refuse one outside the workspace or in Retinue's own folders."""
    if len(given) > limits.PATH_CHARACTERS:
        raise ToolError("bad_path", f"A path has at most {limits.PATH_CHARACTERS:,} characters.")
    if "\0" in given or printable(given) != given:
        raise ToolError("bad_path", f"{given!a} has a character that no path can hold.")
    try:
        paths = context.sandboxes.commands.paths if context.worktree else None
        real = (paths.resolve if paths else os.path.realpath)(context.root / given)
        path = Path(paths.source(real) if paths else real)
        if not Path(real).is_relative_to(context.root):
            raise ToolError(
                "outside_workspace",
                f"{given} leads outside the workspace. Give a path relative to its root, such as `.`.",
            )
        if is_private(real, context):
            raise ToolError("private_path", f"{given} is in Retinue's own folder, which no tool may use.")
        # At a loop `realpath` gives up, and leaves the rest of the path unresolved.
        if any(step.is_symlink() for step in (path, *path.parents)):
            raise ToolError("bad_path", f"{given} leads into a loop of symlinks.")
        status = None
        with suppress(FileNotFoundError):
            status = path.lstat()
    except RecursionError:
        raise ToolError("bad_path", f"{given} leads through too many symlinks.") from None
    except OSError as error:
        raise ToolError("bad_path", f"{given} cannot be used: {error.strerror}.") from None
    name = Path(real).relative_to(context.root).as_posix()
    if printable(name) != name:
        raise ToolError("bad_path", f"{given} leads to {printable_name(name)}, whose name is not UTF-8.")
    secret = is_secret(name) or is_secret(os.path.relpath(context.root / given, context.root))
    return WorkspacePath(path, name, status, CAUTION if secret else None)


def locate_existing(given: str, context: ToolContext) -> WorkspacePath:
    """Resolve a path as `locate` does, and refuse one that does not exist."""
    place = locate(given, context)
    if place.status is None:
        raise not_found_error(place, context)
    return place


def require_regular(place: WorkspacePath) -> None:
    if place.is_folder:
        raise ToolError("not_a_file", f"{place.name} is a folder. Use `list` to see its files.")
    if place.status and not stat.S_ISREG(place.status.st_mode):
        raise ToolError("not_a_file", f"{place.name} is a pipe, socket or device, not a regular file.")


def is_private(path: str, context: ToolContext) -> bool:
    """Return whether a path is in one of Retinue's own folders, other than the run's worktree."""
    if context.worktree and is_within(path, str(context.root)):
        return False
    return any(is_within(path, str(folder)) for folder in context.private)


def not_found_error(place: WorkspacePath, context: ToolContext) -> ToolError:
    """Return the error for a path that does not exist, with suggestions of similar names."""
    from difflib import get_close_matches

    names = _names_in(context)
    same = [name for name in names if name.rpartition("/")[2].lower() == place.path.name.lower()]
    near = (same or get_close_matches(place.name, names, limits.SUGGESTIONS, 0.7))[: limits.SUGGESTIONS]
    near = [name for name in near if context.may_read(name)]
    advice = f"Nearest: {list_names(near)}." if near else "Use `list` to see what does."
    return ToolError("not_found", f"{place.name} does not exist. {advice}")


def unreadable_error(place: WorkspacePath, error: OSError) -> ToolError:
    return ToolError("unreadable", f"{place.name} cannot be read: {error.strerror}.")


def _names_in(context: ToolContext) -> list[str]:
    names: list[str] = []
    folders = deque([""])
    while folders and (room := limits.SUGGESTION_ENTRIES - len(names)):
        folder = folders.popleft()
        with suppress(OSError), os.scandir(context.root / folder) as entries:
            for entry in islice(entries, room):
                if not is_private(entry.path, context):
                    names.append(folder + entry.name)
                    if entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "node_mod")):
                        folders.append(f"{folder}{entry.name}/")
    return sorted(names, key=lambda name: (name.count("/"), name))
