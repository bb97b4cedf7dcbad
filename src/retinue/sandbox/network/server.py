"""Serving the sockets through which a sandbox reaches out: its proxy, and its forwarded ports."""

import asyncio
import socket
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from functools import partial

from retinue.core.permissions.hosts import LOOPBACK, Destination
from retinue.sandbox.network.addresses import listening_ports
from retinue.sandbox.network.connections import Stream, dial, join, serve
from retinue.sandbox.network.egress import Egress
from retinue.system.environment import PROXY_VARIABLES

_JAVA_OPTIONS = "-Dhttp.proxyHost={0} -Dhttp.proxyPort={1} -Dhttps.proxyHost={0} -Dhttps.proxyPort={1}"


def proxy_variables(port: int) -> dict[str, str]:
    """Return the variables that send programs to the proxy. Servers on the loopback are reached directly."""
    java = _JAVA_OPTIONS.format("127.0.0.1", port)
    return {
        **dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{port}"),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1,0.0.0.0"),
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), f"http://127.0.0.1:{port}"),
        **dict.fromkeys(("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"), java),
        "NODE_USE_ENV_PROXY": "1",
    }


class NetworkServer:
    """Serves a sandbox's listeners from outside it."""

    def __init__(self, egress: Egress, environ: Mapping[str, str], own_ports: Collection[int]) -> None:
        """`own_ports` are those of Retinue's servers, whose use is not recorded."""
        self._egress = egress
        self._environ = environ
        self._own_ports = own_ports
        self._sockets: list[socket.socket] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._refusals: socket.socket | None = None

    def add(self, listener: socket.socket, *, is_proxy: bool) -> None:
        self._sockets.append(listener)
        handle = self._proxy if is_proxy else partial(self._forward, listener.getsockname()[1])
        self._tasks.append(asyncio.create_task(serve(listener, handle)))

    def watch(self, refusals: socket.socket) -> None:
        """Take the raw socket that gets a packet for each connection that the sandbox's loopback refuses."""
        refusals.setblocking(False)
        self._sockets.append(refusals)
        self._refusals = refusals

    def take_notes(self) -> list[str]:
        """Return what was refused since the last time. An error in serving is raised here."""
        for task in self._tasks:
            if task.done() and not task.cancelled() and isinstance(error := task.exception(), ExceptionGroup):
                raise error.exceptions[0]
        ports = set()
        with suppress(OSError):
            while self._refusals:
                ports.add(int.from_bytes(self._refusals.recv(64)[20:22]))
        for port in sorted(ports and ports & listening_ports()):
            self._egress.note_refused_port(port)
        return self._egress.take_notes()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            await asyncio.gather(*self._tasks, return_exceptions=True)
        finally:
            for each in self._sockets:
                each.close()

    async def _proxy(self, client: Stream) -> None:
        from retinue.sandbox.network.proxy import Proxy

        await Proxy(self._egress, self._environ).handle(client)

    async def _forward(self, port: int, client: Stream) -> None:
        if port not in self._own_ports:
            self._egress.record(Destination(LOOPBACK, port))
        with closing(await dial(["127.0.0.1", "::1"], port)) as server:
            await join(client, server)
