"""The interface between the agent loop and a model."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Protocol, TypeAlias

from msgspec import Meta, Struct

from retinue.core.runs.transcript import Message, ModelReply, ToolSpec
from retinue.core.runs.usage import Account, Tokens

_Rate: TypeAlias = Annotated[float, Meta(ge=0)]
_Count: TypeAlias = Annotated[int, Meta(ge=1)]


class Price(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A model's rates in US dollars per million tokens. A missing cache rate defaults to the input rate."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    above: int = 0
    """The number of input tokens above which these rates apply to a request."""


def cost_of(tokens: Tokens | None, prices: Sequence[Price]) -> float | None:
    """Return a request's cost in US dollars, or None if it is unknown.

    `prices` has one entry for each tier, and is empty if the model's price is unknown.
    """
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
    """A `[models.NAME]` table. A bare `KIND:MODEL` is treated as a table with nothing else set."""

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
    """One request to a model, independent of any wire format."""

    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    """The transcript, in which every call is followed by its result.

    Messages are the same objects from one request to the next.
    """


class Completion(Struct, frozen=True):
    """A model's reply to one request, and the tokens that it used if the server reported them."""

    reply: ModelReply
    """The reply, with call ids as the server sent them. The loop makes empty and repeated ones unique."""
    tokens: Tokens | None
    cost: float | None = None
    """What the server says that it has billed, in US dollars."""
    service_tier: str | None = None
    """The tier that the server says has served the request, which need not be the one that was asked for."""


FailureKind: TypeAlias = Literal["quota", "transient", "unreachable", "auth", "credit", "context", "rejected"]


class ModelFailure(Exception):
    """One attempt at a request failed. `message` names the server, the cause and the next step.

    `kind` is `quota` for a rate limit, `transient` for a 5xx or a dropped or stalled stream, and
    `unreachable` if there was no connection. These are worth another attempt. It is `auth` for a bad key,
    `credit` for an empty account, `context` for a request that is too long, and `rejected` for anything else
    that a retry will not fix.
    """

    def __init__(
        self, kind: FailureKind, message: str, *, retry_after: float | None = None, window: int | None = None
    ) -> None:
        """`window` is the tokens that the server is known to take, for a `context` failure."""
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.retry_after = retry_after
        self.window = window


class ChatModel(Protocol):
    """A client for one model. Building it does no I/O and needs no key, so that `preview` always works."""

    @property
    def reported(self) -> Tokens | None:
        """The tokens that the latest attempt is known to have used, even if it failed or was cancelled."""
        ...

    @property
    def received(self) -> int | None:
        """The characters that the latest attempt has generated, or None if it cannot have been billed."""
        ...

    @property
    def account(self) -> Account:
        """Who pays for the requests. It is known once the model has started."""
        ...

    def check(self) -> None:
        """Raise `UsageError` if a request could not be sent, as when the key is missing."""
        ...

    def preview(self, request: ModelRequest) -> bytes:
        """Return the exact JSON body that `complete` would send."""
        ...

    async def start(self, notify: Callable[[str], None]) -> None:
        """Download and load what is needed, or raise `ModelFailure`. This time is not charged."""
        ...

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        """Make one attempt, or raise `ModelFailure`. The loop does the retrying."""
        ...

    async def close(self) -> None:
        """Release the connections or the loaded model."""
        ...
