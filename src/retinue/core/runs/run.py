"""A run, its states and the transitions between them."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from retinue.core.runs.holds import Hold
from retinue.core.runs.usage import Payer, Usage

AGENT = "agent"
"""The kind of most runs: one request to an agent that Retinue executes."""
PANE = "pane"
"""The kind, and the provider, of every request to a member of the team."""
TASK = "task"
"""The kind of a run that works in its own worktree until the checks pass."""
PLAN = "plan"
"""The kind of a run whose children are the tasks of a folder."""
CONTEST = "contest"
"""The kind of a run whose children are candidates for one task."""


class State(StrEnum):
    """Where a run is in its lifecycle. A run that waits is also said to be parked."""

    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        """Whether the state is final."""
        return not TRANSITIONS[self]

    @property
    def active(self) -> bool:
        """Whether the run makes progress without a person."""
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
    ANSWER_INVALID = "answer_invalid"
    PROVIDER_AUTH = "provider_auth"
    PROVIDER_OUTDATED = "provider_outdated"
    PROVIDER_ERROR = "provider_error"
    POLICY_BREACH = "policy_breach"
    CALL_FAILED = "call_failed"
    GENERATION_FAILED = "generation_failed"
    CHECKS_FAILED = "checks_failed"
    SETUP_FAILED = "setup_failed"
    UNCHANGED = "unchanged"
    UNCHECKED = "unchecked"
    FLAGGED = "flagged"
    REJECTED = "rejected"
    NOT_LANDED = "not_landed"
    TASKS_FAILED = "tasks_failed"
    COMMIT_FAILED = "commit_failed"
    DECLINED = "declined"
    MEMBER_GONE = "member_gone"
    INTERNAL_ERROR = "internal_error"

    @property
    def state(self) -> State:
        """The state that a run enters for this reason."""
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

    def __init__(
        self, reason: Reason, detail: str | None = None, output: str | None = None, hold: Hold | None = None
    ) -> None:
        super().__init__(reason, detail, output)
        self.reason = reason
        self.detail = detail
        self.output = output
        self.hold = hold


class Worktree(Struct, frozen=True):
    """The git worktree in which a conversation and its children work, in place of the workspace."""

    branch: str
    base: str
    """The commit that the branch starts from."""
    path: str
    """The worktree's folder. With a `url`, it is relative to the state folder of the executing host."""
    prefix: str
    """The workspace's path within its repository."""
    url: str | None = None
    """The URL from which a cluster's worker fetches the repository."""


class Run(Struct, frozen=True, kw_only=True):
    """One request, to an agent or for a job such as a sync, with its events and one outcome."""

    id: str
    kind: str = AGENT
    """The kind of run, such as `agent`, `sync` or `pane`."""
    agent: str
    state: State
    reason: Reason | None = None
    detail: str | None = None
    """The reason in words."""
    approval: str | None = None
    """The id of the approval that the run, or one of its descendants, waits for."""
    hold: Hold | None = None
    """What the run, or one of its descendants, sleeps for."""
    output: str | None = None
    """The agent's answer."""
    usage: Usage = Usage()
    denied_calls: int = 0
    """How many calls of the run and its descendants the policy or a person has denied."""
    title: str
    """The start of the prompt."""
    provider: str
    model: str
    """The model as it was asked for, which may be an alias or a program's `default`."""
    real_model: str | None = None
    """The model that last replied to the run itself."""
    payer: Payer | None = None
    """What that reply was charged to."""
    workspace: str
    """The workspace's id."""
    conversation: str
    """The id of the conversation's first run."""
    parent: str | None = None
    """The id of the run that delegated this one."""
    root: str
    """The id of the run at the top of the tree of delegations, which may be this one."""
    key: str | None = None
    """The idempotency key that the run was submitted with."""
    queued: bool = False
    """Whether the run was submitted to the queue, and so returns there after waiting.

    It is not `State.QUEUED`, in which every run is until its executor starts.
    """
    worktree: Worktree | None = None
    host: str | None = None
    """The only host that can execute the run, among those that share the ledger."""
    member: str | None = None
    """The id of the member that is asked."""
    sender: str | None = None
    """The id of the member that asks, if one does."""
    definition: str
    """The digest of the agent's definition."""
    created: datetime
    updated: datetime

    @property
    def is_task(self) -> bool:
        """Whether the run is a task, or a group of tasks."""
        return self.kind in (TASK, PLAN, CONTEST)

    @property
    def url(self) -> str | None:
        """The repository that workers fetch for the run, if it goes through a cluster."""
        return self.worktree.url if self.worktree else None

    @property
    def is_remote(self) -> bool:
        """Whether the run's files are in a cluster worker's clone, and not in the user's repository."""
        return self.url is not None


def short(identifier: str) -> str:
    """Return the prefix of an id that is shown to people. Any unique prefix is accepted as input."""
    return identifier[:8]
