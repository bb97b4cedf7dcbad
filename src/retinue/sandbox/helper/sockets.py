"""Which sockets a process can make without a network namespace.

Landlock allows a TCP port at every address, and not every version covers UDP or Unix sockets. So a
supervisor makes each TCP socket itself, tied to the loopback device, and refuses the other kinds.
"""

import errno
import fcntl
import os
import select
import socket
import struct
from contextlib import suppress

from retinue.system import seccomp
from retinue.system.seccomp import ALLOW, IF_ABOVE, IF_ANY_BIT, IF_EQUAL, LOAD, NO_SUCH_CALL, RETURN

# The numbers of each system call, on x86-64 and on aarch64
_SOCKET, _SOCKETPAIR, _IO_URING_SETUP = (41, 198), (53, 199), 425
# Sending with MSG_FASTOPEN connects, unseen by Landlock. Each call has the position of its flags.
_SENDS = {(44, 206): 3, (46, 211): 2, (307, 269): 3}
_NOTIFY, _UNSUPPORTED, _LAST_CALL = 0x7FC00000, 0x50000 | errno.EOPNOTSUPP, 0x3FFFFFFF
_RECEIVE, _RESPOND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE, _AS_RESULT, _TYPE_BITS = 1, 2, 0xF


def supervise(*, loopback_only: bool, unix: bool) -> None:
    """Return in a child whose sockets this process decides on. `unix` allows Unix sockets."""
    if unix and not loopback_only:
        return
    column = seccomp.column()
    if column is None:
        raise OSError(0, f"sockets cannot be restricted on {os.uname().machine}")
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        with ours, theirs:
            notices = seccomp.install(_filter(column), listens=True)
            socket.send_fds(theirs, [b"."], [notices])
            os.close(notices)
        return
    theirs.close()
    for notices in socket.recv_fds(ours, 1, 1)[1]:
        waiting = select.poll()
        waiting.register(notices, select.POLLIN)
        waiting.register(os.pidfd_open(child), select.POLLIN)
        while waiting.poll() == [(notices, select.POLLIN)]:
            with suppress(OSError):  # The caller was interrupted, or has exited.
                _answer(notices, _SOCKET[column], loopback_only, unix)
    os._exit(0)


def _filter(column: int) -> list[seccomp.Step]:
    steps = [(IF_ABOVE, 0, 1, _LAST_CALL), (RETURN, 0, 0, NO_SUCH_CALL)]
    steps += [(IF_EQUAL, 0, 1, _IO_URING_SETUP), (RETURN, 0, 0, NO_SUCH_CALL)]
    for numbers in (_SOCKET, _SOCKETPAIR):
        steps += [(IF_EQUAL, 0, 1, numbers[column]), (RETURN, 0, 0, _NOTIFY)]
    for numbers, position in _SENDS.items():
        steps += [(IF_EQUAL, 0, 4, numbers[column]), (LOAD, 0, 0, 16 + 8 * position)]
        steps += [
            (IF_ANY_BIT, 0, 1, socket.MSG_FASTOPEN),
            (RETURN, 0, 0, _UNSUPPORTED),
            (RETURN, 0, 0, ALLOW),
        ]
    return [*steps, (RETURN, 0, 0, ALLOW)]


def _answer(notices: int, socket_call: int, loopback_only: bool, unix: bool) -> None:
    notice = bytearray(80)
    fcntl.ioctl(notices, _RECEIVE, notice)
    identifier, number, family, flags, protocol = struct.unpack_from("=Q8xi12xi4xi4xi", notice)
    kind = flags & _TYPE_BITS
    is_tcp = kind == socket.SOCK_STREAM and protocol in (0, socket.IPPROTO_TCP)
    error = errno.EACCES
    if family == socket.AF_UNIX:  # A connected pair of streams can reach nothing else.
        is_pair = number != socket_call and kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
        error = 0 if unix or is_pair else error
    elif family == socket.AF_NETLINK or not loopback_only:
        error = 0
    elif family in (socket.AF_INET, socket.AF_INET6) and number == socket_call and is_tcp:
        try:
            return _hand_over(notices, identifier, family, flags)
        except OSError as failure:
            error = failure.errno or error
    fcntl.ioctl(notices, _RESPOND, struct.pack("=QqiI", identifier, 0, -error, 0 if error else _CONTINUE))
    return None


def _hand_over(notices: int, identifier: int, family: int, flags: int) -> None:
    """Give the caller a TCP socket that is tied to the loopback. Untying it takes a capability."""
    with socket.socket(family, flags) as made:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        request = struct.pack("=Q4I", identifier, _AS_RESULT, made.fileno(), 0, flags & os.O_CLOEXEC)
        fcntl.ioctl(notices, _ADD_DESCRIPTOR, request)
