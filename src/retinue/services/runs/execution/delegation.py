"""Handing tasks to other agents. A child is executed by the process that executes its parent."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeAlias

from retinue.core.digests import digest
from retinue.core.errors import RetinueError, StorageError, suggest
from retinue.core.limits import DELEGATION_DEPTH
from retinue.core.permissions.effects import DELEGATE, Capability, Effect
from retinue.core.ports.drivers import DelegationRequest
from retinue.core.ports.tools import Action, Output, ToolError
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Reason, Run, Stop, short
from retinue.services.context import children
from retinue.services.context.journal import Journal
from retinue.services.context.texts import checked_text
from retinue.services.runs.watching import follow
from retinue.tools.limits import SUMMARY_CHARACTERS

if TYPE_CHECKING:
    from retinue.services.runs.execution.execute import ClaimedRun

Execute: TypeAlias = "Callable[[ClaimedRun, Journal], Awaitable[Run]]"


class Delegation:
    """It imports the services above it on use, since the one path leads round: they execute this run too."""

    def __init__(self, journal: Journal, execute: Execute) -> None:
        self._journal = journal
        self._execute = execute
        self._app = journal.app.at(journal.workspace)
        self._one_at_a_time = asyncio.Lock()

    def plan(
        self, call: str, agent: str, prompt: str, continues: Run | None = None, budget: Budget | None = None
    ) -> Action:
        return self.plan_request(call, DelegationRequest(agent, prompt, continues, budget or Budget()))

    def plan_request(self, call: str, request: DelegationRequest) -> Action:
        from retinue.services.admission.review import RunRequest, admit
        from retinue.services.runs.creation import submit

        journal, agent, continues = self._journal, request.agent, request.continues
        self._require_within_reach(agent)
        child = RunRequest(
            agent=agent,
            model=request.model,
            continues=continues,
            budget=request.budget,
            apis=request.apis,
            ancestry=journal.ancestry,
        )
        try:
            prompt, admission = checked_text(self._app, request.prompt), admit(self._app, child)
        except RetinueError as error:
            raise ToolError(error.code, str(error)) from None

        async def perform() -> Output:
            key = children.key_of(journal.run, call)
            try:
                work = submit(self._app, admission, prompt, continues=continues, key=key, parent=journal)
            except StorageError:
                raise
            except RetinueError as error:
                raise ToolError(error.code, str(error)) from None
            if not isinstance(work, Run):
                return children.outcome(await self._see_through(work))
            return children.outcome(await self._await_reply(work) if work.member else work)

        summary = f"ask {agent}: {' '.join(prompt[: 4 * SUMMARY_CHARACTERS].split())[:SUMMARY_CHARACTERS]}"
        # What a member does is beyond this run's policy.
        needs = (Capability.DELEGATE, Capability.EXTERNAL) if admission.member else (Capability.DELEGATE,)
        effect = Effect(DELEGATE, summary, needs, digest=digest(prompt.encode()))
        return Action(effect, perform, lambda: prompt)

    async def finish_children(self) -> None:
        """Those of an earlier attempt come first, since their outcomes are results of this run's calls."""
        for child in children.unended(self._app, self._journal.run.id):
            from retinue.services.runs.resumption import restore_run

            if child.member:
                from retinue.services.team.replies import resume

                await self._await_reply(resume(self._app, child) if child.reason else child)
                continue
            claim = self._app.ledger.claims.take(child.id, under=self._journal.claim)
            if claim is None:
                raise RetinueError(
                    "child_owned", f"Another process is executing its child {short(child.id)}."
                )
            if self._app.ledger.run(child.id).state.ended:
                claim.release()
            else:
                await self._see_through(restore_run(self._app, claim))

    async def _see_through(self, work: "ClaimedRun") -> Run:
        with work.claim:
            try:
                async with self._one_at_a_time:
                    child = await self._execute(work, self._journal)
            finally:
                await work.driver.close()
        return _ended(child)

    async def _await_reply(self, request: Run) -> Run:
        while request.state.active:
            async for _ in follow(self._app, request.id):
                pass
            request = self._app.ledger.run(request.id)
        return _ended(request)

    def _require_within_reach(self, agent: str) -> None:
        line, delegates = self._journal.ancestry, self._journal.spec.delegates
        chain = " > ".join([*(journal.run.agent for journal in reversed(line)), agent])
        if any(journal.run.agent == agent for journal in line):
            raise ToolError("delegation_cycle", f"That would go round in a circle: {chain}.")
        if agent not in delegates:
            hint = suggest(agent, delegates) if delegates else "It may ask nobody."
            raise ToolError("not_a_delegate", f"`{line[0].run.agent}` may not ask `{agent}`. {hint}")
        if len(line) > DELEGATION_DEPTH:
            raise ToolError("delegation_depth", f"Tasks go at most {DELEGATION_DEPTH} levels down: {chain}.")


def _ended(child: Run) -> Run:
    if not child.state.ended:
        assert child.reason
        raise Stop(child.reason, f"Its child {short(child.id)} ({child.agent}) waits: {child.detail}")
    return child


def inherited_stop(journal: Journal) -> Stop | None:
    """What becomes of a child when an ancestor stops: it waits with it, or shares its budget's end."""
    stop = next((ancestor.stopping for ancestor in journal.ancestry[1:] if ancestor.stopping), None)
    if stop is None:
        return None
    if not stop.reason.state.ended:
        return Stop(Reason.INTERRUPTED, "Its parent was interrupted.")
    return (
        Stop(stop.reason, stop.detail)
        if stop.reason.startswith("max_")
        else Stop(Reason.CANCELLED, "Its parent ended.")
    )
