"""The port between the services and the code that performs runs for a provider."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from msgspec import Struct

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.ports.binding import Binding
from retinue.core.ports.models import ModelSettings
from retinue.core.ports.providers import Profile
from retinue.core.ports.readiness import Evidence
from retinue.core.ports.tools import Action, Output, Tool, ToolContext, ToolError
from retinue.core.ports.turns import Callback
from retinue.core.runs.budget import Budget
from retinue.core.runs.events import Event, Fact
from retinue.core.runs.run import Run
from retinue.core.runs.spec import AgentDefinition, RunSpec
from retinue.core.runs.transcript import ToolCall, ToolResult, ToolSpec
from retinue.core.runs.usage import Usage
from retinue.core.settings.mcp import ServerSettings

Plan: TypeAlias = Callable[[ToolContext], Action]
Handler: TypeAlias = Callable[[dict[str, Any]], Awaitable[Any]]


def _ignore(_: object) -> None:
    pass


class Attendant(Struct, frozen=True, kw_only=True):
    """Whoever is present while a run executes. It attends the run's children too."""

    on_event: Callable[[Event], None] = _ignore
    on_text: Callable[[str], None] = _ignore
    """The model's text as it arrives, but no child's. Only the whole reply is recorded."""
    on_progress: Callable[[str], None] = _ignore
    approve: Callable[[Approval], Awaitable[Verdict]] | None = None
    """Without it, a call that needs approval parks the run."""


class HoldingAttendant(Attendant, frozen=True, kw_only=True):
    """Its executor stays while another program awaits an approval that nobody here gives."""

    on_hold: Callable[[Approval], None]


class WorkingState(Struct, frozen=True):
    """Of a conversation, oldest first."""

    changed: Sequence[str]
    artifacts: Sequence[str]
    """Each as its id, and the call that it is the result of."""


class DelegationRequest(Struct, frozen=True):
    """What a run asks of a child."""

    agent: str
    prompt: str
    continues: Run | None = None
    budget: Budget = Budget()
    model: str | None = None
    apis: Sequence[str] = ()


class RunContext(Protocol):
    """A claimed run, as its driver sees it. Any method may raise `Stop`."""

    @property
    def run(self) -> str: ...

    @property
    def root(self) -> Path: ...

    @property
    def spec(self) -> RunSpec: ...

    @property
    def attendant(self) -> Attendant: ...

    @property
    def usage(self) -> Usage: ...

    def history(self) -> Iterator[Event]:
        """The events of the whole conversation so far."""
        ...

    def record(self, *facts: Fact, usage: Usage | None = None) -> None: ...

    def enforce(self, *limits: str) -> None:
        """Stop if the run was cancelled, or one of these limits is spent, by it or by an ancestor."""
        ...

    def left(self, limit: str) -> float | None:
        """How much of a limit remains, if that is known."""
        ...

    def hide_secrets(self, text: str) -> str: ...

    def uncharged(self) -> AbstractContextManager[None]:
        """A stretch that is not working time."""
        ...

    def working_state(self) -> WorkingState: ...

    def steering(self) -> Sequence[str]:
        """What the user has said since the run began, and the driver has not yet recorded as `Steered`."""
        ...

    async def call(self, call: ToolCall, tool: Tool) -> ToolResult:
        """Take a call through the gate."""
        ...

    async def delegate(self, call: str, request: DelegationRequest) -> ToolResult:
        """Take a request to another agent through the gate, and see the child run through."""
        ...

    def refuse(self, call: ToolCall, error: ToolError) -> ToolResult:
        """Answer a call without attempting it."""
        ...

    async def permit(self, call: str, plan: Plan, *, awaited: bool = True) -> None:
        """The gate's first half, for what another program will do. A refusal is a `ToolError`.

        `awaited` says that the program is running, and waits for the answer.
        """
        ...

    def finish(self, call: str, output: Output) -> ToolResult:
        """The gate's second half."""
        ...

    def withdraw(self, call: str) -> None:
        """Take back the question about this call, if a person has been asked one."""
        ...

    def witness(self, call: str, plan: Plan, output: Output) -> None:
        """Record what a program did without asking. Stops the run unless the policy allows it."""
        ...

    async def outlived_approvals(self) -> list[tuple[Approval, Verdict]]:
        """Those whose program has gone. It parks the run again until each has its verdict."""
        ...

    def binding(self) -> Binding | None: ...

    def bind(self, binding: Binding) -> None: ...

    def callback(self, handlers: Mapping[str, Handler]) -> Callback:
        """The way back to this run, on which the driver answers these further methods."""
        ...


class DriverConfig(Struct, frozen=True, kw_only=True):
    """What a driver is built from."""

    profile: Profile
    definition: AgentDefinition
    model: str | None
    tools: Sequence[Tool]
    """The caller's own, beside those that the definition names."""
    aliases: Mapping[str, ModelSettings]
    environ: Mapping[str, str]
    cache: Path
    servers: Mapping[str, ServerSettings] = {}
    api_tools: Sequence[Tool] = ()
    """Another program calls them through the run's callback."""


class Driver(Protocol):
    """Performs one agent's runs, one after another. Building it starts nothing."""

    @property
    def model(self) -> str: ...

    @property
    def tools(self) -> tuple[ToolSpec, ...]: ...

    @property
    def holds(self) -> bool:
        """Whether a run may leave another program waiting for an approval."""
        ...

    def measures(self, limit: str) -> bool:
        """Whether a budget for this can be kept."""
        ...

    def evidence(self) -> Evidence:
        """What is known without starting anything."""
        ...

    async def examine(self, root: Path) -> Evidence:
        """All that can be learnt without sending a prompt."""
        ...

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        """The first request, exactly."""
        ...

    async def perform(self, ctx: RunContext) -> str:
        """Carry the run on from its history, and return the answer or raise `Stop`."""
        ...

    async def close(self) -> None: ...
