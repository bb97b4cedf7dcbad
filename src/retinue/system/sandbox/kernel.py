"""System calls that Python lacks. All is looked up on import, since a forked child may take no lock."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
_FUNCTIONS = {name: getattr(_LIBC, name) for name in ("syscall", "unshare", "mount", "prctl", "capset")}
# The same on every architecture but Alpha and MIPS
_NUMBERS = {
    "open_tree": 428,
    "move_mount": 429,
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}


def call(name: str, *arguments: int | str | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) for each in arguments]
    if name in _NUMBERS:
        result = int(_FUNCTIONS["syscall"](ctypes.c_long(_NUMBERS[name]), *words))
    else:
        result = int(_FUNCTIONS[name](*words))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result
