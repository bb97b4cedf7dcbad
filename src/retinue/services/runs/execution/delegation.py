"""Handing tasks to other agents. A child is executed by the process that executes its parent."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TypeAlias

from msgspec.structs import replace

from retinue.core.digests import digest
from retinue.core.errors import RetinueError, StorageError, suggest
from retinue.core.limits import DELEGATION_DEPTH, TICK_SECONDS
from retinue.core.permissions.effects import DELEGATE, Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolError
from retinue.core.runs.events import Noted
from retinue.core.runs.holds import HoldKind
from retinue.core.runs.run import AGENT, PANE, Reason, Run, Stop, short
from retinue.services.admission.request import RunRequest
from retinue.services.context import caps, children
from retinue.services.context.journal import FALLBACK_STEP, STEP, Journal
from retinue.services.context.spending import hold_for_missing
from retinue.services.context.texts import checked_text
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import admit, submit
from retinue.services.runs.registry import kind_of
from retinue.services.runs.watching import follow
from retinue.tools.limits import SUMMARY_CHARACTERS

Execute: TypeAlias = Callable[[ClaimedRun, Journal], Awaitable[Run]]


class ChildWaits(Stop):
    """A run parks because one of its children has."""


class Delegation:
    """Starts a run's children and waits for them. `execute` executes one under its parent."""

    def __init__(self, journal: Journal, execute: Execute) -> None:
        self._journal = journal
        self._execute = execute
        self._app = journal.app.at(journal.workspace)
        self._one_at_a_time = asyncio.Lock()

    def plan(self, call: str, agent: str, prompt: str) -> Action:
        """Plan a child run for the `delegate` tool."""
        return self.plan_child(call, RunRequest(agent=agent), prompt)

    def plan_child(self, call: str, request: RunRequest, prompt: str) -> Action:
        """Admit a child run, and return the action that submits it and waits for its outcome."""
        journal, agent = self._journal, request.agent
        if request.kind == AGENT and not call.startswith(STEP + FALLBACK_STEP):
            self._require_delegable(agent)
        # `finish_children` leaves a child that works beside others to the call that is made again.
        earlier = children.child_of(journal, call) if request.kind != AGENT else None
        try:
            prompt = checked_text(self._app, prompt)
            admission = None if earlier else admit(self._app, replace(request, parent=journal))
        except RetinueError as error:
            if request.is_step and journal.can_wait and (hold := hold_for_missing(error)):
                raise Stop(Reason.INTERRUPTED, f"`{agent}` cannot be asked yet. {error}", hold=hold) from None
            raise ToolError(error.code, str(error)) from None

        async def perform() -> Output:
            if earlier:
                return children.outcome(await self._resume(earlier))
            assert admission
            try:
                submitted = submit(self._app, admission, prompt, key=children.key_of(journal.run, call))
            except StorageError:
                raise
            except RetinueError as error:
                raise ToolError(error.code, str(error)) from None
            return children.outcome(await self._finish(submitted))

        summary = f"ask {agent}: {' '.join(prompt[: 4 * SUMMARY_CHARACTERS].split())[:SUMMARY_CHARACTERS]}"
        # A child that Retinue does not execute is beyond this run's policy.
        is_beyond = admission and not admission.driver
        needs = (Capability.DELEGATE, Capability.EXTERNAL) if is_beyond else (Capability.DELEGATE,)
        effect = Effect(DELEGATE, summary, needs, digest=digest(prompt.encode()))
        return Action(effect, perform, lambda: prompt)

    async def finish_children(self) -> None:
        """Finish the agents of an earlier attempt, whose outcomes are the results of this run's calls."""
        for child in children.unended(self._app, self._journal.run.id):
            if child.kind in (AGENT, PANE):
                await self._resume(child)

    async def _resume(self, child: Run) -> Run:
        return await self._finish(kind_of(self._app, child).resume_child(self._journal, child))

    async def _finish(self, child: ClaimedRun | Run) -> Run:
        """Return the child once it has ended. If it parks instead, this run parks with it."""
        run = await (self._execute_child(child) if isinstance(child, ClaimedRun) else self._follow(child))
        while not run.state.ended and await self._sleep_for(run):
            resumed = kind_of(self._app, run).resume_child(self._journal, run)
            run = await self._execute_child(resumed) if isinstance(resumed, ClaimedRun) else resumed
        if not run.state.ended:
            assert run.reason
            detail = f"Its child {short(run.id)} ({run.agent}) waits: {run.detail}"
            raise ChildWaits(run.reason, detail, hold=run.hold)
        return run

    async def _sleep_for(self, child: Run) -> bool:
        """Wait here until a child's hold has passed, if its tree is a task that no worker will continue."""
        journal, hold = self._journal, child.hold
        root = journal.ancestry[-1].run
        if root.queued or not root.is_task or not hold or not hold.until or hold.needs_person:
            return False
        if hold.kind is HoldKind.OUTAGE and not journal.ancestry[-1].usage.turns:  # The address may be wrong.
            return False
        daily_cost = caps.current_daily_cost(journal)
        journal.record(
            Noted(f"`{child.agent}` goes on at {hold.until.astimezone():%a %H:%M}. {child.detail}")
        )
        with journal.clock.paused():
            # A long sleep would not notice that the machine has slept too.
            while time.time() < hold.until.timestamp() and not self._app.ledger.run(child.id).state.ended:
                await asyncio.sleep(TICK_SECONDS)
                if hold.kind is HoldKind.DAILY_COST and caps.current_daily_cost(journal) != daily_cost:
                    break
        return True

    async def _execute_child(self, child: ClaimedRun) -> Run:
        with child.claim:
            try:
                # Agents share their parent's files, while a task has its own.
                is_agent = self._app.ledger.stored_run(child.claim.run).kind == AGENT
                async with self._one_at_a_time if is_agent else nullcontext():
                    return await self._execute(child, self._journal)
            finally:
                await child.driver.close()

    async def _follow(self, child: Run) -> Run:
        while child.state.active:
            async for _ in follow(self._app, child.id):
                pass
            child = self._app.ledger.run(child.id)
        return child

    def _require_delegable(self, agent: str) -> None:
        """Refuse an agent that is an ancestor, is not one of this run's delegates, or would be too deep."""
        ancestry = [journal for journal in self._journal.ancestry if journal.run.kind == AGENT]
        delegates = self._journal.spec.delegates
        chain = " > ".join([*(journal.run.agent for journal in reversed(ancestry)), agent])
        if any(journal.run.agent == agent for journal in ancestry):
            raise ToolError("delegation_cycle", f"That would go round in a circle: {chain}.")
        if agent not in delegates:
            hint = suggest(agent, delegates) if delegates else "It may ask nobody."
            raise ToolError("not_a_delegate", f"`{self._journal.run.agent}` may not ask `{agent}`. {hint}")
        if len(ancestry) > DELEGATION_DEPTH:
            raise ToolError("delegation_depth", f"Tasks go at most {DELEGATION_DEPTH} levels down: {chain}.")


def inherited_stop(journal: Journal) -> Stop | None:
    """Return how a child stops because an ancestor is stopping, or None if none is.

    It parks if the ancestor parks, fails if the ancestor's budget is spent, and is otherwise cancelled.
    """
    stop = next((ancestor.stopping for ancestor in journal.ancestry[1:] if ancestor.stopping), None)
    if stop is None:
        return None
    if not stop.reason.state.ended:
        return Stop(Reason.INTERRUPTED, "Its parent was interrupted.")
    if stop.reason.startswith("max_"):
        return Stop(stop.reason, stop.detail)
    return Stop(Reason.CANCELLED, "Its parent ended.")
