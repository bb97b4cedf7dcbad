"""One turn's request to the model: recorded, retried and charged."""

import asyncio
import math
import random
from collections.abc import Callable, Sequence
from itertools import count

from retinue.core.limits import BACKOFF_SECONDS, UNREACHABLE_ATTEMPTS
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.models import ChatModel, Completion, ModelFailure, ModelRequest, Price, cost_of
from retinue.core.runs.events import BudgetUnenforced, Fact, ModelReplied, ModelRequested, ModelRetried
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolSpec
from retinue.core.runs.usage import Charge, Usage
from retinue.drivers.native.transcript import Transcript

_FIRST_BACKOFF_SECONDS = 0.5
# A server that is unavailable for now parks the run. One that will never accept the request fails it.
_REASONS = {
    "transient": Reason.INTERRUPTED,
    "unreachable": Reason.INTERRUPTED,
    "auth": Reason.MODEL_AUTH,
    "context": Reason.CONTEXT_OVERFLOW,
    "rejected": Reason.MODEL_ERROR,
}


class Requester:
    def __init__(
        self, ctx: RunContext, model: ChatModel, prices: Callable[..., Sequence[Price]], attempts: int
    ) -> None:
        self._ctx = ctx
        self._model = model
        self._prices = prices
        self._attempts = attempts
        self._started = False
        self._answered = False

    async def request(self, transcript: Transcript, tools: Sequence[ToolSpec]) -> ModelReplied:
        ctx = self._ctx
        try:
            if not self._started:
                with ctx.uncharged():
                    await self._model.start(ctx.attendant.on_progress)
                self._started = True
            ctx.record(ModelRequested(transcript.checkpoint))
            spec = ctx.spec
            completion = await self._complete(
                ModelRequest(spec.instructions, tools, transcript.window.messages)
            )
        except ModelFailure as failure:
            raise Stop(_REASONS[failure.kind], failure.message) from failure
        self._answered = True
        tokens, cost = completion.tokens, completion.cost
        if cost is None:
            cost = cost_of(tokens, self._prices(completion.service_tier))
        replied = ModelReplied(transcript.with_unique_ids(completion.reply), tokens, cost)
        usage = Charge("key", "", tokens, cost).usage + Usage(turns=1)
        ctx.record(replied, *self._newly_unenforced(usage), usage=usage)
        return replied

    async def _complete(self, request: ModelRequest) -> Completion:
        ctx = self._ctx
        attempts = count(1)
        while True:
            try:
                return await self._model.complete(request, ctx.attendant.on_text)
            except asyncio.CancelledError:
                self._charge_unfinished()
                raise
            except ModelFailure as failure:
                self._charge_unfinished()
                delay = self._delay_after(failure, next(attempts))
                ctx.record(ModelRetried(ctx.hide_secrets(failure.message), round(delay, 2)))
            await asyncio.sleep(delay)
            ctx.enforce("tokens", "cost")

    def _charge_unfinished(self) -> None:
        if tokens := self._model.reported:
            self._ctx.record(usage=Charge("key", "", tokens, cost_of(tokens, self._prices())).usage)

    def _delay_after(self, failure: ModelFailure, attempt: int) -> float:
        """Return the seconds to wait before the next attempt, or raise if none is worth making."""
        # If the server has never answered, a wrong address is likelier than a transient fault.
        never_reached = failure.kind == "unreachable" and not self._answered
        attempts = min(self._attempts, UNREACHABLE_ATTEMPTS) if never_reached else self._attempts
        is_transient = _REASONS[failure.kind] is Reason.INTERRUPTED and failure.retry_after != math.inf
        if not is_transient or attempt >= attempts:
            raise failure
        backoff = min(BACKOFF_SECONDS, _FIRST_BACKOFF_SECONDS * 2 ** min(attempt - 1, 16))
        delay = backoff * random.uniform(0.75, 1) if failure.retry_after is None else failure.retry_after
        if self._ctx.usage.seconds + delay >= self._ctx.spec.budget.limit("seconds"):
            raise Stop(
                Reason.INTERRUPTED, f"{failure.message} Waiting {delay:.0f} s would pass the time budget."
            )
        return delay

    def _newly_unenforced(self, usage: Usage) -> list[Fact]:
        spent, stated = self._ctx.usage, self._ctx.spec.budget.stated
        no_usage = "The server reported no usage."
        no_price = f"No price is known for `{self._ctx.spec.model}`."
        return [
            BudgetUnenforced(limit, why)
            for limit, why in {"tokens": no_usage, "cost": no_usage if self._prices() else no_price}.items()
            if getattr(usage, limit) is None and getattr(spent, limit) is not None and limit not in stated
        ]
