"""Collecting a sandbox's mounts."""

import os
from collections.abc import Iterable

from retinue.sandbox.helper.protocol import COPY, HIDE, LINK, PRIVATE, READ, WRITE, Mounts, above, kind_at

MOST_LINKS = 40
# The sandbox has its own.
_NEVER_SHOWN = ("/proc", "/dev", "/dev/pts", "/dev/shm")
_REAL = (READ, WRITE, COPY)


def is_under(path: str, folders: Iterable[str]) -> bool:
    """Return whether a path is one of the folders, or inside one."""
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


class MountPlan:
    def __init__(self, home: str, writable: Iterable[str], private: Iterable[str]) -> None:
        """`writable` holds the real paths that commands can write, and `private` Retinue's own folders."""
        self.mounts: Mounts = {}
        self.home = os.path.realpath(home)
        self.private = tuple(private)
        self._writable = tuple(writable)

    def add(self, path: str, kind: str, detail: str | bytes = "") -> str | None:
        """Add a mount, and return its real path. The symlinks on the way there are added too."""
        real = self.resolve(path)
        if real == "/":
            for name in set(os.listdir("/")) - {"tmp"}:
                self.add(f"/{name}", kind)
        elif real and real not in _NEVER_SHOWN and self.mounts.get(real, ("",))[0] != WRITE:
            self.mounts[real] = kind, detail
        return real

    def show(self, path: str, kind: str = READ) -> str | None:
        """Add a path that the user did not ask for, unless it is missing or would open too much."""
        if not (os.path.isabs(path) and os.path.exists(path)):
            return None
        real = self.resolve(path)
        if not real or self.is_wide(real) or is_under(real, [*self.private, *self._writable]):
            return None
        return self.add(real, kind) if kind != READ or real not in self.mounts else real

    def is_wide(self, real: str) -> bool:
        """Return whether a folder holds many unrelated things, as the home folder does."""
        wide = (self.home, f"{self.home}/.local/share", f"{self.home}/.config", f"{self.home}/.cache")
        return any(is_under(folder, [real]) for folder in (*wide, "/var/tmp", "/tmp", "/run"))

    def resolve(self, path: str) -> str | None:
        """Return the real path, or None if it leads through a symlink that a command could have made."""
        real, steps, links = "", path.split("/")[::-1], 0
        while steps:
            step = steps.pop()
            if step in ("", "."):
                continue
            real = real.rpartition("/")[0] if step == ".." else f"{real}/{step}"
            if os.path.islink(real):
                if (links := links + 1) > MOST_LINKS or is_under(real, self._writable):
                    return None
                target = os.readlink(real)
                self.mounts[real] = LINK, target
                steps += target.split("/")[::-1]
                real = "" if target.startswith("/") else os.path.dirname(real).rstrip("/")
        return real or "/"

    def is_shown(self, real: str) -> bool:
        """Return whether the sandbox has the machine's own file at this path."""
        return kind_at(real, self.mounts) in _REAL

    def finish(self) -> Mounts:
        """Return the mounts, without those that the one above already gives."""
        kept: Mounts = {}
        for path, (kind, detail) in sorted(self.mounts.items()):
            outer = kind_at(above(path)[-1], kept) if above(path) else None
            is_given = (
                (kind == LINK and outer in _REAL)
                or (kind == READ and not detail and outer in _REAL)
                or (kind in (COPY, WRITE) and not detail and outer == WRITE)
                or (kind == COPY and outer == COPY)
                or (kind == outer and kind in (PRIVATE, HIDE) and not (detail or os.path.isdir(path)))
            )
            if not is_given:
                kept[path] = kind, detail
        return kept
