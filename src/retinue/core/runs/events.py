"""What happens in a run. The events are its transcript, and all that recovery needs."""

from datetime import datetime
from typing import Any, TypeAlias

from msgspec import Struct, to_builtins

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import Effect, FileChange, FileVersion
from retinue.core.runs.holds import Hold
from retinue.core.runs.run import Reason, State
from retinue.core.runs.transcript import ModelReply, ToolResult, ToolSpec
from retinue.core.runs.usage import Charge, Tokens

_SCHEMA_NOTE = (
    "[Note from the runtime] For this request only, a program reads your final answer. Do the work as usual,"
    " then reply with one JSON value and nothing else. It must fit this JSON Schema:"
)


class RunCreated(Struct, frozen=True, omit_defaults=True, tag="run_created"):
    """The run was submitted with this prompt. This is always its first event."""

    prompt: str
    notice: str = ""
    """What the agent is told before the prompt, such as that the user has undone some of its changes."""
    schema: str = ""
    """The JSON Schema that the answer must fit, as JSON. The agent is told it after the prompt."""

    @property
    def text(self) -> str:
        notice = f"[{self.notice}]\n\n" if self.notice else ""
        demand = f"\n\n{_SCHEMA_NOTE}\n{self.schema}" if self.schema else ""
        return notice + self.prompt + demand


class StateChanged(Struct, frozen=True, omit_defaults=True, tag="state_changed"):
    """The run moved to another state."""

    state: State
    reason: Reason | None = None
    detail: str | None = None
    hold: Hold | None = None


class Noted(Struct, frozen=True, tag="noted"):
    """Something that the user should know, such as a setting that was not applied."""

    message: str


class BudgetUnenforced(Struct, frozen=True, tag="budget_unenforced"):
    """A default limit cannot be measured, so it is not enforced."""

    limit: str
    why: str


class ToolsDiscovered(Struct, frozen=True, tag="tools_discovered"):
    """An MCP server's tools, as the model sees them for the rest of the run."""

    server: str
    tools: tuple[ToolSpec, ...]


class Checkpoint(Struct, frozen=True):
    """A position in the transcript, counted in messages, and the version of the rules for counting."""

    version: int
    position: int


class ModelRequested(Struct, frozen=True, tag="model_requested"):
    """The transcript up to the checkpoint is about to be sent to the model."""

    checkpoint: Checkpoint


class ModelRetried(Struct, frozen=True, tag="model_retried"):
    """A request to the model failed, and is tried again after `delay` seconds."""

    message: str
    delay: float


class ModelReplied(Struct, frozen=True, tag="model_replied"):
    """The model replied. `tokens` and `cost` are None if they are unknown."""

    reply: ModelReply
    tokens: Tokens | None
    cost: float | None


class ContextCut(Struct, frozen=True, omit_defaults=True, tag="context_cut"):
    """Older messages are no longer sent to the model. The ledger keeps them all."""

    dropped: int
    """How many of the oldest messages that were still being sent are now dropped."""
    note: str
    """The text that is sent in place of the dropped messages."""
    longest_result: int | None
    """The characters that each remaining result is cut to, if even the newest messages were too long."""
    limit: int
    """The size in tokens that the context had to fit."""
    refused: bool = False
    """Whether the limit was learnt from the server's refusal."""


class LoopWarned(Struct, frozen=True, tag="loop_warned"):
    """The model was warned that it keeps repeating its calls."""

    text: str


class AnswerRejected(Struct, frozen=True, tag="answer_rejected"):
    """The agent's answer did not fit the run's schema, so it is asked again."""

    problem: str

    @property
    def text(self) -> str:
        return (
            f"[Note from the runtime] {self.problem} Repeat no work that is done."
            " Reply with one JSON value that fits the JSON Schema you were given, and nothing else."
        )


class UsageReported(Struct, frozen=True, omit_defaults=True, tag="usage_reported"):
    """Usage that is known apart from any reply. A late report may correct earlier ones."""

    tokens: Tokens | None
    cost: float | None
    model: str | None = None
    is_estimate: bool = False

    @classmethod
    def of(cls, charge: Charge) -> "UsageReported":
        return cls(charge.tokens, charge.cost, charge.model, bool(charge.estimated))


class FellBack(Struct, frozen=True, tag="fell_back"):
    """The run's own agent or model was unavailable, so the one that is named here goes on."""

    to: str
    why: str


class HostRequested(Struct, frozen=True, omit_defaults=True, tag="host_requested"):
    """A sandboxed process asked for this `HOST:PORT`. Each is recorded once for each outcome."""

    host: str
    refusal: str | None = None
    """Why it was refused, or None if it was allowed."""


class ProviderFailed(Struct, frozen=True, tag="provider_failed"):
    """A provider's turn failed."""

    kind: str
    """The kind of failure: `permanent`, `retryable` or `uncertain`."""
    code: str
    message: str
    hint: str
    stderr: str


class SteerRequested(Struct, frozen=True, tag="steer_requested"):
    """The user sent a message to the working agent, which has not received it yet."""

    text: str


class Steered(Struct, frozen=True, tag="steered"):
    """The message of the oldest pending `SteerRequested` was handed to the agent."""

    text: str


class ApprovalRequested(Struct, frozen=True, tag="approval_requested"):
    """A call was put to a person for approval."""

    approval: Approval


class ApprovalDecided(Struct, frozen=True, tag="approval_decided"):
    """A person gave a verdict on the approval with this id."""

    approval: str
    verdict: Verdict


class CallStarted(Struct, frozen=True, omit_defaults=True, tag="call_started"):
    """A call is about to take effect. This event, its intent, is durable before the effect begins."""

    call: str
    effect: Effect
    backup: str | None = None
    """The artifact that holds what `effect.change` replaces."""


class CallFinished(Struct, frozen=True, omit_defaults=True, tag="call_finished"):
    """A call has its result."""

    result: ToolResult
    seen: FileVersion | None = None
    """The version of a file that the model now knows, having read or written it."""
    artifact: str | None = None
    """The artifact that holds the whole result, if `result` is only its first page."""
    recovered: bool = False
    """Whether the result was worked out after an interruption, so that no provider has seen it."""


class FileChanged(Struct, frozen=True, omit_defaults=True, tag="file_changed"):
    """A call changed a file. `backup` is the artifact that holds the earlier content."""

    change: FileChange
    backup: str | None
    call: str | None = None
    """The call, if its snapshot follows."""


class SnapshotTaken(Struct, frozen=True, tag="snapshot_taken"):
    """A call has changed the working tree, or an undo is about to."""

    call: str
    artifact: str
    """The artifact that lists the changes."""
    files: int
    """How many files and links it has, of which the first few have just had an event each."""
    left_out: tuple[str, ...]
    """The first few paths that have changed and cannot be restored."""


class StepStarted(Struct, frozen=True, tag="step_started"):
    """Retinue began a step of its own, which needs no approval and can safely be started again."""

    step: str
    summary: str


class StepFinished(Struct, frozen=True, tag="step_finished"):
    """One of Retinue's own steps finished."""

    step: str
    artifact: str
    """The artifact that holds the step's result as JSON."""


class Reported(Struct, frozen=True, tag="reported"):
    """The run reported what it has found so far. The latest report is valid however the run ends."""

    text: str
    """The artifact that holds the text to print."""
    fields: str
    """The artifact that holds a JSON object, whose fields are added to the run's own."""


class PatchStored(Struct, frozen=True, tag="patch_stored"):
    """A worker stored a patch of everything that the conversation has changed so far."""

    artifact: str


class Deadlocked(Struct, frozen=True, tag="deadlocked"):
    """The request's sender waits for a member who waits for the sender.

    This ends the wait, but not the request.
    """

    message: str


class CancelRequested(Struct, frozen=True, tag="cancel_requested"):
    """Cancellation was requested. Whichever process owns the run will end it."""


class RestoreReconciled(Struct, frozen=True, tag="restore_reconciled"):
    """A run that was restored from a backup no longer waits for that reason. Its agent is told `text`."""

    text: str


class FilesReverted(Struct, frozen=True, omit_defaults=True, tag="files_reverted"):
    """An undo or a rewind restored these paths."""

    paths: tuple[str, ...]
    notice: str = ""
    """What the agent is told if its conversation is continued."""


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
    | AnswerRejected
    | UsageReported
    | FellBack
    | HostRequested
    | ProviderFailed
    | SteerRequested
    | Steered
    | ApprovalRequested
    | ApprovalDecided
    | CallStarted
    | CallFinished
    | FileChanged
    | SnapshotTaken
    | StepStarted
    | StepFinished
    | Reported
    | PatchStored
    | Deadlocked
    | CancelRequested
    | RestoreReconciled
    | FilesReverted
)
"""The content of an event."""


class Event(Struct, frozen=True):
    """One entry in a run's record."""

    run: str
    seq: int
    """The event's number within the run, counted from 1 without gaps."""
    at: datetime
    fact: Fact

    @property
    def type(self) -> str:
        """The event's type, such as `call_started`."""
        return str(self.fact.__struct_config__.tag)


def event_json(event: Event) -> dict[str, Any]:
    """Return an event in the JSON form that every host prints."""
    return {"run": event.run, "seq": event.seq, "at": event.at, **to_builtins(event.fact)}
