"""Starting a command in its sandbox.

The child confines itself between fork and exec. So no second interpreter starts, and nothing stands
between Retinue and the command to change its process id, its signals or its exit status.
"""

import asyncio
import os
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import cache
from typing import NamedTuple

from retinue.system import limits
from retinue.system.bridge import CALLBACK_VARIABLE, address_of
from retinue.system.sandbox import identity, landlock, namespaces, port_forwarding
from retinue.system.sandbox.kernel import call
from retinue.system.sandbox.layout import Layout

_NO_NEW_PRIVILEGES = 38


class Support(NamedTuple):
    refusal: str | None
    """Why there are no namespaces."""
    landlock: int


class Sandbox(NamedTuple):
    environment: Mapping[str, str]
    prepare: Callable[[], None]


class SandboxError(Exception):
    """The command was not started."""


@cache
def support() -> Support:
    """Found by trying, since some systems give a namespace and then refuse every mount in it."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    refusal = None

    def attempt() -> None:
        _report(theirs, lambda: namespaces.enter(Layout()))
        os._exit(0)

    with ours, theirs:
        try:
            subprocess.run(["/bin/sh"], cwd="/", preexec_fn=attempt, check=True)
        except subprocess.SubprocessError:
            refusal = _failure(ours)
    return Support(refusal, landlock.version())


@asynccontextmanager
async def sandbox(layout: Layout, environment: Mapping[str, str]) -> AsyncIterator[Sandbox]:
    """For one command, which is started within the block."""
    loop, kernel, name = asyncio.get_running_loop(), support(), f"retinue-{os.urandom(6).hex()}"
    token, _, callback = environment.get(CALLBACK_VARIABLE, "").partition(" ")
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    opened: list[port_forwarding.ForwardedPort] = []

    def enter() -> None:
        if not kernel.refusal:
            namespaces.enter(layout)
            os.makedirs(temporary, 0o700)
        call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        if kernel.landlock:
            landlock.restrict(layout, alone=bool(kernel.refusal))
        # Only now, since Landlock lets it reach no socket that is older than its rules.
        ports = () if layout.network or kernel.refusal else layout.ports
        if listeners := port_forwarding.listen(ports, callback and address_of(f"@{name}")):
            socket.send_fds(theirs, [b"\0"], [listener.fileno() for listener in listeners])
        identity.drop_capabilities(in_namespace=not kernel.refusal)

    def open_doors() -> None:
        loop.remove_reader(ours)
        if ours.recv(1, socket.MSG_PEEK) == b"\0":
            for descriptor in socket.recv_fds(ours, 1, 2 * len(layout.ports) + 1)[1]:
                listener = stack.enter_context(socket.socket(fileno=descriptor))
                listener.set_inheritable(False)
                opened.append(port_forwarding.ForwardedPort(listener, address_of(callback)))

    with ours, theirs, ExitStack() as stack:
        temporary = f"/tmp/{name}"
        if kernel.refusal:
            folder = tempfile.TemporaryDirectory(prefix="retinue-", ignore_cleanup_errors=True)
            temporary = os.path.realpath(stack.enter_context(folder))
            layout = layout._replace(writable=(*layout.writable, temporary))
        elif "/tmp" not in layout.scratch:
            temporary = f"/dev/shm/{name}"
        variables = dict.fromkeys(["TMPDIR", *environment.keys() & {"TMP", "TEMP"}], temporary)
        variables |= {CALLBACK_VARIABLE: f"{token} @{name}"} if callback else {}
        loop.add_reader(ours, open_doors)
        try:
            yield Sandbox({**environment, **variables}, lambda: _report(theirs, enter))
            await port_forwarding.drain(opened)
        except subprocess.SubprocessError:
            raise SandboxError(_failure(ours)) from None
        finally:
            loop.remove_reader(ours)
            for door in opened:
                door.serving.cancel()
            await asyncio.gather(*(door.serving for door in opened), return_exceptions=True)


def _report(channel: socket.socket, step: Callable[[], None]) -> None:
    """`subprocess` tells the parent only that something was raised."""
    try:
        step()
    except OSError as error:
        channel.send(os.fsencode(f"{error.filename or ''}: {error.strerror}".removeprefix(": ")))
        raise


def _failure(channel: socket.socket) -> str:
    with suppress(BlockingIOError):
        return channel.recv(limits.READ_BYTES, socket.MSG_DONTWAIT).decode(errors="replace")
    return "no cause is known"
