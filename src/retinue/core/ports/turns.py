"""One turn of another agent program, independent of its protocol."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.core.limits import PATIENCE_SECONDS
from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Policy
from retinue.core.ports.binding import Binding
from retinue.core.runs.run import Reason
from retinue.core.runs.usage import Tokens


class Callback(Struct, frozen=True):
    """The command by which a program reaches the run that started it, and the variables that it needs."""

    command: tuple[str, ...]
    environment: Mapping[str, str]
    port: int
    """The port of the machine's loopback on which the run listens."""


class DispatchRequest(Struct, frozen=True, kw_only=True):
    """A request to start a new session of an agent program."""

    root: Path
    shown_root: Path | None = None
    """The path at which the program's sandbox shows `root`, if that may be another."""
    workspace: Path | None = None
    """The workspace, if `root` is in a worktree of it."""
    folder: Path
    """The folder for the program's private settings and its conversation. It may not exist yet."""
    is_confined: bool = True
    policy: Policy
    instructions: str = ""
    model: str | None = None
    trusted: bool = False
    """Whether the program may load its settings, hooks and servers from the repository."""
    replaced: Mapping[str, str] = {}
    """The paths in a worktree that must show the workspace's trusted settings instead, with their sources."""
    restrictions: tuple[str, ...] = ()
    """What the repository's settings for the program deny, which holds whether or not it loads them."""
    callback: Callback | None = None
    offered: tuple[str, ...] = ()
    """The names of the tools that the program is offered through the callback."""
    patience: float = PATIENCE_SECONDS
    """The longest that the program may wait to retry a request."""
    cost_left: float | None = None
    """The US dollars that remain in the budget, if that is known."""

    @property
    def cwd(self) -> Path:
        """The folder that the program works in, as it knows it."""
        return self.shown_root or self.root


class ContinueRequest(DispatchRequest, frozen=True, kw_only=True):
    """A request to continue exactly the session that `binding` names."""

    binding: Binding


class PromptAccepted(Struct, frozen=True):
    """The provider has accepted the prompt."""


class TextDelta(Struct, frozen=True):
    """A piece of a message, as it is streamed."""

    text: str


class AgentMessage(Struct, frozen=True):
    """A whole message, which may or may not be the answer."""

    text: str


class Spent(Struct, frozen=True):
    """The usage that a provider has reported."""

    tokens: Tokens | None
    cost: float | None
    turns: int = 1
    asks_again: bool = False
    """Whether the reply made calls, so that another request will follow unless it is stopped now."""
    model: str | None = None
    """The model that replied, if the request was the agent's own, and no subagent's or side request."""


class ToolUse(Struct, frozen=True, kw_only=True):
    """A call that a provider makes by itself. Paths are as it gave them."""

    id: str
    tool: str
    title: str = ""
    cwd: str | None = None
    command: str | None = None
    """The shell line that the call runs."""
    reads: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    """The files or folders whose whole content the call may show."""
    writes: tuple[str, ...] = ()
    url: str = ""
    """The address that the call fetches."""
    needs: tuple[Capability, ...] = ()
    """The capabilities that the call uses besides its command and paths."""
    preview: str = ""
    calls_back: bool = False
    """Whether the call goes to Retinue itself, which gates and records it on arrival."""


class ToolEnded(Struct, frozen=True):
    """A provider's own call has ended."""

    use: ToolUse
    text: str
    failed: bool = False
    ran: bool = False
    """Whether the call is known to have started.

    If not, a failed call that never came to the gate is assumed to have had bad arguments.
    """
    may_have_failed: bool = False
    """Whether it ran a command that is not known to have succeeded."""


class Withdrawn(Struct, frozen=True):
    """The provider no longer waits to hear whether it may make this call."""

    call: str


class Retrying(Struct, frozen=True):
    """The provider will retry a failed request after `delay` seconds."""

    message: str
    delay: float = 0.0
    code: str = "unavailable"
    """The code of the `ProviderFailure` that it would be without the retry."""


Observation: TypeAlias = PromptAccepted | TextDelta | AgentMessage | Spent | ToolEnded | Withdrawn | Retrying
"""Anything that a provider reports during a turn."""
FailureKind: TypeAlias = Literal["permanent", "retryable", "uncertain"]


class ProviderFailure(Exception):
    """A provider's turn failed.

    A permanent failure fails the run, a retryable one interrupts it, and an uncertain one needs a person.
    """

    def __init__(
        self,
        kind: FailureKind,
        code: str,
        message: str,
        hint: str = "",
        reason: Reason | None = None,
        *,
        resets_at: float | None = None,
    ) -> None:
        """`resets_at` is the Unix time at which the vendor says that a `quota` ends."""
        super().__init__(message)
        self.kind = kind
        self.code = code
        self.message = message
        self.hint = hint
        self.resets_at = resets_at
        self.reason = reason or _REASONS[kind]

    @property
    def is_refusal(self) -> bool:
        """Whether the program has said that its vendor refused a request, which leaves nothing in doubt."""
        return self.code in ("quota", "no_credit", "logged_out", "unavailable")

    @property
    def is_explained(self) -> bool:
        """Whether the message is complete, so that showing the program's stderr would only obscure it."""
        return self.is_refusal


_REASONS = {
    "permanent": Reason.PROVIDER_ERROR,
    "retryable": Reason.INTERRUPTED,
    "uncertain": Reason.RECONCILIATION,
}
