"""Finding the Python environments through which a command in a worktree would run the user's checkout."""

import os
import re
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path

from retinue.sandbox.files.paths import WorktreePaths
from retinue.sandbox.files.protected import repository_of
from retinue.sandbox.files.redaction import read_settings
from retinue.sandbox.scope import SandboxScope
from retinue.system.programs import search_path

_PACKAGES = "lib/python3*/*-packages"
_EDITABLE = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py")


def editable_install(scope: SandboxScope) -> str | None:
    """Return a file that has an active environment import the user's checkout, if there is one.

    It matters only where the worktree is not at the checkout's path. The worktree need not exist yet.
    """
    if not (scope.worktree and scope.repository and (checkout := repository_of(scope.repository))):
        return None
    environ = WorktreePaths(scope, has_mounts=False).redirect(scope.environ)
    prefixes = [
        *map(os.path.dirname, map(os.path.normpath, search_path(environ))),
        *filter(None, map(environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))),
        *(f"{scope.root}/{name}" for name in (".venv", "venv")),
        f"{scope.home}/.local",
    ]
    # Retinue's own folder, and so the worktree, may be inside the checkout.
    named = re.compile(
        rf"""(?<![\w/.-])(?!{re.escape(str(scope.worktree))}){re.escape(str(checkout))}(?![^/'"\s])"""
    )
    files = (file for prefix in dict.fromkeys(prefixes) for file in _packages(prefix))
    editable = (file for file in files if _EDITABLE.fullmatch(os.path.basename(file)))
    return next((file for file in editable if named.search(read_settings(file) or "")), None)


def copied_install(paths: WorktreePaths) -> str | None:
    """Return the record of a package that a shared environment has copied from the checkout, if any."""
    url = re.compile(rf'"{re.escape(Path(paths.checkout).as_uri())}(/[^"]*)?"')
    for folder in paths.shared.values():
        for record in (each for each in _packages(folder) if each.endswith(".dist-info")):
            origin = read_settings(f"{record}/direct_url.json") or ""
            if url.search(origin) and '"dir_info"' in origin and not re.search(r'"editable":\s*true', origin):
                return record
    return None


def worktree_notes(scope: SandboxScope, paths: WorktreePaths) -> Iterator[str]:
    """Yield a note on each way in which a sandbox's commands lack the worktree's code or its dependencies."""
    if paths.is_mounted:
        if record := copied_install(paths):
            yield (
                f"{record} is a copy of your checkout's code, which commands may import instead of the "
                "worktree's. Install it as editable, or use `[worktree] setup` in retinue.toml."
            )
        return
    if paths.layout and paths.layout.shared:
        yield (
            f"Its worktree has no {', '.join(paths.layout.shared[:3])}, since nothing is shared without a "
            "sandbox with namespaces. `[worktree] setup` in retinue.toml can install dependencies there."
        )
    if file := editable_install(scope):
        yield (
            f"Commands may import code from outside the worktree: {file} leads to your checkout. "
            "Deactivate that environment, and have `[worktree] setup` in retinue.toml make one."
        )


def _packages(prefix: str) -> list[str]:
    return glob(f"{escape(prefix)}/{_PACKAGES}/*")
