"""A run, its states and the moves between them."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from retinue.core.runs.usage import Usage

AGENT = "agent"
"""The kind of most runs: one request to an agent that Retinue executes."""


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return not TRANSITIONS[self]

    @property
    def active(self) -> bool:
        """Whether the run gets on without a person."""
        return self in (State.QUEUED, State.RUNNING)


TRANSITIONS: dict[State, frozenset[State]] = {
    State.QUEUED: frozenset({State.RUNNING, State.WAITING, State.CANCELLED}),
    State.RUNNING: frozenset({State.WAITING, State.COMPLETED, State.FAILED, State.CANCELLED}),
    State.WAITING: frozenset({State.QUEUED, State.RUNNING, State.CANCELLED}),
    State.COMPLETED: frozenset(),
    State.FAILED: frozenset(),
    State.CANCELLED: frozenset(),
}


class Reason(StrEnum):
    """Why a run is waiting or has ended."""

    ANSWERED = "answered"
    CANCELLED = "cancelled"

    APPROVAL = "approval"
    INPUT = "input"
    BLOCKED = "blocked"
    RECONCILIATION = "reconciliation"
    INTERRUPTED = "interrupted"

    MAX_TURNS = "max_turns"
    MAX_TOOL_CALLS = "max_tool_calls"
    MAX_TOKENS = "max_tokens"
    MAX_COST = "max_cost"
    MAX_SECONDS = "max_seconds"
    USAGE_UNKNOWN = "usage_unknown"
    LOOP_FAILURE = "loop_failure"
    LOOP_CYCLE = "loop_cycle"
    LOOP_REPEAT = "loop_repeat"
    MODEL_AUTH = "model_auth"
    MODEL_ERROR = "model_error"
    MODEL_REFUSED = "model_refused"
    CONTEXT_OVERFLOW = "context_overflow"
    ANSWER_TRUNCATED = "answer_truncated"
    ANSWER_EMPTY = "answer_empty"
    PROVIDER_AUTH = "provider_auth"
    PROVIDER_OUTDATED = "provider_outdated"
    PROVIDER_ERROR = "provider_error"
    POLICY_BREACH = "policy_breach"
    CALL_FAILED = "call_failed"
    GENERATION_FAILED = "generation_failed"
    CHECKS_FAILED = "checks_failed"
    COMMIT_FAILED = "commit_failed"
    DECLINED = "declined"
    MEMBER_GONE = "member_gone"
    INTERNAL_ERROR = "internal_error"

    @property
    def state(self) -> State:
        match self:
            case Reason.ANSWERED:
                return State.COMPLETED
            case Reason.CANCELLED:
                return State.CANCELLED
            case Reason.APPROVAL | Reason.INPUT | Reason.BLOCKED | Reason.RECONCILIATION | Reason.INTERRUPTED:
                return State.WAITING
            case _:
                return State.FAILED


class Stop(Exception):
    """Ends or parks the run that is being executed. The reason decides which."""

    def __init__(self, reason: Reason, detail: str | None = None, output: str | None = None) -> None:
        super().__init__(reason, detail, output)
        self.reason = reason
        self.detail = detail
        self.output = output


class Worktree(Struct, frozen=True):
    """Where a conversation and its children work, in place of the workspace itself."""

    branch: str
    base: str
    """The commit that it starts from."""
    path: str
    """With a `url`, within the state folder of whichever host executes the run."""
    prefix: str
    """The workspace's place in its repository."""
    url: str | None = None
    """Where a worker fetches the repository."""


class Run(Struct, frozen=True, kw_only=True):
    """One request to one agent."""

    id: str
    kind: str = AGENT
    """What sort of work it is, such as `agent`, `sync` or `pane`."""
    agent: str
    state: State
    reason: Reason | None = None
    detail: str | None = None
    """The reason in words."""
    approval: str | None = None
    """The id of the approval that it, or a run below it, waits for."""
    output: str | None = None
    """The agent's answer."""
    usage: Usage = Usage()
    title: str
    """The start of the prompt."""
    provider: str
    model: str
    workspace: str
    """The workspace's id."""
    conversation: str
    parent: str | None = None
    root: str
    key: str | None = None
    """The idempotency key that the run was submitted with."""
    queued: bool = False
    """Whether it came by the queue, and so goes back there after waiting."""
    worktree: Worktree | None = None
    host: str | None = None
    """Of those that share the ledger, the only one that can execute it."""
    member: str | None = None
    """The id of the member that it asks."""
    sender: str | None = None
    """The id of the member that asks, if one does."""
    definition: str
    """The digest of the agent's definition."""
    created: datetime
    updated: datetime

    @property
    def url(self) -> str | None:
        """The repository that workers fetch for it, if it goes through a cluster."""
        return self.worktree.url if self.worktree else None

    @property
    def is_remote(self) -> bool:
        """Whether its files are in a cluster worker's clone, and not in the user's repository."""
        return self.url is not None


def short(identifier: str) -> str:
    """An id as it is shown. Any unique prefix is accepted back."""
    return identifier[:8]
