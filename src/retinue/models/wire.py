"""The interface of a wire format, which does no I/O."""

from collections.abc import Sequence
from typing import Any, Protocol

from msgspec import Struct

from retinue.core.ports.models import ModelRequest
from retinue.core.runs.transcript import Message
from retinue.models.amounts import Count
from retinue.models.draft import ReplyBuilder
from retinue.models.endpoint import Endpoint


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
    conversation: str
    """The field of the body that holds the messages."""

    def headers(self, endpoint: Endpoint) -> dict[str, str]: ...

    def fields(self, request: ModelRequest) -> dict[str, Any]:
        """Return the fields of the request's body, other than the model and the messages."""
        ...

    def fragment(self, message: Message) -> bytes:
        """Encode one message as JSON. The result is reused in every later request."""
        ...

    def joined(self, request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
        """Return the pieces that go between the brackets of the list of messages."""
        ...

    def reader(self, draft: ReplyBuilder) -> StreamReader: ...


def bearer(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def with_commas(fragments: Sequence[bytes]) -> list[bytes]:
    pieces = [b","] * (2 * len(fragments) - 1)
    pieces[::2] = fragments
    return pieces
