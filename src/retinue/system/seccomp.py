"""Filters on the system calls of this process and its children."""

import ctypes
import os
import struct
import sys

Step = tuple[int, int, int, int]
"""An instruction: its code, how many steps to skip if its test holds and if not, and its value."""

LOAD, IF_EQUAL, IF_ANY_BIT, IF_ABOVE, RETURN = 0x20, 0x15, 0x45, 0x25, 0x06
ALLOW, DENY, NO_SUCH_CALL = 0x7FFF0000, 0x50000 | 13, 0x50000 | 38

_KILL, _NO_NEW_PRIVILEGES, _SET_FILTER, _NEW_LISTENER = 0x80000000, 38, 1, 8
# For each architecture: its column in tables of call numbers, its identifier, and the number of `seccomp`
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}


def column() -> int | None:
    """Return 0 on x86-64, 1 on aarch64, and None where the numbers of system calls are not known."""
    machine = _MACHINES.get(os.uname().machine)
    return machine[0] if machine and sys.maxsize > 2**32 else None


def install(steps: list[Step], *, listens: bool = False) -> int:
    """Install a filter, whose steps start with the call's number loaded, or raise `OSError`.

    With `listens`, return the descriptor on which the filter's notifications arrive.
    """
    _, machine, number = _MACHINES[os.uname().machine]
    steps = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, machine), (RETURN, 0, 0, _KILL), (LOAD, 0, 0, 0), *steps]
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(*map(ctypes.c_long, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    result = int(
        libc.syscall(*map(ctypes.c_long, (number, _SET_FILTER, _NEW_LISTENER if listens else 0)), program)
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), f"seccomp: {os.strerror(ctypes.get_errno())}")
    return result
