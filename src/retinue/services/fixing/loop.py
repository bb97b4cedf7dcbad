"""Asking an agent round after round, in one conversation, until Retinue finds nothing wrong."""

from abc import ABC, abstractmethod
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.runs.run import Reason, Run, State, Stop, short
from retinue.services.admission.request import RunRequest
from retinue.services.context import children
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.handover import creation_of

_BUDGET_LIMITS = ("turns", "tool_calls", "tokens", "cost")


class OpenProblem(Struct, frozen=True):
    """What is left to do."""

    stop: Stop
    """How the run ends if the agent is not asked again."""
    prompt: str = ""
    """What an agent that knows nothing yet is told. It is empty if no agent can help."""
    follow_up: str = ""
    """What is enough for the agent of an earlier round."""


class _BudgetExhausted(Stop):
    """The budget allows no further round."""


class FixLoop(ABC):
    """A subclass says what is still wrong after each round."""

    def __init__(self, ctx: LiveRunContext, steps: Steps, request: RunRequest, limit: int) -> None:
        """`request` is what each round asks, and `limit` the most rounds."""
        self.rounds = 0
        self.limit = limit
        self.child: Run | None = request.continues
        """The agent's latest run."""
        self.stop: Stop | None = None
        """Why no round can follow the latest one."""
        self._ctx = ctx
        self._steps = steps
        self._request = request

    @abstractmethod
    async def after_round(self, problem: OpenProblem) -> OpenProblem | None:
        """Look at the work of a round that was about `problem`, and return what is left."""

    def before_round(self) -> None:  # noqa: B027
        """Called just before the agent is asked, and not when a finished round is replayed."""

    async def fix(self, problem: OpenProblem | None) -> Stop | None:
        """Return None once nothing is wrong, and otherwise why the run must end."""
        while problem:
            if self.stop or not problem.prompt or self.rounds >= self.limit:
                return self.stop or problem.stop
            try:
                await self._ask(problem)
            except _BudgetExhausted as exhausted:
                self.rounds -= 1
                return exhausted
            problem = await self.after_round(problem)
        # Passing checks cannot make up for that.
        return self.stop if self.stop and self.stop.reason is Reason.POLICY_BREACH else None

    async def _ask(self, problem: OpenProblem) -> None:
        self.rounds += 1
        result = await self._steps.gated(f"fix:{self.rounds}", partial(self._start_child, problem))
        agent, child = self._request.agent, children.child_of(self._ctx.journal, result.call)
        self.child = child or self.child
        if child is None:
            self.stop = Stop(Reason.CHECKS_FAILED, f"`{agent}` could not be asked. {result.text}")
        elif child.state is not State.COMPLETED:
            detail = f"Run {short(child.id)} of `{agent}` ended as {child.state}. {child.detail or ''}"
            reason = child.reason if child.state is State.FAILED else None
            self.stop = Stop(reason or Reason.CHECKS_FAILED, detail.strip())

    async def _start_child(self, problem: OpenProblem, call: str) -> None:
        try:
            self._ctx.enforce(*_BUDGET_LIMITS)
        except Stop as stop:
            if stop.reason is Reason.CANCELLED:
                raise
            raise _BudgetExhausted(stop.reason, stop.detail) from None
        self.before_round()
        profile = self._ctx.journal.app.providers.get(self.child.provider) if self.child else None
        earlier = self.child if profile and profile.capabilities.continues else None
        prompt = problem.follow_up if earlier and problem.follow_up else problem.prompt
        journal = self._ctx.journal
        if not earlier and (notice := creation_of(journal.app.ledger, journal.run.id).notice):
            prompt = f"{prompt}\n\n[{notice}]"
        request = replace(self._request, continues=earlier, fallback=self._ctx.spec.fallback)
        await self._ctx.start_child(call, request, prompt)
