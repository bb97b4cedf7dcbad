"""The Linux system calls that Python lacks."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
# These have the same number on every architecture but Alpha and MIPS, and not every libc has them.
_NUMBERS = {
    "open_tree": 428,
    "move_mount": 429,
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}


def call(name: str, *arguments: int | str | bytes) -> int:
    """Make a system call and return its result, or raise `OSError`."""
    words = [ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) for each in arguments]
    if name in _NUMBERS:
        result = int(_LIBC.syscall(ctypes.c_long(_NUMBERS[name]), *words))
    else:
        result = int(getattr(_LIBC, name)(*words))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def write_setting(path: str, content: bytes) -> None:
    """Write a file of /proc, which takes its value in one write."""
    with open(path, "wb", buffering=0) as file:
        file.write(content)
