"""One turn of another agent program, in no protocol's terms."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Policy
from retinue.core.ports.binding import Binding
from retinue.core.runs.run import Reason
from retinue.core.runs.usage import Tokens


class Callback(Struct, frozen=True):
    """How a program reaches the run that started it: by a command, which needs these variables."""

    command: tuple[str, ...]
    environment: Mapping[str, str]


class DispatchRequest(Struct, frozen=True, kw_only=True):
    """Start a new session."""

    root: Path
    policy: Policy
    instructions: str = ""
    model: str | None = None
    trusted: bool = False
    """Whether the program may load its settings, hooks and servers from the repository."""
    callback: Callback | None = None
    offered: tuple[str, ...] = ()
    """The tools that it is offered through the callback."""
    cost_left: float | None = None


class ContinueRequest(DispatchRequest, frozen=True, kw_only=True):
    """Go on in exactly this session."""

    binding: Binding


class PromptAccepted(Struct, frozen=True):
    """The provider has taken the prompt."""


class TextDelta(Struct, frozen=True):
    text: str


class AgentMessage(Struct, frozen=True):
    """A whole message, which may or may not be the answer."""

    text: str


class Spent(Struct, frozen=True):
    tokens: Tokens | None
    cost: float | None
    turns: int = 1
    asks_again: bool = False
    """Whether the reply made calls, so that another request will follow unless it is stopped now."""


class ToolUse(Struct, frozen=True, kw_only=True):
    """A call that a provider makes by itself. Paths are as it gave them."""

    id: str
    tool: str
    title: str = ""
    cwd: str | None = None
    command: str | None = None
    """A line for a shell."""
    reads: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    """Files or folders whose whole content it may show."""
    writes: tuple[str, ...] = ()
    needs: tuple[Capability, ...] = ()
    """What it does beyond those."""
    preview: str = ""
    calls_back: bool = False
    """It goes to Retinue itself, which gates and records it on arrival."""


class ToolEnded(Struct, frozen=True):
    use: ToolUse
    text: str
    failed: bool = False
    ran: bool = False
    """Known to have started. Else a failure that nobody was asked about is taken for bad arguments."""


class Withdrawn(Struct, frozen=True):
    """The provider no longer waits to hear whether it may make this call."""

    call: str


class Retrying(Struct, frozen=True):
    message: str
    delay: float = 0.0


Observation: TypeAlias = PromptAccepted | TextDelta | AgentMessage | Spent | ToolEnded | Withdrawn | Retrying
FailureKind: TypeAlias = Literal["permanent", "retryable", "uncertain"]


class ProviderFailure(Exception):
    """A permanent one fails the run, a retryable one interrupts it, and an uncertain one needs a person."""

    def __init__(
        self, kind: FailureKind, code: str, message: str, hint: str = "", reason: Reason | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.code = code
        self.message = message
        self.hint = hint
        self.reason = reason or _REASONS[kind]

    @property
    def is_explained(self) -> bool:
        """Whether the message says it all, so that the program's stderr would only bury it."""
        return self.reason is Reason.PROVIDER_AUTH


_REASONS = {
    "permanent": Reason.PROVIDER_ERROR,
    "retryable": Reason.INTERRUPTED,
    "uncertain": Reason.RECONCILIATION,
}
