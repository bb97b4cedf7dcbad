"""Giving this process a view of the files, and a network, of its own."""

import errno
import fcntl
import os
import socket
import stat
import struct
from contextlib import suppress
from itertools import islice

from retinue.system import limits
from retinue.system.sandbox.identity import unshare
from retinue.system.sandbox.kernel import call
from retinue.system.sandbox.layout import Layout, above, is_under

_NEW_MOUNTS, _NEW_IPC, _NEW_NETWORK = 0x20000, 0x8000000, 0x40000000
_READ_ONLY, _NO_SETUID, _NO_DEVICES, _PRIVATE_TREE = 1, 2, 4, 0x44000
_HERE, _CLONE, _NO_FOLLOW, _EMPTY_PATH, _RECURSIVE, _FROM_DESCRIPTOR = -100, 1, 0x100, 0x1000, 0x8000, 4
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

_DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty"))
_DEVICE_LINKS = {
    "ptmx": "pts/ptmx",
    "fd": "/proc/self/fd",
    "stdin": "fd/0",
    "stdout": "fd/1",
    "stderr": "fd/2",
}
# In a scratch folder, the machine's own
_OUTSIDE = ".outside"


def enter(layout: Layout) -> None:
    folder = os.getcwd()
    unshare(_NEW_MOUNTS | _NEW_IPC | (0 if layout.network else _NEW_NETWORK))
    call("mount", 0, "/", 0, _PRIVATE_TREE, 0)
    _View(layout).build()
    # Both still lead into the machine's own view.
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_RDWR), 0)
    if not layout.network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


class _View:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._writable = {path: _copy(path) for path in layout.writable}
        self._covered: dict[str, int] = {}
        """The folders that an empty one now lies over, each with a descriptor of the real one."""

    def build(self) -> None:
        layout = self._layout
        if "/" not in self._writable:
            _freeze(_HERE, "/", _RECURSIVE)
        self._pin()
        hidden = set(layout.hidden)
        for folder in layout.scratch:
            inside = (path.removeprefix(folder) for path in layout.hidden if path.startswith(f"{folder}/"))
            hidden.update(f"{folder}/{_OUTSIDE}{rest}" for rest in inside)
        layers = {
            **dict.fromkeys(layout.scratch, self._scratch),
            **dict.fromkeys(layout.writable, self._open),
            **dict.fromkeys([*layout.read_only, *_DEVICES], self._show),
            **dict.fromkeys(hidden, self._hide),
        }
        self._make_devices()
        for path in sorted(layers.keys() - {"/"}):
            # What has gone meanwhile, or is beyond this user's reach, needs no guard.
            with suppress(FileNotFoundError, NotADirectoryError, _Unreachable):
                layers[path](path)
        for path in self._covered.keys() & {"/dev", *hidden}:
            _freeze(_HERE, path, 0)

    def _pin(self) -> None:
        """Renaming a folder would carry off what is guarded in it, and a mount point cannot be renamed.

        These mounts end up beneath the writable copies, so that files still move between the folders.
        """
        guarded = (*self._layout.read_only, *self._layout.hidden, *self._writable)
        for folder in sorted({folder for path in guarded for folder in above(path)} - self._writable.keys()):
            if is_under(folder, self._writable):
                with suppress(FileNotFoundError):
                    _attach(_copy(folder), folder)

    def _make_devices(self) -> None:
        self._cover("/dev", "755")
        os.mkdir("/dev/shm")
        self._cover("/dev/shm", "1777")
        os.mkdir("/dev/pts")
        call("mount", "devpts", "/dev/pts", "devpts", _NO_SETUID, "newinstance,ptmxmode=666,mode=620")
        for name, target in _DEVICE_LINKS.items():
            os.symlink(target, f"/dev/{name}")

    def _scratch(self, path: str) -> None:
        """The folders that were here stay in sight through links, which cost a tenth of a mount."""
        tree, mounted = self._frozen_copy(path), (*self._layout.read_only, *self._writable)
        os.makedirs(path, exist_ok=True)
        self._cover(path, "1777")
        _attach(tree, f"{path}/{_OUTSIDE}")
        taken = {each.removeprefix(f"{path}/").partition("/")[0] for each in mounted} | {_OUTSIDE}
        with suppress(PermissionError), os.scandir(f"{path}/{_OUTSIDE}") as entries:
            for entry in islice(entries, limits.LINKED_ENTRIES):
                if entry.name not in taken and (entry.is_symlink() or entry.is_dir()):
                    os.symlink(entry.path, f"{path}/{entry.name}")

    def _open(self, path: str) -> None:
        _attach(self._writable[path], path)

    def _show(self, path: str) -> None:
        _attach(self._frozen_copy(path), path)

    def _frozen_copy(self, path: str) -> int:
        cover = next((folder for folder in above(path) if folder in self._covered), None)
        tree = _copy(path[len(cover) + 1 :], self._covered[cover]) if cover else _copy(path)
        _freeze(tree, "", _EMPTY_PATH | _RECURSIVE)
        return tree

    def _hide(self, path: str) -> None:
        if os.path.isdir(path):
            self._cover(path, "555")
        elif os.path.exists(path):
            # Not even root can open a device where devices are switched off.
            tree = _copy("null", self._covered["/dev"])
            _freeze(tree, "", _EMPTY_PATH, _READ_ONLY | _NO_DEVICES)
            _attach(tree, path)

    def _cover(self, path: str, mode: str) -> None:
        self._covered[path] = os.open(path, os.O_PATH)
        call("mount", "tmpfs", path, "tmpfs", _NO_SETUID | _NO_DEVICES, f"mode={mode}")


class _Unreachable(PermissionError):
    pass


def _copy(path: str, start: int = _HERE) -> int:
    try:
        return call("open_tree", start, path, _CLONE | _RECURSIVE | _NO_FOLLOW | os.O_CLOEXEC)
    except PermissionError as error:
        if error.errno == errno.EACCES:
            raise _Unreachable(error.errno, f"{path}: {error.strerror}") from None
        raise


def _freeze(start: int, path: str, flags: int, attributes: int = _READ_ONLY) -> None:
    call("mount_setattr", start, path, flags, struct.pack("=4Q", attributes, 0, 0, 0), 32)


def _attach(tree: int, path: str) -> None:
    try:
        if not os.path.lexists(path):
            is_folder = stat.S_ISDIR(os.fstat(tree).st_mode)
            os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
            if not is_folder:
                os.mknod(path)
        call("move_mount", tree, "", _HERE, path, _FROM_DESCRIPTOR)
    finally:
        os.close(tree)
