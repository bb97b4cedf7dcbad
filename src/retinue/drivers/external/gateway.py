"""The reverse proxy that meters a program's model requests and adds its keys, which stay outside."""

import asyncio
import os
import re
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import msgspec

from retinue.drivers.external import limits
from retinue.drivers.external.metering import Meter
from retinue.drivers.external.session import MALFORMED_ERRORS
from retinue.drivers.external.settings import SECRET_NAME
from retinue.models.failures import Refusal
from retinue.sandbox.limits import CONNECT_SECONDS
from retinue.sandbox.network.connections import Stream, loopback_listener, serve
from retinue.system.network import NetworkSettingsError, describe_error, root_cause, transport_for

if TYPE_CHECKING:
    import h11
    import httpx2

    from retinue.sandbox.network.http import HttpPeer

# A key is good for files, batches, fine-tuning and administration too, and commands can reach this server.
_VERSION = r"(?:/v\d+(?:alpha|beta)?\d*)?"
_MODEL_ROUTES = {
    b"POST": re.compile(
        rf"{_VERSION}/(?:messages(?:/count_tokens)?|responses(?:/compact)?|chat/completions"
        r"|(?:publishers/google/)?models/\w[\w.-]*:(?:streamGenerateContent|generateContent|countTokens))"
    ),
    b"GET": re.compile(rf"{_VERSION}/models"),
}


_COUNTING = ("/count_tokens", ":countTokens")
_PARAMETER = re.compile(rb"(?<=[?&])([^=&?]+)=[^&]*")
_SHORTEST_KEY = 8
_EMPTY_TURN = re.compile(rb'"role":"assistant","content":(?:""|null)')


class _Route(NamedTuple):
    upstream: str
    keys: dict[bytes, bytes]
    """Each key that may be sent there, by its placeholder."""
    headers: frozenset[bytes]
    """The further headers that carry one."""

    def with_keys(self, name: bytes, value: bytes) -> bytes:
        """Fill in a header or a parameter that is meant for a key. An error could quote any other."""
        if name in self.headers or SECRET_NAME.search(name.decode("latin-1")):
            for placeholder, key in self.keys.items():
                value = value.replace(placeholder, key)
        return value

    def without_keys(self, content: bytes) -> bytes:
        for placeholder, key in self.keys.items():
            content = content.replace(key, placeholder) if len(key) >= _SHORTEST_KEY else content
        return content


class Accountant(Protocol):
    async def admit(self, meter: Meter, upstream: str, *, has_key: bool) -> Callable[[], None]:
        """Wait until a request may be sent, and return the function that charges it, once."""
        ...


class ModelGateway:
    def __init__(self, environ: Mapping[str, str], hide: Callable[[str], str]) -> None:
        """`hide` takes secrets out of what a model is sent."""
        self._environ = environ
        self._hide = hide
        self.accountant: Accountant | None = None
        """Without one, no request that is billed is sent."""
        self._listener: socket.socket | None = None
        self._routes: dict[str, _Route] = {}
        self._clients: dict[str, httpx2.AsyncClient] = {}
        self._stack = AsyncExitStack()
        self.placeholders: dict[str, str] = {}
        """What the program holds in place of each key."""

    @property
    def ports(self) -> tuple[int, ...]:
        return (self._listener.getsockname()[1],) if self._listener else ()

    def placeholder(self, key: str) -> str:
        return self.placeholders.setdefault(key.strip(), f"retinue-placeholder-{os.urandom(12).hex()}")

    def route(self, upstream: str, *keys: str, headers: Iterable[str] = ()) -> str:
        """Return the base URL that stands for `upstream`. Only there do these keys' placeholders work."""
        self._listener = self._listener or loopback_listener()
        name = os.urandom(12).hex()
        pairs = {self.placeholder(key).encode(): key.strip().encode(errors="replace") for key in keys if key}
        self._routes[name] = _Route(
            upstream.strip().rstrip("/"), pairs, frozenset(each.lower().encode() for each in headers)
        )
        return f"http://127.0.0.1:{self.ports[0]}/{name}"

    async def serve(self) -> None:
        """Answer requests until this is cancelled."""
        if self._listener:
            async with self._stack:
                # The program takes longer to start than these take to import.
                for module in ("httpx2", "httpcore2", "anyio._backends._asyncio"):
                    await asyncio.to_thread(import_module, module)
                try:
                    await serve(self._listener, self._handle)
                except ExceptionGroup as errors:
                    raise errors.exceptions[0] from None

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    async def _handle(self, stream: Stream) -> None:
        from retinue.sandbox.network.http import HttpPeer

        client = HttpPeer(stream, is_server=True)
        async for request in client.requests():
            name, slash, rest = request.target.decode("latin-1").removeprefix("/").partition("/")
            route, allowed = self._routes.get(name), _MODEL_ROUTES.get(request.method)
            if any(header == b"upgrade" for header, _ in request.headers):  # A program then uses plain HTTP.
                return await _refuse(client, 426, "Retinue passes on no WebSocket.")
            if not (route and allowed and allowed.fullmatch(slash + rest.partition("?")[0])):
                return await _refuse(client, 403, "Retinue sends a key only with requests to the model.")
            body = bytearray()
            async for chunk in client.body():
                body += chunk
                if len(body) > limits.REQUEST_BYTES:
                    return await _refuse(client, 413, f"The request has over {limits.REQUEST_BYTES:,} bytes.")
            await _while_connected(stream, self._exchange(client, request, route, slash + rest, bytes(body)))
        return None

    async def _exchange(
        self, client: "HttpPeer", request: "h11.Request", route: _Route, path: str, body: bytes
    ) -> None:
        meter = Meter(endpoint := path.partition("?")[0], body)
        if request.method != b"POST" or endpoint.endswith(_COUNTING):
            return await self._forward(client, request, route, path, body, meter, lambda: None)
        if not self.accountant:
            return await _refuse(client, 403, "Retinue has sent no prompt.")
        settle = await self.accountant.admit(meter, route.upstream, has_key=bool(route.keys))
        try:
            return await self._forward(client, request, route, path, body, meter, settle)
        finally:
            settle()

    async def _forward(
        self,
        client: "HttpPeer",
        request: "h11.Request",
        route: _Route,
        path: str,
        body: bytes,
        meter: Meter,
        settle: Callable[[], None],
    ) -> None:
        """Send a request and pass its reply on. It is charged before the program sees the reply's end."""
        import h11
        import httpx2

        from retinue.sandbox.network.http import end_to_end

        passed = end_to_end(
            request.headers, b"host", b"content-length", b"transfer-encoding", b"accept-encoding"
        )
        headers = [(name, route.with_keys(name, value)) for name, value in passed] + [
            (b"accept-encoding", b"identity")
        ]
        with suppress(UnicodeDecodeError):
            body = self._hide(body.decode()).encode()
        host = urlsplit(route.upstream).netloc.rpartition("@")[2]
        try:
            sender = await self._client_for(route.upstream)
            filled = _PARAMETER.sub(lambda found: route.with_keys(found[1], found[0]), path.encode("latin-1"))
            url = route.upstream + filled.decode("latin-1")
            outgoing = httpx2.Request(
                request.method.decode(), url, headers=headers, content=_without_empty_turns(body)
            )
            outgoing.extensions["timeout"] = httpx2.Timeout(None, connect=CONNECT_SECONDS).as_dict()
            response = await sender.send(outgoing, stream=True)
        except (httpx2.HTTPError, httpx2.InvalidURL, NetworkSettingsError) as error:
            cause = describe_error(root_cause(error)) or type(error).__name__
            message = self._hide(f"Retinue cannot reach {host}: {cause.rstrip('.')}.")
            if not isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError):  # It never got there.
                meter.refusal = Refusal(message, 502)
            settle()
            return await _refuse(client, 502, message)
        meter.is_stream = "event-stream" in response.headers.get("content-type", "")
        try:
            head = end_to_end(
                response.headers.raw, b"content-length", b"transfer-encoding", b"content-encoding"
            )
            status = h11.Response(status_code=response.status_code, headers=head)
            if response.is_success:
                await client.send(status)
                await client.send_body(_metered(response.aiter_bytes(), meter, settle))
            else:
                content = route.without_keys(await response.aread())
                meter.refusal = Refusal(content, response.status_code, response.headers)
                settle()
                await client.send(status, h11.Data(content), h11.EndOfMessage())
        except httpx2.HTTPError as error:
            raise ConnectionError(str(error)) from None
        finally:
            await response.aclose()
        return None

    async def _client_for(self, upstream: str) -> "httpx2.AsyncClient":
        import httpx2

        if upstream not in self._clients:
            transport = transport_for(upstream, self._environ, idle_seconds=limits.IDLE_SECONDS)
            self._clients[upstream] = client = httpx2.AsyncClient(transport=transport, trust_env=False)
            self._stack.push_async_callback(client.aclose)
        return self._clients[upstream]


async def _metered(
    chunks: AsyncIterator[bytes], meter: Meter, settle: Callable[[], None]
) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        meter.feed(chunk)
        if meter.is_complete or meter.refusal:
            settle()
        yield chunk
    settle()


async def _while_connected(stream: Stream, exchange: Coroutine[Any, Any, None]) -> None:
    """Run an exchange, and end it if the program hangs up, so that the model stops working on its reply."""
    task = asyncio.create_task(exchange)
    try:
        while not (await asyncio.wait([task], timeout=limits.HANG_UP_POLL_SECONDS))[0]:
            if stream.reader.at_eof() or stream.writer.is_closing():
                raise ConnectionError("the program has hung up")
        task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _refuse(client: "HttpPeer", status: int, message: str) -> None:
    body = msgspec.json.encode({"error": {"type": "api_error", "code": status, "message": message}})
    await client.refuse(status, "Refused by Retinue", body, b"application/json")


def _without_empty_turns(body: bytes) -> bytes:
    """Drop the empty reply that opencode keeps after a crash. Strict vendors refuse any request with one."""
    if not _EMPTY_TURN.search(body):
        return body
    with suppress(*MALFORMED_ERRORS):
        request = msgspec.json.decode(body)
        request["messages"] = [
            message
            for message in request["messages"]
            if message["role"] != "assistant" or message.get("content") or message.get("tool_calls")
        ]
        return msgspec.json.encode(request)
    return body
