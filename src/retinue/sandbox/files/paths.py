"""Showing a run's worktree at the path of the user's checkout, which editable installs and scripts name.

The rest of Retinue knows the worktree by its real path. Paths are translated on their way to the helper,
and on their way back from a model.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from retinue.sandbox.files.layout import read_layout
from retinue.sandbox.files.plan import MOST_LINKS, is_under
from retinue.sandbox.helper.protocol import COPY, LINK, READ, WRITE, Mounts, above
from retinue.sandbox.scope import SandboxScope
from retinue.system.environment import CACHE_VARIABLES, PATH_VARIABLES

_PATH_LISTS = PATH_VARIABLES | CACHE_VARIABLES | {"PATH"}
# These caches go by the times of files, and would pass the checkout's code off as the worktree's.
_COMPILED_CODE = ("CARGO_TARGET_DIR", "PYTHONPYCACHEPREFIX")
_SHADOWED_GIT = "checkout.git"


class WorktreePaths:
    """The implementation of `SandboxPaths`. For a run with no worktree it changes no path."""

    def __init__(self, scope: SandboxScope, *, has_mounts: bool) -> None:
        self.layout = layout = read_layout(scope.private_git)
        self.checkout = layout.checkout if layout else ""
        self.is_mounted = bool(has_mounts and layout and layout.is_mountable)
        """Whether the worktree is at the checkout's path."""
        self._worktree = str(scope.worktree)
        self._shadowed_git = f"{scope.private_git}/{_SHADOWED_GIT}"
        self.shared: dict[str, str] = {}
        """The folders of the worktree that show one of the user's, each with that one."""
        for name in layout.shared if layout and self.is_mounted else ():
            own, source = f"{self._worktree}/{name}", f"{self.checkout}/{name}"
            with suppress(OSError):  # A command may have replaced either, or filled the worktree's.
                if _is_real_folder(own) and _is_real_folder(source) and not os.listdir(own):
                    self.shared[own] = source

    def unmount(self) -> None:
        """Leave the worktree at its own path, since the system has turned out to give no mounts."""
        self.is_mounted, self.shared = False, {}

    def resolve(self, path: str | Path) -> str:
        if not self.is_mounted:
            return os.path.realpath(path)
        seen, steps, links = "", str(path).split("/")[::-1], 0
        while steps:
            step = steps.pop()
            if step in ("", "."):
                continue
            seen = seen.rpartition("/")[0] if step == ".." else self.shown(f"{seen}/{step}")
            if links < MOST_LINKS and os.path.islink(file := self.source(self._real(seen))):
                target, links = os.readlink(file), links + 1
                steps += target.split("/")[::-1]
                seen = "" if target.startswith("/") else seen.rpartition("/")[0]
        return self._real(seen or "/")

    def source(self, real: str) -> str:
        folder = next((each for each in (*above(real), real) if each in self.shared), None)
        return _moved(real, folder, self.shared[folder]) if folder else real

    def shown(self, real: str) -> str:
        """Return the path by which processes know a real one."""
        return _moved(real, self._worktree, self.checkout) if self.is_mounted else real

    def redirect(self, environment: Mapping[str, str]) -> dict[str, str]:
        if not self.layout:
            return dict(environment)
        return {
            name: os.pathsep.join(map(self._redirect, value.split(os.pathsep)))
            if name in _PATH_LISTS
            else value
            for name, value in environment.items()
            if name not in _COMPILED_CODE
        }

    def shown_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return a redirected environment as processes get it."""
        return {
            name: os.pathsep.join(map(self.shown, value.split(os.pathsep))) if name in _PATH_LISTS else value
            for name, value in environment.items()
        }

    def shown_mounts(self, mounts: Mounts, common: Path) -> Mounts:
        """Return the mounts with the worktree over the checkout. `common` is the repository's git folder."""
        shown: Mounts = {self._worktree: (LINK, self.checkout)}
        if is_under(str(common), [self.checkout]):
            shown[self._shadowed_git] = READ, str(common)
        for path, (kind, detail) in mounts.items():
            if is_under(path, [self.checkout]):
                continue
            if (place := self.shown(path)) != path and kind in (READ, WRITE, COPY):
                detail = detail or path
            elif kind == LINK:
                detail = self._unshadowed(os.fsdecode(detail), common)
            shown[place] = kind, detail
        return shown

    def shown_guards(self, guards: Mounts, common: Path) -> Mounts:
        return {self.shown(self._unshadowed(path, common)): guard for path, guard in guards.items()}

    def _unshadowed(self, path: str, common: Path) -> str:
        """Return where a path in the repository's git folder is shown, since the worktree may cover it."""
        is_shadowed = is_under(str(common), [self.checkout])
        return _moved(path, str(common), self._shadowed_git) if is_shadowed else path

    def _real(self, shown: str) -> str:
        return _moved(shown, self.checkout, self._worktree)

    def _redirect(self, path: str) -> str:
        if not os.path.isabs(path):
            return path
        spellings = (os.path.normpath(path), os.path.realpath(path))
        return next((self._real(each) for each in spellings if is_under(each, [self.checkout])), path)


def _moved(path: str, old: str, new: str) -> str:
    return new + path[len(old) :] if is_under(path, [old]) else path


def _is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == path
