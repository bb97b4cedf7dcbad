"""The interface of a wire format, which does no I/O."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import Message
from retinue.models.amounts import Count
from retinue.models.draft import ReplyBuilder
from retinue.models.failures import Refusal
from retinue.models.framing import ServerEvents, StreamFraming


class InputDetails(Struct):
    """How both of OpenAI's formats break down the input tokens."""

    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None


class StreamReader(Protocol):
    """Fills one `ReplyBuilder`. It raises `Refusal` for a server's error, and `ValueError` for bad data."""

    def event(self, event: dict[str, Any]) -> bool:
        """Read one event of a stream, and return whether it is the last."""
        ...

    def whole(self, body: dict[str, Any]) -> None:
        """Read a reply that was not streamed."""
        ...

    def done(self) -> None:
        """Handle the `[DONE]` that some streams end with."""
        ...

    def close(self) -> None:
        """Complete the draft's parts, once the reply is over."""
        ...


class WireFormat(Protocol):
    path: str
    conversation: str = "messages"
    """The field of the body that holds the messages."""
    headers: Mapping[str, str] = {}
    framing: type[StreamFraming] = ServerEvents

    def fields(self, request: ModelRequest) -> dict[str, Any]:
        """Return the fields of the request's body, other than the model and the messages."""
        ...

    def arranged(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the body's fields, with the model and the user's options, as the server wants them."""
        return fields

    def adapt(self, refusal: Refusal) -> bool:
        """Give up a default that the server has refused, and return whether there was one."""
        return False

    def fragment(self, message: Message) -> bytes:
        """Encode one message as JSON. The result is reused in every later request."""
        ...

    def joined(self, request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
        """Return the pieces that go between the brackets of the list of messages."""
        ...

    def reader(self, draft: ReplyBuilder) -> StreamReader: ...


def with_commas(fragments: Sequence[bytes]) -> list[bytes]:
    pieces = [b","] * (2 * len(fragments) - 1)
    pieces[::2] = fragments
    return pieces
