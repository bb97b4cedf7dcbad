"""Confinement by Linux namespaces, in which the helper is the first process."""

import ctypes
import fcntl
import os
import resource
import struct
from _socket import AF_INET, AF_INET6, IPPROTO_TCP, SO_REUSEADDR, SOCK_RAW, SOL_SOCKET, socket

from retinue.sandbox.helper import identity, landlock
from retinue.sandbox.helper.isolation import Isolation
from retinue.sandbox.helper.kernel import call, write_setting
from retinue.sandbox.helper.protocol import PRIVATE, WRITE, Mounts
from retinue.sandbox.helper.view import MountTree

_NEW_MOUNTS, _NEW_IPC, _NEW_PROCESSES, _NEW_NETWORK = 0x20000, 0x8000000, 0x20000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP, _ATTACH_FILTER = 0x8914, 1, 26
_DIE_WITH_PARENT, _SET_DUMPABLE, _SIGKILL = 1, 4, 9
# A packet filter for the reset that refuses a connection: its flags are RST and ACK, and its sequence is 0.
_REFUSALS = (
    (0x30, 0, 0, 33),
    (0x15, 0, 3, 0x14),
    (0x20, 0, 0, 24),
    (0x15, 0, 1, 0),
    (0x06, 0, 0, 24),
    (0x06, 0, 0, 0),
)
# Before this version, the limit on process ids is the whole machine's.
_OWN_PID_MAX = (6, 14)
_RESERVED_PIDS = 300


class NamespaceIsolation(Isolation):
    def __init__(self, *, shares_network: bool) -> None:
        """Enter the namespaces. It returns in a child, and the parent exits once they are empty."""
        identity.unshare(_NEW_MOUNTS | _NEW_IPC | _NEW_PROCESSES | (0 if shares_network else _NEW_NETWORK))
        if first := os.fork():
            os.closerange(0, os.sysconf("SC_OPEN_MAX"))
            os.waitpid(first, 0)
            os._exit(0)
        call("prctl", _DIE_WITH_PARENT, _SIGKILL, 0, 0, 0)
        self._shares_network = shares_network
        self._view = MountTree()
        self._writable: list[str] = []

    def set_up(self, mounts: Mounts, ports: list[int], temporary_bytes: int, processes: int) -> list[int]:
        _limit_processes(processes)
        self._view.enter(mounts, temporary_bytes)
        self._writable = [path for path, (kind, _) in mounts.items() if kind in (WRITE, PRIVATE)]
        call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)
        identity.forbid_new_privileges(in_namespace=True)
        if self._shares_network:
            return []
        refusals = _watch_refusals()
        fcntl.ioctl(refusals, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        return [refusals, *(descriptor for port in ports for descriptor in _listen(port))]

    def guard(self, guards: Mounts) -> None:
        self._view.guard(guards)

    def confine_child(self) -> None:
        landlock.restrict(landlock.ABSTRACT_SOCKETS if self._shares_network else 0, self._writable)
        identity.drop_capabilities(in_namespace=True)


def _limit_processes(count: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    limit = count if hard == resource.RLIM_INFINITY else min(count, hard)
    resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))
    release = tuple(
        int(part) for part in os.uname().release.replace("-", ".").split(".")[:2] if part.isdigit()
    )
    setting = "/proc/sys/kernel/pid_max"
    # The first limit does not bind root.
    if not os.geteuid() and release >= _OWN_PID_MAX and os.access(setting, os.W_OK):
        write_setting(setting, b"%d" % min(count + _RESERVED_PIDS, 2**22))


def _watch_refusals() -> int:
    watcher = socket(AF_INET, SOCK_RAW, IPPROTO_TCP)
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in _REFUSALS))
    watcher.setsockopt(SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(_REFUSALS), ctypes.addressof(code)))
    return watcher.detach()


def _listen(port: int) -> list[int]:
    descriptors = []
    for family, address in ((AF_INET, "127.0.0.1"), (AF_INET6, "::1")):
        try:
            listener = socket(family)
            listener.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
            listener.bind((address, port))
            listener.listen(4096)
            descriptors.append(listener.detach())
        except OSError:
            if family == AF_INET:  # Not every machine has IPv6.
                raise
    return descriptors
