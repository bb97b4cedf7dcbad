"""Confines this process permanently to computing, reading some folders and using its open descriptors."""

import _thread
import ctypes
import os
import resource
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress

from retinue.system import seccomp
from retinue.system.seccomp import ALLOW, DENY, IF_ABOVE, IF_ANY_BIT, IF_EQUAL, LOAD, NO_SUCH_CALL, RETURN

_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS, _SIGKILL = 1, 38, 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ_FILE, _READ_FOLDER = 1 << 2, 1 << 3
# The number of file access rights in each version of Landlock
_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}

# The numbers of each system call, on x86-64 and on aarch64
_ALLOWED = {
    "read": (0, 63),
    "write": (1, 64),
    "close": (3, 57),
    "stat": (4, None),
    "fstat": (5, 80),
    "lstat": (6, None),
    "lseek": (8, 62),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "brk": (12, 214),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "pread64": (17, 67),
    "readv": (19, 65),
    "writev": (20, 66),
    "sched_yield": (24, 124),
    "mremap": (25, 216),
    "madvise": (28, 233),
    "nanosleep": (35, 101),
    "getpid": (39, 172),
    "exit": (60, 93),
    "uname": (63, 160),
    "getcwd": (79, 17),
    "readlink": (89, None),
    "gettimeofday": (96, 169),
    "getrusage": (98, 165),
    "sigaltstack": (131, 132),
    "gettid": (186, 178),
    "futex": (202, 98),
    "sched_getaffinity": (204, 123),
    "getdents64": (217, 61),
    "restart_syscall": (219, 128),
    "clock_gettime": (228, 113),
    "clock_nanosleep": (230, 115),
    "exit_group": (231, 94),
    "newfstatat": (262, 79),
    "readlinkat": (267, 78),
    "set_robust_list": (273, 99),
    "getrandom": (318, 278),
    "statx": (332, 291),
    "rseq": (334, 293),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CLONE3, _CLONE_THREAD, _F_SETFL = 435, 0x10000, 4
# System calls that are judged by one argument. Each has its numbers, the argument's position, a test, the
# value to test against, and the action if the test holds and if it does not.
_GUARDED = {
    "open": ((2, None), 1, IF_ANY_BIT, _WRITING, DENY, ALLOW),
    "openat": ((257, 56), 2, IF_ANY_BIT, _WRITING, DENY, ALLOW),
    "clone": ((56, 220), 0, IF_ANY_BIT, _CLONE_THREAD, ALLOW, DENY),
    "fcntl": ((72, 25), 1, IF_ABOVE, _F_SETFL, DENY, ALLOW),
}


def confine(readable: Iterable[str], *, cpu_seconds: int, memory_bytes: int) -> dict[str, int]:
    """Confine this process, and return the restrictions that the system enforces, with their values.

    It must be called before any thread starts.
    """
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_FSIZE, 0)
    enforced = {
        "cpu_seconds": _lower(resource.RLIMIT_CPU, cpu_seconds),
        "memory_bytes": _lower(resource.RLIMIT_AS, memory_bytes),
    }
    if sys.platform == "linux" and _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0:
        enforced |= {"landlock": _restrict_files(readable), "seccomp": _restrict_calls()}
    return {name: value for name, value in enforced.items() if value}


def die_with(parent: int) -> None:
    """Have this process killed when the one that started it ends."""
    if sys.platform == "linux":
        _call("prctl", _PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
    else:
        import select

        def watch() -> None:
            with suppress(ProcessLookupError):
                end = select.kevent(parent, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)
                select.kqueue().control([end], 1)
            os._exit(1)

        _thread.start_new_thread(watch, ())
    if os.getppid() != parent:
        os._exit(1)


def _lower(kind: int, limit: int) -> int | None:
    """Lower a resource limit to at most `limit`, and return the new value, or None on failure."""
    with suppress(ValueError, OSError):
        limit = min(each for each in (limit, *resource.getrlimit(kind)) if each != resource.RLIM_INFINITY)
        resource.setrlimit(kind, (limit, limit))
        return limit
    return None


def _call(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return int(getattr(ctypes.pythonapi, function)(*words))


def _restrict_files(readable: Iterable[str]) -> bool:
    """Use Landlock to deny all file access but reading `readable`, and return whether that worked."""
    version = _call("syscall", _CREATE_RULESET, 0, 0, 1)
    if version < 1:
        return False
    handled = (1 << _RIGHTS[min(version, max(_RIGHTS))]) - 1
    rules = _call("syscall", _CREATE_RULESET, struct.pack("=Q", handled), 8, 0)
    if rules < 0:
        return False
    for path in readable:
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY)
            rights = _READ_FILE | _READ_FOLDER if os.path.isdir(path) else _READ_FILE
            _call("syscall", _ADD_RULE, rules, 1, struct.pack("=Qi", rights, descriptor), 0)
            os.close(descriptor)
    restricted = _call("syscall", _RESTRICT_SELF, rules, 0) == 0
    os.close(rules)
    return restricted


def _restrict_calls() -> bool:
    """Install the seccomp filter, and return whether that worked."""
    if (column := seccomp.column()) is None:
        return False
    steps = []
    for numbers in _ALLOWED.values():
        if (number := numbers[column]) is not None:
            steps += [(IF_EQUAL, 0, 1, number), (RETURN, 0, 0, ALLOW)]
    for numbers, position, test, value, if_so, if_not in _GUARDED.values():
        if (number := numbers[column]) is not None:
            steps += [(IF_EQUAL, 0, 4, number), (LOAD, 0, 0, 16 + 8 * position), (test, 0, 1, value)]
            steps += [(RETURN, 0, 0, if_so), (RETURN, 0, 0, if_not)]
    # A filter cannot see the flags of clone3. On ENOSYS, libc falls back to clone.
    steps += [(IF_EQUAL, 0, 1, _CLONE3), (RETURN, 0, 0, NO_SUCH_CALL), (RETURN, 0, 0, DENY)]
    with suppress(OSError):
        return seccomp.install(steps) == 0
    return False
