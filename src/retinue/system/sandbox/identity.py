"""Who a confined command is: the same user, with no power over its own confinement."""

import os
import struct
from contextlib import suppress
from itertools import count

from retinue.system.sandbox.kernel import call

_NEW_USERS = 0x10000000
_DROP_FROM_BOUNDING_SET, _CAPABILITIES_VERSION = 24, 0x20080522
# Root still works on other users' files. In a namespace it may also own them, and become another user.
_OVERRIDE_MODES, _OVER_FILES_AND_USERS = 0b10, 0b11111011


def unshare(namespaces: int) -> None:
    """Enter these, under a user namespace in which every id stays what it is."""
    user, group = os.geteuid(), os.getegid()
    if user:
        call("unshare", _NEW_USERS | namespaces)
    elif _unshare_with_all_ids(namespaces):
        return
    _write("/proc/self/setgroups", b"deny")
    _write("/proc/self/uid_map", b"%d %d 1" % (user, user))
    _write("/proc/self/gid_map", b"%d %d 1" % (group, group))


def _unshare_with_all_ids(namespaces: int) -> bool:
    """Only a process that stays outside may map more ids than its own."""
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
                _write(f"/proc/{pid}/{name}", b"".join(ranges))
            os._exit(0)
        finally:
            os._exit(1)
    try:
        call("unshare", _NEW_USERS | namespaces)
    finally:
        os.close(go)
        status = os.waitpid(mapper, 0)[1]
    return status == 0


def _write(path: str, content: bytes) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(content)


def drop_capabilities(*, in_namespace: bool) -> None:
    """Otherwise root could take the mounts away again."""
    kept = 0 if os.geteuid() else _OVER_FILES_AND_USERS if in_namespace else _OVERRIDE_MODES
    with suppress(OSError):  # ends past the last one that the kernel knows
        for capability in count():
            if not kept >> capability & 1:
                call("prctl", _DROP_FROM_BOUNDING_SET, capability, 0, 0, 0)
    header = struct.pack("=Ii", _CAPABILITIES_VERSION, 0)
    try:
        call("capset", header, struct.pack("=2I16x", kept, kept))
    except PermissionError:  # a root that never had them
        call("capset", header, bytes(24))
