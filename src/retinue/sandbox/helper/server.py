"""The helper's loop, which starts processes for Retinue and reports how they end."""

import marshal
import os
import select
import struct
import sys
import time
from _signal import SIG_DFL, SIGCHLD, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ, set_wakeup_fd, signal  # type: ignore
from _socket import CMSG_SPACE, SCM_RIGHTS, SOL_SOCKET, socket

from retinue.sandbox import limits
from retinue.sandbox.helper.isolation import Isolation
from retinue.sandbox.helper.memory import enforce_cap
from retinue.sandbox.helper.protocol import DONE, LIBRARY, NAMESPACES, REPLY, SETUP_FAILED, Mounts
from retinue.system.limits import EXIT_POLL_SECONDS, GRACE_SECONDS


class HelperServer:
    def __init__(self, control: socket, mode: str, *, shares_network: bool) -> None:
        self._control = control
        self._mode = mode
        self._memory_bytes = 0
        self._running: dict[socket, int] = {}
        """The process that each open request has started."""
        self._isolation = _isolation(mode, shares_network)

    def serve(self) -> None:
        """Answer requests until Retinue closes the control socket, or dies."""
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal(SIGCHLD, lambda *_: None)
        signal(SIGINT, SIG_DFL)  # The first process of a namespace gets only the signals that it handles.
        next_check = 0.0
        while True:
            timeout = limits.MEMORY_POLL_SECONDS if self._memory_bytes else None
            sources: list[socket | int] = [self._control, woken, *self._running]
            ready = select.select(sources, [], [], timeout)[0]
            for channel in self._running.keys() & ready:
                self._signal(channel)
            if woken in ready:
                os.read(woken, 4096)
                self._reap()
            if self._control in ready and not self._accept():
                return self._end_processes()
            if self._memory_bytes and time.monotonic() > next_check:
                next_check = time.monotonic() + limits.MEMORY_POLL_SECONDS
                if name := enforce_cap(self._memory_bytes):
                    reply(self._control, DONE, name)

    def _accept(self) -> bool:
        """Answer one request, and return False if there will be no more."""
        try:
            _, ancillary, _, _ = self._control.recvmsg(1, CMSG_SPACE(16))
        except ConnectionError:
            return False
        if not ancillary:
            return False
        descriptors = [number for (number,) in struct.iter_unpack("i", ancillary[0][2])]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel = socket(fileno=descriptors.pop(0))
        try:
            with open(channel.fileno(), "rb", closefd=False) as stream:
                request = marshal.loads(stream.read(int.from_bytes(stream.read(4))))
            if "mounts" in request:
                self._set_up(channel, **request)
            else:
                self._guard_and_start(channel, descriptors, **request)
        except OSError as error:
            reply(channel, SETUP_FAILED, error.strerror or "")
        except EOFError:  # The request was cancelled.
            pass
        for descriptor in descriptors:
            os.close(descriptor)
        if channel not in self._running:
            channel.close()
        return True

    def _set_up(
        self, channel: socket, mounts: Mounts, ports: list[int], memory: int, temporary: int, processes: int
    ) -> None:
        sockets = self._isolation.set_up(mounts, ports, temporary, processes)
        self._memory_bytes = memory if self._mode == NAMESPACES else 0
        reply(channel, DONE, "", sockets)
        for descriptor in sockets:
            os.close(descriptor)

    def _guard_and_start(
        self,
        channel: socket,
        streams: list[int],
        guards: Mounts,
        command: tuple[list[str], str, dict[str, str]] | None,
    ) -> None:
        self._isolation.guard(guards)
        if not command:
            return reply(channel, DONE)
        failures, failure = os.pipe()
        if not (pid := os.fork()):
            self._become(*command, streams, failure)
        os.close(failure)
        if report := os.read(failures, REPLY.size):
            channel.sendall(report)
        else:
            self._running[channel] = pid
            reply(channel, DONE)
        return os.close(failures)

    def _become(
        self, argv: list[str], cwd: str, environment: dict[str, str], streams: list[int], failure: int
    ) -> None:
        """In a new child, run the program, or else write the reply that says why not."""
        is_confined = False
        try:
            os.setsid()
            for number in (SIGPIPE, SIGXFSZ):  # Python ignores them, and a program would inherit that.
                signal(number, SIG_DFL)
            no_input = [os.open(os.devnull, os.O_RDWR)] if len(streams) < 3 else []
            for number, stream in enumerate([*no_input, *streams]):
                os.dup2(stream, number)
            os.chdir(cwd)
            self._isolation.confine_child()
            is_confined = True
            os.execvpe(argv[0], argv, environment)
        except Exception as error:
            number = error.errno if is_confined and isinstance(error, OSError) else None
            os.write(failure, REPLY.pack(number or SETUP_FAILED, os.fsencode(str(error))))
        finally:
            os._exit(127)

    def _signal(self, channel: socket) -> None:
        """Send the signal that Retinue names to a process's group."""
        try:
            if number := channel.recv(1):
                return os.killpg(self._running[channel], number[0])
        except OSError:
            return None
        del self._running[channel]
        return channel.close()

    def _reap(self) -> bool:
        """Report the processes that have exited, and return whether any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                for channel, pid in self._running.items():
                    if pid == ended[0]:
                        reply(channel, os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return False
        return True

    def _end_processes(self) -> None:
        """Ask the namespace's processes to end. The kernel kills the rest when the helper exits."""
        if self._mode == NAMESPACES and os.getpid() == 1 and self._reap():
            os.kill(-1, SIGTERM)
            deadline = time.monotonic() + GRACE_SECONDS
            while self._reap() and time.monotonic() < deadline:
                time.sleep(EXIT_POLL_SECONDS)


def _isolation(mode: str, shares_network: bool) -> Isolation:
    if mode == NAMESPACES:
        from retinue.sandbox.helper.namespaces import NamespaceIsolation

        return NamespaceIsolation(shares_network=shares_network)
    if mode == LIBRARY:
        from retinue.sandbox.helper.library import LibraryIsolation

        return LibraryIsolation(shares_network=shares_network)
    return Isolation()


def reply(channel: socket, number: int, text: str = "", descriptors: list[int] | None = None) -> None:
    rights = (
        [(SOL_SOCKET, SCM_RIGHTS, struct.pack(f"{len(descriptors)}i", *descriptors))] if descriptors else []
    )
    try:
        channel.sendmsg([REPLY.pack(number, os.fsencode(text))], rights)
    except ConnectionError:  # Retinue no longer waits for it.
        return


def main() -> None:
    """Serve the control socket on standard input. The arguments are the mode, and `shared` or `own`."""
    control = socket(fileno=os.dup(0))
    os.dup2(1, 0)
    try:
        server = HelperServer(control, sys.argv[1], shares_network=sys.argv[2] == "shared")
    except OSError as error:
        reply(control, SETUP_FAILED, error.strerror or "")
    else:
        reply(control, DONE)
        server.serve()
    os._exit(0)
