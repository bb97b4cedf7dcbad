"""The interface between the services and a driver, which does a run's work."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from msgspec import Struct

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.ports.binding import Binding
from retinue.core.ports.models import ModelSettings
from retinue.core.ports.providers import Profile
from retinue.core.ports.readiness import Evidence
from retinue.core.ports.sandbox import Sandboxes
from retinue.core.ports.spending import Spending
from retinue.core.ports.tools import Action, Output, Tool, ToolContext, ToolError
from retinue.core.ports.turns import Callback
from retinue.core.runs.budget import Pool
from retinue.core.runs.events import Event, Fact
from retinue.core.runs.spec import AgentDefinition, RunSpec
from retinue.core.runs.transcript import ToolCall, ToolResult, ToolSpec
from retinue.core.runs.usage import Usage
from retinue.core.settings.mcp import ServerSettings

Plan: TypeAlias = Callable[[ToolContext], Action]
"""A function that checks a call and returns its `Action`, without doing anything yet."""
Handler: TypeAlias = Callable[[dict[str, Any]], Awaitable[Any]]
"""A function that answers one JSON-RPC method on a run's callback socket."""


def _ignore(_: object) -> None:
    pass


class Attendant(Struct, frozen=True, kw_only=True):
    """The callbacks of whoever is present while a run executes. They also serve the run's children."""

    on_event: Callable[[Event], None] = _ignore
    """Called with each event once it is recorded."""
    on_text: Callable[[str], None] = _ignore
    """Called with the model's text as it arrives, but not with a child's. Only whole replies are recorded."""
    on_progress: Callable[[str], None] = _ignore
    """Called with status messages that are not recorded, such as a download's progress."""
    approve: Callable[[Approval], Awaitable[Verdict]] | None = None
    """Asks a person for a verdict. Without it, a call that needs approval parks the run."""


class HoldingAttendant(Attendant, frozen=True, kw_only=True):
    """An attendant whose executor keeps an agent program alive until a verdict comes from elsewhere."""

    on_hold: Callable[[Approval], None]
    """Called when the executor starts to wait for that verdict."""


class WorkerAttendant(Attendant, frozen=True, kw_only=True):
    """The attendant of the runs that a worker executes."""

    pool: Pool | None = None
    """The cap on all that this worker spends."""


class WorkingState(Struct, frozen=True):
    """The files that a conversation has changed and the artifacts that it has stored, oldest first."""

    changed: Sequence[str]
    artifacts: Sequence[str]
    """Each artifact's id, followed by the summary of the call that produced it."""


class RunContext(Protocol):
    """What a driver may do with the run that it performs. Any method may raise `Stop`."""

    @property
    def run(self) -> str:
        """The run's id."""
        ...

    @property
    def root(self) -> Path:
        """The folder that the run's tools work in."""
        ...

    @property
    def workspace(self) -> Path:
        """The workspace's own folder, which is not `root` if the run has a worktree."""
        ...

    @property
    def spec(self) -> RunSpec: ...

    @property
    def attendant(self) -> Attendant: ...

    @property
    def sandboxes(self) -> Sandboxes: ...

    @property
    def spending(self) -> Spending: ...

    @property
    def folder(self) -> Path:
        """The folder for the conversation's private files. It may not exist yet."""
        ...

    @property
    def usage(self) -> Usage:
        """What the run and its descendants have spent so far."""
        ...

    def history(self) -> Iterator[Event]:
        """Yield the events of the whole conversation so far."""
        ...

    def record(self, *facts: Fact) -> None:
        """Append events to the run."""
        ...

    def enforce(self, *limits: str) -> None:
        """Raise `Stop` if the run was cancelled, or if it or an ancestor has spent one of these limits."""
        ...

    def left(self, limit: str) -> float | None:
        """Return how much of a limit remains, or None if there is no such limit."""
        ...

    def add_secrets(self, values: Mapping[str, str]) -> None:
        """Hide these values from now on, each under its name."""
        ...

    def hide_secrets(self, text: str) -> str:
        """Return the text with the configured secrets masked."""
        ...

    def uncharged(self) -> AbstractContextManager[None]:
        """Return a context in which time is charged to neither the run nor its ancestors."""
        ...

    def working_state(self) -> WorkingState:
        """Return the conversation's changed files and stored artifacts."""
        ...

    def steering(self) -> Sequence[str]:
        """Return the user's messages to the run that are not yet recorded as `Steered`."""
        ...

    async def call(self, call: ToolCall, tool: Tool) -> ToolResult:
        """Take a tool call through the gate, and return its recorded result."""
        ...

    def refuse(self, call: ToolCall, error: ToolError) -> ToolResult:
        """Record an error as the call's result, without attempting the call."""
        ...

    async def permit(self, call: str, plan: Plan, *, awaited: bool = True) -> None:
        """Authorise a call that another program will make, and record its intent.

        A refusal is a `ToolError`. `awaited` says that the program is running and waits for the answer.
        """
        ...

    def finish(self, call: str, output: Output) -> ToolResult:
        """Record the result of a call that `permit` authorised or refused."""
        ...

    def changing_files(self, step: str) -> AbstractAsyncContextManager[None]:
        """Return a block in which Retinue itself changes files, with a snapshot before and after it."""
        ...

    def withdraw(self, call: str) -> None:
        """Withdraw the pending request to approve this call, if there is one."""
        ...

    def record_unasked(self, call: str, plan: Plan, output: Output) -> None:
        """Record a call that a program made without asking. Raise `Stop` unless the policy allows it."""
        ...

    async def orphaned_approvals(self) -> list[tuple[Approval, Verdict]]:
        """Return the approvals that a program asked for before it exited, each with its verdict.

        The run parks again until all of them are decided.
        """
        ...

    async def settle_hosts(self) -> None:
        """Get a verdict on each host that a call was refused for now, which may park the run."""
        ...

    def settings_to_replace(self, profile: Profile) -> Mapping[str, str] | None:
        """Return a provider's settings in the worktree that differ from the workspace's, each with that one.

        It is None if showing the workspace's in their place would not make them equal.
        """
        ...

    def binding(self) -> Binding | None:
        """Return the conversation's link to a session of the provider, if it has one."""
        ...

    def bind(self, binding: Binding) -> None:
        """Store the link between the conversation and a session of the provider."""
        ...

    def callback(self, handlers: Mapping[str, Handler]) -> Callback:
        """Add handlers to the run's callback socket, and return what a program needs to reach it."""
        ...


class DriverConfig(Struct, frozen=True, kw_only=True):
    """Everything that a driver is built from."""

    profile: Profile
    definition: AgentDefinition
    model: str | None
    tools: Sequence[Tool]
    """The tools that the caller supplies, in addition to those that the definition names."""
    aliases: Mapping[str, ModelSettings]
    """The user's `[models.NAME]` tables."""
    environ: Mapping[str, str]
    cache: Path
    servers: Mapping[str, ServerSettings] = {}
    api_tools: Sequence[Tool] = ()
    """The tools of the run's APIs. Another program calls them through the run's callback."""


class Driver(Protocol):
    """Performs one agent's runs, one after another. Building it starts nothing."""

    @property
    def model(self) -> str:
        """The name of the model, as it is stored in the run's spec."""
        ...

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The tools that are stored in the run's spec. A resumed run must have the same ones."""
        ...

    @property
    def may_block_on_approval(self) -> bool:
        """Whether a run may keep another program alive while it waits for an approval."""
        ...

    def with_model(self, model: str) -> "Driver":
        """Return a driver like this one for another model, which can continue its conversations."""
        ...

    def measures(self, limit: str) -> bool:
        """Return whether the driver can measure this limit, so that a budget for it can be enforced."""
        ...

    def evidence(self) -> Evidence:
        """Return what is known of the provider's readiness without starting anything."""
        ...

    async def examine(self, root: Path, sandboxes: Sandboxes) -> Evidence:
        """Return all that can be learnt of the provider's readiness without sending a prompt."""
        ...

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        """Return the exact first request that a run would send."""
        ...

    async def perform(self, ctx: RunContext) -> str:
        """Continue the run from its history, and return the answer or raise `Stop`."""
        ...

    async def close(self) -> None:
        """Release the processes and connections that the driver keeps between runs."""
        ...
