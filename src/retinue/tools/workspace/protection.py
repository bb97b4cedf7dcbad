"""Refusing a tool's write to git's files or to Retinue's settings."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from retinue.core.ports.tools import ToolContext, ToolError
from retinue.sandbox.files.protected import PROTECTED, is_protected, is_within, real_places
from retinue.tools.workspace.paths import WorkspacePath, locate


def locate_writable(given: str, context: ToolContext) -> WorkspacePath:
    """Locate a path for writing, and refuse one that is protected or read-only."""
    place = locate(given, context)
    if place.root != context.root:
        raise ToolError(
            "read_only",
            f"{place.name} is in a folder that is shared from the user's checkout, which no tool may write. "
            "A command can change it, until the run ends.",
        )
    spelled = os.path.relpath(context.root / given, context.root)
    if any(map(is_protected, f"{spelled}/{place.name}".split("/"))) or any(
        is_within(str(place.path), target) for target in _linked_settings(place.path, context.root)
    ):
        raise ToolError(
            "protected_path",
            f"{given} belongs to git or to Retinue's settings, which no tool may write. "
            "Ask the user to change it.",
        )
    if place.status and not (place.status.st_mode & 0o222 and os.access(place.path, os.W_OK)):
        raise ToolError("read_only", f"{place.name} is read-only. Ask the user whether it may change.")
    return place


def protected_among(names: Iterable[str], root: Path) -> set[str]:
    """Return the protected paths among `names`, which must hold no symlinks. One scan serves them all."""
    targets = list(real_places((str(root / name) for name in PROTECTED), root, [str(root)]))
    return {
        name
        for name in names
        if any(map(is_protected, name.split("/")))
        or any(is_within(f"{root}/{name}", each) for each in targets)
    }


def _linked_settings(path: Path, root: Path) -> Iterator[str]:
    """Yield the real locations of protected files, which symlinks or a `.git` file may put elsewhere."""
    above = [folder for folder in path.parents if folder.is_relative_to(root)]
    return real_places((str(folder / name) for folder in above for name in PROTECTED), root, [str(root)])
