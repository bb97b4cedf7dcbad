"""What the parent and the model's process tell each other, one JSON value a line."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.core.ports.models import FailureKind
from retinue.core.runs.usage import Tokens


class Load(Struct, frozen=True):
    """The parent's first line."""

    source: str
    """A hub id or a folder."""
    quantization: str
    seed: int | None
    cache: str
    """The folder for quantized copies."""


class ChatMessage(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class CompletionRequest(Struct, frozen=True):
    """Each further line of the parent's."""

    messages: list[ChatMessage]
    grammar: str | None
    max_tokens: int
    sampling: dict[str, float]
    call_penalty: float
    """Taken off the logit of the token that opens a call."""


class Notice(Struct, frozen=True, tag=True):
    text: str


class DownloadProgress(Struct, frozen=True, tag=True):
    """Of a download, in bytes."""

    done: int
    total: int


class Ready(Struct, frozen=True, tag=True):
    """Ends a `Load`."""


class TextChunk(Struct, frozen=True, tag=True):
    text: str


class Done(Struct, frozen=True, tag=True):
    """Ends a `CompletionRequest`."""

    tokens: Tokens | None
    cut_short: bool


class BadGrammar(Struct, frozen=True, tag=True):
    """Ends a `CompletionRequest` whose grammar does not compile."""

    message: str


class Failed(Struct, frozen=True, tag=True):
    """Ends either."""

    kind: FailureKind
    message: str


Event: TypeAlias = Notice | DownloadProgress | Ready | TextChunk | Done | BadGrammar | Failed
