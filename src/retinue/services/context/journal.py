"""A claimed run's record: writes to it, and knows what it says so far."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import SEND, START, Effect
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
    ModelRequested,
    RunCreated,
    StateChanged,
    Steered,
    SteerRequested,
)
from retinue.core.runs.run import Reason, Run, State, Stop
from retinue.core.runs.usage import Usage
from retinue.ledger.claims import Claim
from retinue.services.context.app import AppContext
from retinue.system.clock import WorkClock

if TYPE_CHECKING:
    from retinue.services.context.telemetry.runs import RunTrace

STEP = "step:"
"""Begins the id of a call that Retinue makes for itself, as a sync does."""


class Journal:
    def __init__(
        self, app: AppContext, claim: Claim, attendant: Attendant, parent: "Journal | None" = None
    ) -> None:
        """A tree of runs is executed by one process, so a child has its parent's journal."""
        self.ancestry: list[Journal] = [self, *(parent.ancestry if parent else ())]
        """This run, and its ancestors up to the root."""
        self.stopping: Stop | None = None
        self.is_work_kept = False
        """Whether what it left in its worktree has been committed."""
        self.awaited = 0
        """How many programs in this run wait for a child of it."""
        self.app = app
        self.claim = claim
        self.attendant = attendant
        self.run = app.ledger.run(claim.run)
        self.spec = app.ledger.spec(claim.run)
        self.workspace = app.workspace_of(self.run)
        self.root = app.folder_of(self.run)
        self.usage = self.run.usage
        self.clock = WorkClock()
        self._charged_seconds = 0.0
        self._seq = 0
        self.asking: asyncio.Lock = parent.asking if parent else asyncio.Lock()
        """A tree puts one question to a person at a time."""

        self.trace: RunTrace | None = None

        self.state = State.QUEUED
        self.cancel_requested = False
        self.intents: dict[str, CallStarted] = {}
        """Calls that were started and have no result."""
        self.approvals: dict[str, Approval] = {}
        """The latest for each call that has no result."""
        self.verdicts: dict[str, Verdict] = {}
        self.granted: list[str] = []
        """Rules that a person allowed for this conversation."""
        self.approved_starts: list[Effect] = []
        """An approval to start an MCP server, or a repeatable command, holds for the rest of the run."""
        self.steering: list[str] = []
        self.seen: dict[str, str] = {}
        self.artifacts: dict[str, str] = {}
        """Each with the summary of its call."""
        self.changed: dict[str, None] = {}
        """Files, the latest last."""
        for event in app.ledger.conversation(self.run.conversation):
            self._apply(event)

    @property
    def stored(self) -> Run:
        """As it is now. `run` is as it was taken up."""
        return self.app.ledger.stored_run(self.run.id)

    @property
    def seconds(self) -> float:
        return self.usage.seconds + self.clock.read() - self._charged_seconds

    @property
    def policy(self) -> Policy:
        return self.spec.policy.granting(self.granted) if self.granted else self.spec.policy

    @property
    def spent(self) -> Usage:
        return replace(self.usage, seconds=self.seconds)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A stretch that is working time for nobody in the line."""
        with ExitStack() as clocks:
            for journal in self.ancestry:
                clocks.enter_context(journal.clock.paused())
            yield

    def record(self, *facts: Fact, usage: Usage | None = None, output: str | None = None) -> None:
        now = self.clock.read()
        usage = (usage or Usage()) + Usage(seconds=now - self._charged_seconds)
        durable = not all(map(self._can_be_lost, facts))
        self.app.ledger.record(self.claim, *facts, usage=usage, output=output, durable=durable)
        self._charged_seconds = now
        self.usage += usage
        for ancestor in self.ancestry[1:]:
            ancestor.usage += replace(usage, seconds=0.0)
        self.catch_up()

    def cost_of(self, call: str) -> Usage:
        """Of finishing a call. Sending a prompt, starting a server and a sync's steps are no tool calls."""
        return Usage(tool_calls=0 if call.startswith((f"{SEND}:", START, STEP)) else 1)

    def catch_up(self) -> None:
        """Take in new events, whoever wrote them."""
        for event in self.app.ledger.events(self.run.id, self._seq):
            self._apply(event)
            self.announce(event)

    def announce(self, event: Event) -> None:
        """An attendant that raises is told no more, so that the failure can be recorded."""
        if self.trace:
            self.trace.see(event)
        try:
            self.attendant.on_event(event)
        except Exception:
            self.attendant = Attendant()
            if not self.state.ended:
                raise

    def enforce(self, *limits: str) -> None:
        if self.cancel_requested:
            raise Stop(Reason.CANCELLED)
        for journal in self.ancestry:
            journal.spec.budget.enforce(journal.spent, limits)

    def left(self, limit: str) -> float | None:
        spent = [(each.spec.budget.limit(limit), getattr(each.spent, limit)) for each in self.ancestry]
        return min((allowed - used for allowed, used in spent if used is not None), default=None)

    def _can_be_lost(self, fact: Fact) -> bool:
        """Whether a power cut may take this back, at the price of asking or reading again."""
        match fact:
            case ModelRequested():
                return True
            case CallStarted(effect=effect):
                return effect.harmless
            case CallFinished(result):
                return result.call not in self.intents or self.intents[result.call].effect.harmless
        return False

    def _apply(self, event: Event) -> None:
        self._seq = event.seq
        match event.fact:
            case RunCreated():
                self.state, self.cancel_requested = State.QUEUED, False
                self.approvals.clear()
                self.approved_starts.clear()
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
            case CallStarted(call) as intent:
                self.intents[call] = intent
                is_standing = intent.effect.repeatable or intent.effect.tool.startswith(START)
                if is_standing and call in self.approvals:
                    self.approved_starts.append(intent.effect)
            case CallFinished(result, seen, artifact):
                effect = started.effect if (started := self.intents.pop(result.call, None)) else None
                if effect and effect.change and not result.error:
                    self.changed[effect.change.path] = self.changed.pop(effect.change.path, None)
                self.approvals.pop(result.call, None)
                if seen:
                    self.seen[seen.path] = seen.digest
                if artifact:
                    self.artifacts[artifact] = effect.summary if effect else ""
