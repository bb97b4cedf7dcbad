"""What a wire format provides. It does no I/O."""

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
    """Fills one draft. It raises `Refusal` for the server's error, and `ValueError` for nonsense."""

    def event(self, event: dict[str, Any]) -> bool:
        """Take one event of a stream, and say whether it is the last."""
        ...

    def whole(self, body: dict[str, Any]) -> None:
        """Take a reply that was not streamed."""
        ...

    def done(self) -> None:
        """Take the `[DONE]` that some streams end with."""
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
        """The body's other fields."""
        ...

    def fragment(self, message: Message) -> bytes:
        """One message as JSON. It is made once and used in every later request."""
        ...

    def joined(self, request: ModelRequest, fragments: Sequence[bytes]) -> list[bytes]:
        """The pieces that go between the conversation's brackets."""
        ...

    def reader(self, draft: ReplyBuilder) -> StreamReader: ...


def bearer(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def with_commas(fragments: Sequence[bytes]) -> list[bytes]:
    pieces = [b","] * (2 * len(fragments) - 1)
    pieces[::2] = fragments
    return pieces
