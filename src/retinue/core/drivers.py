"""The port between the services and the code that performs runs for a provider."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from retinue.core.agents import Definition, Mandate
from retinue.core.approvals import Approval, Verdict
from retinue.core.events import Event, Fact
from retinue.core.models import ModelSettings
from retinue.core.tools import Tool, ToolError, ToolSpec
from retinue.core.transcript import ToolCall, ToolResult
from retinue.core.usage import Usage


def _ignore(_: object) -> None:
    pass


class Attendant(Struct, frozen=True, kw_only=True):
    """Whoever is present while a run executes."""

    on_event: Callable[[Event], None] = _ignore
    on_text: Callable[[str], None] = _ignore
    """The model's text as it arrives. Only the whole reply is recorded."""
    on_progress: Callable[[str], None] = _ignore
    approve: Callable[[Approval], Awaitable[Verdict]] | None = None
    """Without it, a call that needs approval parks the run."""


class Execution(Protocol):
    """A claimed run, as its driver sees it. Any method may raise `Stop`."""

    @property
    def mandate(self) -> Mandate: ...

    @property
    def attendant(self) -> Attendant: ...

    @property
    def usage(self) -> Usage: ...

    def history(self) -> Iterator[Event]:
        """The events of the whole conversation so far."""
        ...

    def record(self, *facts: Fact, usage: Usage | None = None) -> None: ...

    def enforce(self, *limits: str) -> None:
        """Stop if the run was cancelled, or one of these limits is spent."""
        ...

    def hide_secrets(self, text: str) -> str: ...

    def uncharged(self) -> AbstractContextManager[None]:
        """A stretch that is not working time."""
        ...

    async def call(self, call: ToolCall, tool: Tool) -> ToolResult:
        """Take a call through the gate."""
        ...

    def refuse(self, call: ToolCall, error: ToolError) -> ToolResult:
        """Answer a call without attempting it."""
        ...


class Assignment(Struct, frozen=True, kw_only=True):
    """What a driver is built from."""

    definition: Definition
    model: str | None
    tools: Sequence[Tool]
    """The caller's own, beside those that the definition names."""
    aliases: Mapping[str, ModelSettings]
    environ: Mapping[str, str]
    cache: Path


class Driver(Protocol):
    """Performs one agent's runs, one after another. Building it starts nothing."""

    @property
    def model(self) -> str: ...

    @property
    def tools(self) -> tuple[ToolSpec, ...]: ...

    @property
    def reports_cost(self) -> bool: ...

    def check(self) -> None:
        """Raise `UsageError` unless a run can be attempted."""
        ...

    def preview(self, mandate: Mandate, prompt: str) -> bytes:
        """The first request, exactly."""
        ...

    async def perform(self, execution: Execution) -> str:
        """Carry the run on from its history, and return the answer or raise `Stop`."""
        ...

    async def close(self) -> None: ...
