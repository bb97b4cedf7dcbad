"""The in-memory state of a claimed run, kept in step with its events in the ledger."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import SEND, SERVER_START, Effect
from retinue.core.permissions.policy import Policy
from retinue.core.ports.drivers import Attendant
from retinue.core.runs.events import (
    ApprovalDecided,
    ApprovalRequested,
    CallFinished,
    CallStarted,
    CancelRequested,
    Event,
    Fact,
    FileChanged,
    ModelRequested,
    Noted,
    RunCreated,
    StateChanged,
    Steered,
    SteerRequested,
    UsageReported,
)
from retinue.core.runs.run import Reason, Run, State, Stop
from retinue.core.runs.usage import Usage
from retinue.ledger.claims import Claim
from retinue.services.context.app import AppContext
from retinue.system.clock import WorkClock

if TYPE_CHECKING:
    from retinue.services.context.telemetry.runs import RunTrace

STEP = "step:"
"""The prefix of the id of a call that Retinue makes for itself, as a sync does."""
CLEAN_STEP = "clean:"
"""The prefix of a step whose call runs in a checkout of its own, and so cannot change the run's files."""
MOVE_STEP, LAND_STEP = "move:", "land:"
"""The prefixes of the steps that put a task on another base, and on its target. No undo reaches past one."""
FALLBACK_STEP = "fallback"
"""The prefix of a step in which another agent goes on with a run's work."""
WAITING_FOR_TURN = Noted("It waits for its turn, since another run is changing this folder.")


class Journal:
    """Records a claimed run's events, and holds the state that its conversation's events add up to."""

    def __init__(
        self, app: AppContext, claim: Claim, attendant: Attendant, parent: "Journal | None" = None
    ) -> None:
        """Replay the conversation. One process executes a whole tree, so a child has its parent's journal."""
        self.ancestry: list[Journal] = [self, *(parent.ancestry if parent else ())]
        """The journals of this run and of its ancestors, up to the root."""
        self.stopping: Stop | None = None
        """Why the run is stopping, once that is known. Its children read this as they are cancelled."""
        self.is_worktree_committed = False
        """Whether the changes in the run's worktree have been committed."""
        self.waiting_programs = 0
        """How many programs inside this run are waiting for one of its children."""
        self.app = app
        self.claim = claim
        self.attendant = attendant
        self.run = app.ledger.run(claim.run)
        self.spec = app.ledger.spec(claim.run)
        self.workspace = app.workspace_of(self.run)
        self.root = app.folder_of(self.run)
        self.usage = self.run.usage
        self.clock: WorkClock = WorkClock(parent.clock if parent else None)
        self._charged_seconds = 0.0
        self.last_seq = 0
        self.approval_lock: asyncio.Lock = parent.approval_lock if parent else asyncio.Lock()
        """The lock, shared by the whole tree, under which a person is asked for one approval at a time."""

        self.trace: RunTrace | None = None

        self.state = State.QUEUED
        self.cancel_requested = False
        self.intents: dict[str, CallStarted] = {}
        """The calls that were started and have no result, by id."""
        self.approvals: dict[str, Approval] = {}
        """The latest approval for each call that has no result."""
        self.verdicts: dict[str, Verdict] = {}
        self.granted: list[str] = []
        """The rules that a person allowed for this conversation."""
        self.standing_approvals: list[Effect] = []
        """The effects that stay approved for the whole run: MCP server starts and repeatable commands."""
        self.steering: list[str] = []
        """The user's messages that have not reached the agent yet."""
        self.seen: dict[str, str] = {}
        """The digest of each file as the model last read or wrote it."""
        self.artifacts: dict[str, str] = {}
        """The summary of the call that produced each artifact, by the artifact's digest."""
        self.changed: dict[str, None] = {}
        """The paths of the files that were changed, the latest last."""
        for event in app.ledger.conversation(self.run.conversation):
            self._apply(event)

    @property
    def stored(self) -> Run:
        """The run as it is stored now. `run` is the run as it was when it was claimed."""
        return self.app.ledger.stored_run(self.run.id)

    @property
    def can_wait(self) -> bool:
        """Whether its tree is one that waits for a key or a program, since nobody expects an answer soon."""
        root = self.ancestry[-1].run
        return root.queued or root.is_task

    @property
    def seconds(self) -> float:
        """The run's working time so far."""
        return self.usage.seconds + self.clock.read() - self._charged_seconds

    @property
    def policy(self) -> Policy:
        """The spec's policy, with the rules that a person has allowed since."""
        return self.spec.policy.granting(self.granted) if self.granted else self.spec.policy

    @property
    def spent(self) -> Usage:
        """The run's usage, including the time that is not recorded yet."""
        return replace(self.usage, seconds=self.seconds)

    def record(
        self,
        *facts: Fact,
        usage: Usage | None = None,
        output: str | None = None,
        also: Callable[[], None] | None = None,
    ) -> None:
        """Append events, and charge `usage` and the time since the last write. `also` joins the change."""
        now = self.clock.read()
        usage = (usage or Usage()) + Usage(seconds=now - self._charged_seconds)
        durable = not all(map(self._can_be_lost, facts))
        self.app.ledger.record(self.claim, *facts, usage=usage, output=output, durable=durable, also=also)
        self._charged_seconds = now
        self.usage += usage
        for ancestor in self.ancestry[1:]:
            ancestor.usage += replace(usage, seconds=0.0)
        self.catch_up()

    def usage_of_call(self, call: str) -> Usage:
        """Return the usage of finishing a call. Prompts, server starts and steps are not tool calls."""
        return Usage(tool_calls=0 if call.startswith((f"{SEND}:", SERVER_START, STEP)) else 1)

    def catch_up(self) -> None:
        """Apply the run's new events, whichever process wrote them."""
        for event in self.app.ledger.events(self.run.id, self.last_seq):
            self._apply(event)
            self.announce(event)

    def announce(self, event: Event) -> None:
        """Pass an event to the trace and the attendant.

        An attendant that raises is dropped, so that the failure can be recorded.
        """
        if self.trace:
            self.trace.on_event(event)
        try:
            self.attendant.on_event(event)
        except Exception:
            self.attendant = Attendant()
            if not self.state.ended:
                raise

    def enforce(self, *limits: str) -> None:
        """Raise `Stop` if the run was cancelled, or if it or an ancestor has spent one of these limits."""
        if self.cancel_requested:
            raise Stop(Reason.CANCELLED)
        for journal in self.ancestry:
            journal.spec.budget.enforce(journal.spent, filter(journal.has_limit, limits))

    def left(self, limit: str) -> float | None:
        """Return how much of a limit remains for this run and its ancestors, or None if none has it."""
        budgets = ((each.spec.budget, each.spent) for each in self.ancestry if each.has_limit(limit))
        return min(
            (budget.limit(limit) - budget.spent(limit, spent) for budget, spent in budgets), default=None
        )

    def has_limit(self, name: str) -> bool:
        return self.spec.has_default_limits or name in self.spec.budget.stated

    def _can_be_lost(self, fact: Fact) -> bool:
        """Return whether losing this event in a power cut could repeat no side effect."""
        match fact:
            case ModelRequested() | UsageReported():
                return True
            case CallStarted(effect=effect):
                return effect.harmless
            case CallFinished(result):
                return result.call not in self.intents or self.intents[result.call].effect.harmless
        return False

    def _apply(self, event: Event) -> None:
        self.last_seq = event.seq
        match event.fact:
            case RunCreated():
                self.state, self.cancel_requested = State.QUEUED, False
                self.approvals.clear()
                self.standing_approvals.clear()
                self.steering.clear()
            case StateChanged(state):
                self.state = state
            case CancelRequested():
                self.cancel_requested = True
            case SteerRequested(text):
                self.steering.append(text)
            case Steered():
                del self.steering[0]
            case ApprovalRequested(approval):
                self.approvals[approval.call] = approval
            case ApprovalDecided(identifier, verdict):
                self.verdicts[identifier] = verdict
                if verdict.approved and verdict.scope != "once":
                    self.granted += [a.rule for a in self.approvals.values() if a.id == identifier and a.rule]
            case FileChanged(change):
                self.changed[change.path] = self.changed.pop(change.path, None)
            case CallStarted(call) as intent:
                self.intents[call] = intent
                is_standing = intent.effect.repeatable or intent.effect.tool.startswith(SERVER_START)
                if is_standing and call in self.approvals:
                    self.standing_approvals.append(intent.effect)
            case CallFinished(result, seen, artifact):
                started = self.intents.pop(result.call, None)
                effect = started.effect if started else None
                if effect and effect.change and not result.error:
                    self.changed[effect.change.path] = self.changed.pop(effect.change.path, None)
                self.approvals.pop(result.call, None)
                if seen:
                    self.seen[seen.path] = seen.digest
                if artifact:
                    self.artifacts[artifact] = effect.summary if effect else ""
