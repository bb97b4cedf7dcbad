"""Learning from Linux's inotify which folders have changed, so that the others need no look."""

import ctypes
import os
import struct
import sys
from contextlib import suppress

_LIBC = ctypes.CDLL(None)
# Writing, changing attributes, closing after a write, moving, creating and deleting
_CHANGES, _OVERFLOW = 0xFCE, 0x4000
_EVENT = struct.Struct("iIII")
# ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS and F2FS. On a shared one, other machines' changes are not reported.
_LOCAL = (0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010)


class FolderWatch:
    """A folder that cannot be watched always counts as changed."""

    def __init__(self) -> None:
        self._descriptor = (
            _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        )
        self._names: dict[int, bytes] = {}
        self._inodes: dict[bytes, int] = {}
        self._local: dict[int, bool] = {}
        self.is_complete = self._descriptor >= 0
        """Whether every folder that was added is watched."""

    def add(self, name: bytes, opened: int, status: os.stat_result) -> None:
        """Watch an open folder under a name, unless that is done."""
        if self.is_complete and self._inodes.get(name) != status.st_ino:
            number = _LIBC.inotify_add_watch(self._descriptor, b"/proc/self/fd/%d" % opened, _CHANGES)
            self._inodes.pop(self._names.get(number, name), None)  # It may have been moved.
            self._names[number], self._inodes[name] = name, status.st_ino
            self.is_complete = number >= 0 and self._is_local(opened, status.st_dev)

    def has(self, name: bytes, status: os.stat_result) -> bool:
        return self._inodes.get(name) == status.st_ino

    def take_changed(self) -> set[bytes] | None:
        """Return the names of the folders that have changed since the last time, or None if any may have."""
        changed: set[bytes] = set()
        with suppress(BlockingIOError):
            while self.is_complete and (events := os.read(self._descriptor, 1 << 20)):
                at = 0
                while at < len(events):
                    number, kind, _, size = _EVENT.unpack_from(events, at)
                    at += _EVENT.size + size
                    # A folder that has gone is no longer watched, and a new one may get its inode.
                    forgotten = list(self._inodes) if kind & _OVERFLOW else [self._names.get(number, b"")]
                    changed.update(forgotten)
                    for name in forgotten:
                        self._inodes.pop(name, None)
        return changed if self.is_complete else None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self.is_complete = -1, False

    def _is_local(self, opened: int, device: int) -> bool:
        if device not in self._local:
            _LIBC.fstatfs(opened, facts := ctypes.create_string_buffer(256))
            self._local[device] = struct.unpack_from("L", facts)[0] in _LOCAL
        return self._local[device]
