"""The user and capabilities of a sandboxed process: the same user, who cannot undo the sandbox."""

import os
import struct

from retinue.sandbox.helper.kernel import call, write_setting

_NEW_USERS = 0x10000000
_DROP_FROM_BOUNDING_SET, _NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 24, 38, 0x20080522
# Root can still use other users' files. In a namespace it can also own them, and become another user.
_OVERRIDE_MODES, _OVER_FILES_AND_USERS = 0b10, 0b11111011


def unshare(namespaces: int) -> None:
    """Enter these namespaces, under a user namespace in which every id keeps its number."""
    user, group = os.geteuid(), os.getegid()
    if user:
        call("unshare", _NEW_USERS | namespaces)
    elif _unshare_with_all_ids(namespaces):
        return
    write_setting("/proc/self/setgroups", b"deny")
    write_setting("/proc/self/uid_map", b"%d %d 1" % (user, user))
    write_setting("/proc/self/gid_map", b"%d %d 1" % (group, group))


def _unshare_with_all_ids(namespaces: int) -> bool:
    """Unshare while a child maps every id, which only a process outside may do. Return whether it did."""
    pid, (wait, go) = os.getpid(), os.pipe()
    if not (mapper := os.fork()):
        try:
            os.close(go)
            os.read(wait, 1)
            for name in ("uid_map", "gid_map"):
                with open(f"/proc/self/{name}", "rb") as own:
                    ranges = [
                        b"%b %b %b\n" % (first, first, size) for first, _, size in map(bytes.split, own)
                    ]
                write_setting(f"/proc/{pid}/{name}", b"".join(ranges))
            os._exit(0)
        finally:
            os._exit(1)
    try:
        call("unshare", _NEW_USERS | namespaces)
    finally:
        os.close(go)
        os.close(wait)
        status = os.waitpid(mapper, 0)[1]
    return status == 0


def forbid_new_privileges(*, in_namespace: bool) -> None:
    """Keep this process's children from gaining capabilities, by `sudo` or by being root."""
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    kept = _kept(in_namespace)
    try:
        for capability in range(64):
            if not kept >> capability & 1:
                call("prctl", _DROP_FROM_BOUNDING_SET, capability, 0, 0, 0)
    except OSError:  # The kernel knows no further one, or this user has none to drop.
        return


def drop_capabilities(*, in_namespace: bool) -> None:
    """Drop the capabilities with which this process could remove a mount."""
    header, kept = struct.pack("=Ii", _CAPABILITIES_VERSION, 0), _kept(in_namespace)
    try:
        call("capset", header, struct.pack("=2I16x", kept, kept))
    except PermissionError:  # This root never had those that it would keep.
        call("capset", header, bytes(24))


def _kept(in_namespace: bool) -> int:
    if os.geteuid():
        return 0
    return _OVER_FILES_AND_USERS if in_namespace else _OVERRIDE_MODES
