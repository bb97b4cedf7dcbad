"""The port between the agent loop and a model."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Protocol, TypeAlias

from msgspec import Meta, Struct

from retinue.core.runs.transcript import Message, ModelReply, ToolSpec
from retinue.core.runs.usage import Tokens

_Rate: TypeAlias = Annotated[float, Meta(ge=0)]
_Count: TypeAlias = Annotated[int, Meta(ge=1)]


class Price(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """US dollars per million tokens. A cache rate that is not given is the input rate."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    above: int = 0
    """These rates hold for a request with more input tokens than this."""


def cost_of(tokens: Tokens | None, prices: Sequence[Price]) -> float | None:
    """What a request cost. `prices` has one entry for each tier, and none where the price is unknown."""
    if not prices:
        return None
    if tokens is None:
        return None if any(price.input or price.output for price in prices) else 0.0
    reached = [price for price in prices if tokens.input > price.above]
    price = max(reached, key=lambda price: price.above, default=prices[0])
    fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
    return (
        fresh * price.input
        + tokens.cache_read * (price.input if price.cache_read is None else price.cache_read)
        + tokens.cache_write * (price.input if price.cache_write is None else price.cache_write)
        + tokens.output * price.output
    ) / 1e6


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[models.NAME]` table. A bare `KIND:MODEL` is one with nothing else set."""

    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    max_output_tokens: _Count | None = None
    context_window: _Count | None = None
    """The most tokens to send in one request."""
    attempts: _Count | None = None
    price: Price | None = None
    options: dict[str, Any] = {}
    """Further fields for the request body, such as `temperature`."""


class ModelRequest(Struct, frozen=True):
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    """Every call is followed by its result. Messages are the same objects from one request to the next."""


class Completion(Struct, frozen=True):
    reply: ModelReply
    """Its call ids are as the server sent them: the loop makes empty and repeated ones unique."""
    tokens: Tokens | None


FailureKind: TypeAlias = Literal["transient", "unreachable", "auth", "context", "rejected"]


class ModelFailure(Exception):
    """One attempt failed. `message` names the server, the cause and the next step.

    transient: 429, 5xx, a dropped or stalled stream. unreachable: no connection. Both are worth another
    attempt. auth: a bad key. context: the request is too long. rejected: anything else that will not mend.
    """

    def __init__(self, kind: FailureKind, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.retry_after = retry_after


class ChatModel(Protocol):
    """Building one does no I/O and needs no key, so that `preview` always works."""

    @property
    def reported(self) -> Tokens | None:
        """What the latest attempt is known to have used, even if it failed or was cancelled."""
        ...

    def check(self) -> None:
        """Raise `UsageError` if a request could not be sent, as when the key is missing."""
        ...

    def preview(self, request: ModelRequest) -> bytes:
        """The exact JSON body that `complete` would send."""
        ...

    async def start(self, notify: Callable[[str], None]) -> None:
        """Download and load what is needed, or raise `ModelFailure`. This time is not charged."""
        ...

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        """Make one attempt, or raise `ModelFailure`. The loop does the retrying."""
        ...

    async def close(self) -> None: ...
