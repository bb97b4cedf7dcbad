"""The messages between the parent and the model's process, one JSON value per line."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.core.ports.models import FailureKind
from retinue.core.runs.usage import Tokens


class Load(Struct, frozen=True):
    """The parent's first message, which names the model to load."""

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
    """A request for one reply. Every message of the parent's after `Load` is one."""

    messages: list[ChatMessage]
    grammar: str | None
    max_tokens: int
    sampling: dict[str, float]
    call_penalty: float
    """The amount subtracted from the logit of the token that opens a call."""


class Notice(Struct, frozen=True, tag=True):
    text: str


class DownloadProgress(Struct, frozen=True, tag=True):
    """The progress of a download, in bytes."""

    done: int
    total: int


class Ready(Struct, frozen=True, tag=True):
    """The last event of a successful `Load`."""


class TextChunk(Struct, frozen=True, tag=True):
    text: str


class Done(Struct, frozen=True, tag=True):
    """The last event of a successful `CompletionRequest`."""

    tokens: Tokens | None
    cut_short: bool


class BadGrammar(Struct, frozen=True, tag=True):
    """The last event of a `CompletionRequest` whose grammar does not compile."""

    message: str


class Failed(Struct, frozen=True, tag=True):
    """The last event of a `Load` or a `CompletionRequest` that failed."""

    kind: FailureKind
    message: str


Event: TypeAlias = Notice | DownloadProgress | Ready | TextChunk | Done | BadGrammar | Failed
