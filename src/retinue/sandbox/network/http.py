"""HTTP/1.1 on a connection, through h11."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

import h11

from retinue.sandbox import limits
from retinue.sandbox.network.connections import Stream
from retinue.system.limits import READ_BYTES

Headers = list[tuple[bytes, bytes]]

_ONE_HOP = frozenset(
    b"connection keep-alive proxy-connection proxy-authorization proxy-authenticate te upgrade expect".split()
)


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *dropped: bytes) -> Headers:
    """Return the headers that a proxy passes on, without those in `dropped`."""
    return [(name, value) for name, value in headers if name.lower() not in _ONE_HOP.union(dropped)]


class HttpPeer:
    """One end of a connection. A message that is not HTTP raises `ConnectionError`."""

    def __init__(self, stream: Stream, *, is_server: bool) -> None:
        self.stream = stream
        self._state = h11.Connection(h11.SERVER if is_server else h11.CLIENT, limits.HEAD_BYTES)

    async def requests(self) -> AsyncIterator[h11.Request]:
        """Yield each request, for as long as the one before was read and answered in full."""
        while isinstance(request := await self._receive(), h11.Request):
            yield request
            if (self._state.our_state, self._state.their_state) != (h11.DONE, h11.DONE):
                return
            self._state.start_next_cycle()

    async def response(self) -> h11.Response:
        while isinstance(event := await self._receive(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise ConnectionError("it closed the connection")
        return event

    async def body(self) -> AsyncIterator[bytes]:
        if self._state.they_are_waiting_for_100_continue:
            await self.send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(event := await self._receive(), h11.Data):
            yield bytes(event.data)

    async def send(self, *events: h11.Event) -> None:
        try:
            self.stream.writer.write(b"".join(self._state.send(event) or b"" for event in events))
        except h11.ProtocolError as error:
            raise ConnectionError(str(error)) from None
        await self.stream.writer.drain()

    async def send_body(self, chunks: AsyncIterator[bytes]) -> None:
        async for chunk in chunks:
            await self.send(h11.Data(chunk))
        await self.send(h11.EndOfMessage())

    async def refuse(
        self, status: int, reason: str, body: bytes, content_type: bytes = b"text/plain"
    ) -> None:
        """Answer with an error, and end the connection. Many clients show only the `reason`."""
        headers = [
            (b"content-type", content_type),
            (b"content-length", b"%d" % len(body)),
            (b"connection", b"close"),
        ]
        head = h11.Response(status_code=status, reason=reason.encode("ascii", "replace"), headers=headers)
        await self.send(head, h11.Data(body), h11.EndOfMessage())
        # Closing with a request half read would reset the connection, and lose the answer.
        self.stream.writer.write_eof()
        while await self.stream.reader.read(READ_BYTES):
            pass

    @property
    def unread(self) -> bytes:
        """What has arrived after the last message, which belongs to a tunnel."""
        return self._state.trailing_data[0]

    async def _receive(self) -> Any:
        try:
            while (event := self._state.next_event()) is h11.NEED_DATA:
                self._state.receive_data(await self.stream.reader.read(READ_BYTES))
        except h11.ProtocolError as error:
            raise ConnectionError(f"it does not speak HTTP: {error}") from None
        return event
