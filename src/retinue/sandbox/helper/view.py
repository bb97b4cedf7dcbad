"""A sandbox's own tree of files, made of mounts. Nothing of the machine is in it unless it is mounted."""

import errno
import os
import stat
import struct

from retinue.sandbox.helper.kernel import call
from retinue.sandbox.helper.protocol import (
    COPY,
    HIDE,
    LINK,
    PRIVATE,
    READ,
    TEXT,
    WRITE,
    Mount,
    Mounts,
    above,
    kind_at,
)

_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_PROGRAMS = 1, 2, 4, 8
_WHOLE_TREE, _UNBINDABLE, _NOT_SHARED, _DETACH, _UNMOUNT_LINK = 0x4000, 0x20000, 0x40000, 2, 8
_HERE, _CLONE, _NO_FOLLOW, _EMPTY_PATH, _RECURSIVE, _FROM_DESCRIPTOR = -100, 1, 0x100, 0x1000, 0x8000, 4
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "ptmx": "pts/ptmx",
    "fd": "/proc/self/fd",
    "stdin": "fd/0",
    "stdout": "fd/1",
    "stderr": "fd/2",
}
# The new tree is built here, since every machine has this folder and no sandbox shows it.
_STAGE = "/dev/pts"
# The sources of mounts are kept here, under a cover.
_STORE = "/.sandbox"
# A path that has gone meanwhile, or that is beyond this user's reach, needs no mount.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EROFS)


class MountTree:
    """Builds the tree, moves this process into it, and keeps the guards on it."""

    def __init__(self) -> None:
        """Make the first mounts, which fail on a system that gives a namespace and no use of it."""
        call("mount", 0, "/", 0, _WHOLE_TREE | _NOT_SHARED, 0)
        _mount_memory(_STAGE, "mode=755")
        call("mount", 0, _STAGE, 0, _UNBINDABLE, 0)
        os.mkdir(f"{_STAGE}/proc")
        # The kernel lets the real root change its settings from any namespace.
        flags = _NO_SETUID | _NO_DEVICES | _NO_PROGRAMS | (0 if os.geteuid() else _READ_ONLY)
        call("mount", "proc", f"{_STAGE}/proc", "proc", flags, 0)
        os.mkdir(_STAGE + _STORE)
        _mount_memory(_STAGE + _STORE, "mode=755")
        self._store = os.open(_STAGE + _STORE, os.O_PATH)
        self._names = 0
        self._mounts: Mounts = {}
        self._guards: Mounts = {}
        self._pinned: set[str] = set()

    def enter(self, mounts: Mounts, temporary_bytes: int) -> None:
        """Build the tree, and make it this process's root."""
        self._mounts = mounts
        os.mkdir("private", dir_fd=self._store)
        _mount_memory(f"{_STAGE}{_STORE}/private", f"mode=755,size={temporary_bytes}")
        self._make_devices()
        hidden = []
        for path, mount in sorted(mounts.items()):
            if self._place(path, mount, _STAGE) and mount[0] == HIDE:
                hidden.append(path)
        for path in hidden:  # Until now, deeper mounts needed their mount points made in these.
            _freeze(_HERE, _STAGE + path, _NO_FOLLOW)
        call("mount", "tmpfs", _STAGE + _STORE, "tmpfs", _READ_ONLY, "mode=0")
        os.chdir(_STAGE)
        call("pivot_root", ".", ".")
        call("umount2", ".", _DETACH)
        os.chdir("/")
        call("mount", 0, "/", 0, _NOT_SHARED, 0)
        _freeze(_HERE, "/", 0)

    def guard(self, guards: Mounts) -> None:
        """Make these the read-only mounts over the tree.

        Saving a file outside by renaming another over it removes its mount, so each is checked again.
        """
        for path, (kind, _) in self._guards.items():
            while guards.get(path, ("",))[0] != kind and _is_guarded(path):
                call("umount2", path, _DETACH | _UNMOUNT_LINK)
        missing = {
            path: mount
            for path, mount in guards.items()
            if self._guards.get(path) != mount or not _is_guarded(path)
        }
        for folder in sorted({folder for path in missing for folder in above(path)} - self._pinned):
            if folder not in self._mounts and kind_at(folder, self._mounts | guards) == WRITE:
                self._pin(folder)
        for path, mount in sorted(missing.items()):
            if os.path.lexists(path) and self._place(path, mount, ""):
                _freeze(_HERE, path, _NO_FOLLOW)
        self._guards = guards

    def _pin(self, folder: str) -> None:
        """Keep a folder from being renamed, which would carry off what is guarded in it.

        A mount point cannot be renamed. The mount is made out of sight, so that files still move in and out.
        """
        parent, name = os.path.split(folder)
        if os.path.isdir(folder):
            copy = self._new_folder()
            _attach(_clone(parent), copy, self._store)
            _attach(_clone(self._new_folder(), self._store), f"{copy}/{name}", self._store)
            self._pinned.add(folder)

    def _make_devices(self) -> None:
        os.makedirs(f"{_STAGE}/dev/pts")
        options = "newinstance,ptmxmode=666,mode=620"
        call("mount", "devpts", f"{_STAGE}/dev/pts", "devpts", _NO_SETUID, options)
        for name in _DEVICES:
            self._place(f"/dev/{name}", (READ, ""), _STAGE)
        for name, target in _DEVICE_LINKS.items():
            os.symlink(target, f"{_STAGE}/dev/{name}")

    def _place(self, path: str, mount: Mount, root: str) -> bool:
        """Mount what `path` is to show in the tree at `root`, and return whether that was needed."""
        kind, detail = mount
        target = root + path
        try:
            if not os.path.lexists(target):
                os.makedirs(os.path.dirname(target), exist_ok=True)
            if kind == LINK:
                os.symlink(detail, target)
                return True
            tree = self._tree_for(path, kind, detail, target)
            if not os.path.lexists(target):
                (os.mkdir if stat.S_ISDIR(os.fstat(tree).st_mode) else os.mknod)(target)
        except OSError as error:
            if error.errno in _ABSENT:
                return False
            raise OSError(error.errno, f"{path}: {error.strerror}") from None
        _attach(tree, target, _HERE)
        return True

    def _tree_for(self, path: str, kind: str, detail: str | bytes, target: str) -> int:
        if kind == WRITE or (kind == PRIVATE and detail):
            return _clone(detail or path)
        if kind == COPY and (overlay := self._overlay(detail or path)):
            return _clone(overlay, self._store)
        # With no overlay, an empty cache still works, and so does a read-only folder of dependencies.
        if kind == PRIVATE or (kind == COPY and not detail):
            return _clone(
                self._new_folder("private/", 0o1777 if path.endswith("/tmp") else 0o755), self._store
            )
        if kind == HIDE and (os.path.isdir(target) or not os.path.lexists(target)):
            return _clone(self._new_folder(), self._store)
        if kind == HIDE:  # Not even root can open a device where devices are switched off.
            tree, attributes = _clone("/dev/null"), _READ_ONLY | _NO_DEVICES
        elif kind == TEXT:
            tree, attributes = _clone(self._new_file(os.fsencode(detail)), self._store), _READ_ONLY
        else:
            tree, attributes = _clone(detail or path), _READ_ONLY
        _freeze(tree, "", _EMPTY_PATH | _RECURSIVE, attributes)
        return tree

    def _overlay(self, path: str | bytes) -> str | None:
        """Return a folder of the store that shows a real one, and keeps all changes to itself."""
        merged, upper, work = (self._new_folder("private/") for _ in range(3))
        store, lower = _STAGE + _STORE, os.open(path, os.O_PATH)  # Its path may hold `,` or `:`.
        options = f"lowerdir=/proc/self/fd/{lower},upperdir={store}/{upper},workdir={store}/{work},userxattr"
        try:
            call("mount", "overlay", f"{store}/{merged}", "overlay", _NO_SETUID | _NO_DEVICES, options)
        except OSError:  # Not every file system can be overlaid.
            return None
        finally:
            os.close(lower)
        return merged

    def _new_folder(self, prefix: str = "", mode: int = 0o755) -> str:
        self._names += 1
        os.mkdir(name := f"{prefix}{self._names}", dir_fd=self._store)
        os.chmod(name, mode, dir_fd=self._store)
        return name

    def _new_file(self, content: bytes) -> str:
        self._names += 1
        name = str(self._names)
        with open(os.open(name, os.O_WRONLY | os.O_CREAT, 0o644, dir_fd=self._store), "wb") as file:
            file.write(content)
        return name


def _mount_memory(path: str, options: str) -> None:
    call("mount", "tmpfs", path, "tmpfs", _NO_SETUID | _NO_DEVICES, options)


def _clone(path: str | bytes, start: int = _HERE) -> int:
    return call("open_tree", start, path, _CLONE | _RECURSIVE | _NO_FOLLOW | os.O_CLOEXEC)


def _attach(tree: int, path: str, start: int) -> None:
    try:
        call("move_mount", tree, "", start, path, _FROM_DESCRIPTOR)
    finally:
        os.close(tree)


def _freeze(start: int, path: str, flags: int, attributes: int = _READ_ONLY) -> None:
    call("mount_setattr", start, path, flags, struct.pack("=4Q", attributes, 0, 0, 0), 32)


def _is_guarded(path: str) -> bool:
    """Return whether a guard is still mounted at a path. Only a mount point can be made read-only."""
    try:
        _freeze(_HERE, path, _NO_FOLLOW)
    except OSError:
        return False
    return True
