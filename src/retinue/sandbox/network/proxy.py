"""The HTTP proxy that is a sandbox's only way out. It tunnels TLS, and never decrypts it."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from retinue.core.permissions.hosts import Destination
from retinue.sandbox import limits
from retinue.sandbox.network.connections import Stream, dial, join
from retinue.sandbox.network.egress import Egress, RefusedError
from retinue.sandbox.network.http import Headers, HttpPeer, end_to_end
from retinue.system.network import NetworkSettingsError, describe_error, proxy_for, trusted_certificates


class _Upstream:
    """The user's own proxy."""

    def __init__(self, address: str, variable: str) -> None:
        self.variable = variable
        try:
            self.url = urlsplit(address)
            self.port = self.url.port or {"http": 80, "https": 443}[self.url.scheme]
            if not self.url.hostname or self.url.scheme not in ("http", "https"):
                raise ValueError(address)
        except (ValueError, KeyError):
            raise NetworkSettingsError(f"{variable} is not the address of an HTTP proxy") from None

    @property
    def headers(self) -> Headers:
        if self.url.username is None:
            return []
        login = f"{unquote(self.url.username)}:{unquote(self.url.password or '')}"
        return [(b"proxy-authorization", b"Basic " + b64encode(login.encode()))]


class Proxy:
    def __init__(self, egress: Egress, environ: Mapping[str, str]) -> None:
        """`environ` is the user's, which may name an upstream proxy."""
        self._egress = egress
        self._environ = environ

    async def handle(self, stream: Stream) -> None:
        """Answer the requests on one connection. Each is judged by itself."""
        client = HttpPeer(stream, is_server=True)
        async for request in client.requests():
            is_tunnel, target = request.method == b"CONNECT", request.target.decode("latin-1")
            destination = Destination.of_url(f"https://{target}" if is_tunnel else target)
            if not destination or not (is_tunnel or target.lower().startswith("http://")):
                return await client.refuse(
                    400, "Bad Request", b"This is Retinue's proxy, and that is no host.\n"
                )
            upstream = None
            try:
                upstream = self._upstream_for(destination, "https" if is_tunnel else "http")
                server = await self._connect(destination, upstream, is_tunnel=is_tunnel)
            except RefusedError as refusal:
                reason = f"Retinue's sandbox refused {destination}"
                return await client.refuse(403, reason, f"{refusal}\n".encode())
            except (OSError, NetworkSettingsError) as error:
                route = f" through the proxy in {upstream.variable}" if upstream else ""
                cause = describe_error(error) or "it does not answer"
                self._egress.note(
                    message := f"Retinue cannot reach {destination}{route}: {cause.rstrip('.')}."
                )
                return await client.refuse(502, "Bad Gateway", f"{message}\n".encode())
            with closing(server):
                if is_tunnel:
                    return await _tunnel(client, server)
                await _forward(client, request, server, upstream)
        return None

    def _upstream_for(self, destination: Destination, scheme: str) -> _Upstream | None:
        found = proxy_for(SplitResult(scheme, str(destination), "", "", ""), self._environ)
        return _Upstream(*found) if found else None

    async def _connect(
        self, destination: Destination, upstream: _Upstream | None, *, is_tunnel: bool
    ) -> Stream:
        addresses = await self._egress.admit(destination, has_upstream=bool(upstream))
        async with asyncio.timeout(limits.CONNECT_SECONDS):
            if not upstream:
                return await dial(addresses, destination.port)
            stream = await Stream.to(upstream.url.hostname or "", upstream.port)
            try:
                if upstream.url.scheme == "https":
                    certificates = trusted_certificates(self._environ)
                    await stream.writer.start_tls(certificates, server_hostname=upstream.url.hostname)
                if is_tunnel:
                    await _open_tunnel(stream, destination, upstream)
            except BaseException:
                stream.close()
                raise
            return stream


async def _open_tunnel(stream: Stream, destination: Destination, upstream: _Upstream) -> None:
    peer, target = HttpPeer(stream, is_server=False), str(destination).encode()
    request = h11.Request(method=b"CONNECT", target=target, headers=[(b"host", target), *upstream.headers])
    await peer.send(request, h11.EndOfMessage())
    if (status := (await peer.response()).status_code) // 100 != 2:
        raise ConnectionError(f"it answers {status}")
    if peer.unread:  # A server that speaks first has done so already.
        stream.reader.feed_data(peer.unread)


async def _tunnel(client: HttpPeer, server: Stream) -> None:
    async for _ in client.body():
        pass
    await client.send(h11.Response(status_code=200, reason=b"Connection established", headers=[]))
    server.writer.write(client.unread)
    await join(client.stream, server)


async def _forward(
    client: HttpPeer, request: h11.Request, stream: Stream, upstream: _Upstream | None
) -> None:
    _, authority, path = re.split(rb"(?i)\Ahttp://([^/?#]*)", request.target)
    headers = [
        (b"host", authority),
        *end_to_end(request.headers.raw_items(), b"host"),
        (b"connection", b"close"),
    ]
    target = request.target if upstream else b"/" + path.removeprefix(b"/")
    server = HttpPeer(stream, is_server=False)
    await server.send(
        h11.Request(
            method=request.method, target=target, headers=headers + (upstream.headers if upstream else [])
        )
    )
    await server.send_body(client.body())
    response = await server.response()
    passed = end_to_end(response.headers.raw_items())
    await client.send(h11.Response(status_code=response.status_code, reason=response.reason, headers=passed))
    await client.send_body(server.body())
