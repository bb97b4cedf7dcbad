"""What happens in a run. The events are its transcript, and all that recovery needs."""

from datetime import datetime
from typing import Any, TypeAlias

from msgspec import Struct, to_builtins

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import Effect, FileChange, FileVersion
from retinue.core.runs.run import Reason, State
from retinue.core.runs.transcript import ModelReply, ToolResult, ToolSpec
from retinue.core.runs.usage import Tokens


class RunCreated(Struct, frozen=True, tag="run_created"):
    prompt: str


class StateChanged(Struct, frozen=True, omit_defaults=True, tag="state_changed"):
    state: State
    reason: Reason | None = None
    detail: str | None = None


class Noted(Struct, frozen=True, tag="noted"):
    """Something that the user should know, such as a setting that was not applied."""

    message: str


class BudgetUnenforced(Struct, frozen=True, tag="budget_unenforced"):
    """A default limit that cannot be measured."""

    limit: str
    why: str


class ToolsDiscovered(Struct, frozen=True, tag="tools_discovered"):
    """An MCP server's tools, as the model sees them for the rest of the run."""

    server: str
    tools: tuple[ToolSpec, ...]


class Checkpoint(Struct, frozen=True):
    """A position in the transcript, counted in messages, under a version of the rules for reading it."""

    version: int
    position: int


class ModelRequested(Struct, frozen=True, tag="model_requested"):
    checkpoint: Checkpoint


class ModelRetried(Struct, frozen=True, tag="model_retried"):
    message: str
    delay: float


class ModelReplied(Struct, frozen=True, tag="model_replied"):
    reply: ModelReply
    tokens: Tokens | None
    cost: float | None


class ContextCut(Struct, frozen=True, omit_defaults=True, tag="context_cut"):
    """The model is sent less from here on. The ledger keeps all."""

    dropped: int
    """How many of the oldest messages that were still being sent."""
    note: str
    """What stands in their place."""
    longest_result: int | None
    """The characters that each remaining result keeps, where even the newest were too long."""
    limit: int
    """In tokens."""
    refused: bool = False
    """Whether the limit was learnt from the server's refusal."""


class LoopWarned(Struct, frozen=True, tag="loop_warned"):
    text: str


class UsageReported(Struct, frozen=True, tag="usage_reported"):
    """By a provider, which tells this apart from its replies. A late report may correct earlier ones."""

    tokens: Tokens | None
    cost: float | None


class ProviderFailed(Struct, frozen=True, tag="provider_failed"):
    kind: str
    """permanent, retryable or uncertain."""
    code: str
    message: str
    hint: str
    stderr: str


class SteerRequested(Struct, frozen=True, tag="steer_requested"):
    text: str


class Steered(Struct, frozen=True, tag="steered"):
    """The oldest waiting `SteerRequested` is handed to the agent."""

    text: str


class ApprovalRequested(Struct, frozen=True, tag="approval_requested"):
    approval: Approval


class ApprovalDecided(Struct, frozen=True, tag="approval_decided"):
    approval: str
    verdict: Verdict


class CallStarted(Struct, frozen=True, omit_defaults=True, tag="call_started"):
    """The intent. It is durable before the effect begins."""

    call: str
    effect: Effect
    backup: str | None = None
    """The artifact that holds what `effect.change` replaces."""


class CallFinished(Struct, frozen=True, omit_defaults=True, tag="call_finished"):
    result: ToolResult
    seen: FileVersion | None = None
    artifact: str | None = None
    """The whole result, where `result` is only its first page."""
    recovered: bool = False
    """Whether it was worked out after an interruption, so that no provider has seen it."""


class FileChanged(Struct, frozen=True, tag="file_changed"):
    """What a provider's call did to a file."""

    change: FileChange
    backup: str | None


class StepStarted(Struct, frozen=True, tag="step_started"):
    """Retinue's own work in a run, which needs no approval and can safely be begun again."""

    step: str
    summary: str


class StepFinished(Struct, frozen=True, tag="step_finished"):
    step: str
    artifact: str
    """What it gave, as JSON."""


class Reported(Struct, frozen=True, tag="reported"):
    """What the run has found so far. The latest stands, however the run goes on or ends."""

    text: str
    """The artifact to print."""
    fields: str
    """The artifact with a JSON object, which joins the run's own fields."""


class PatchStored(Struct, frozen=True, tag="patch_stored"):
    """All that its conversation has changed on a worker so far."""

    artifact: str


class Deadlocked(Struct, frozen=True, tag="deadlocked"):
    """Its sender waits for a member who waits for its sender. That ends the wait, and not the request."""

    message: str


class CancelRequested(Struct, frozen=True, tag="cancel_requested"):
    pass


class FilesReverted(Struct, frozen=True, tag="files_reverted"):
    paths: tuple[str, ...]


Fact: TypeAlias = (
    RunCreated
    | StateChanged
    | Noted
    | BudgetUnenforced
    | ToolsDiscovered
    | ModelRequested
    | ModelRetried
    | ModelReplied
    | ContextCut
    | LoopWarned
    | UsageReported
    | ProviderFailed
    | SteerRequested
    | Steered
    | ApprovalRequested
    | ApprovalDecided
    | CallStarted
    | CallFinished
    | FileChanged
    | StepStarted
    | StepFinished
    | Reported
    | PatchStored
    | Deadlocked
    | CancelRequested
    | FilesReverted
)


class Event(Struct, frozen=True):
    """One fact in a run's record."""

    run: str
    seq: int
    """Counts from 1 within the run, without gaps."""
    at: datetime
    fact: Fact

    @property
    def type(self) -> str:
        """Such as `call_started`."""
        return str(self.fact.__struct_config__.tag)


def event_json(event: Event) -> dict[str, Any]:
    """As every way in prints it."""
    return {"run": event.run, "seq": event.seq, "at": event.at, **to_builtins(event.fact)}
