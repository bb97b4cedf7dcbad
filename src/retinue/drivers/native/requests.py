"""One turn's request to the model: recorded, reserved, retried and charged."""

import asyncio
import math
import random
from collections.abc import Callable, Sequence
from itertools import count

from msgspec.structs import replace

from retinue.core import limits
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.models import ChatModel, Completion, ModelFailure, ModelRequest, Price, cost_of
from retinue.core.runs.events import ModelReplied, ModelRequested, ModelRetried, UsageReported
from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolSpec
from retinue.core.runs.usage import Charge, Tokens, tokens_in
from retinue.drivers.native.transcript import Transcript
from retinue.drivers.native.window import size_of

_FIRST_BACKOFF_SECONDS = 0.5
_WORTH_A_RETRY = ("quota", "transient", "unreachable")
_HOLDS = {
    "quota": HoldKind.QUOTA,
    "transient": HoldKind.OUTAGE,
    "unreachable": HoldKind.OUTAGE,
    "auth": HoldKind.ACCOUNT,
    "credit": HoldKind.ACCOUNT,
}
# Any other failure parks the run, since the server is only unavailable for now.
_REASONS = {"auth": Reason.MODEL_AUTH, "context": Reason.CONTEXT_OVERFLOW, "rejected": Reason.MODEL_ERROR}


class Requester:
    def __init__(
        self,
        ctx: RunContext,
        model: ChatModel,
        name: str,
        prices: Callable[[str | None], Sequence[Price]],
        attempts: int,
    ) -> None:
        """`name` is the model's own, without its kind. `prices` takes the service tier that a reply names."""
        self._ctx = ctx
        self._spending = ctx.spending
        self._model = model
        self._name = name
        self._prices = prices
        self._attempts = attempts
        self._started = False
        self._answered = False

    async def request(self, transcript: Transcript, tools: Sequence[ToolSpec]) -> ModelReplied:
        ctx, window = self._ctx, transcript.window
        await self._start()
        ctx.record(ModelRequested(transcript.checkpoint))
        request = ModelRequest(ctx.spec.instructions, tools, window.messages)
        completion, reservation = await self._complete(request, window.tokens)
        self._answered = True
        reply = transcript.with_unique_ids(completion.reply)
        if tokens := completion.tokens:
            charge = self._priced(tokens, completion.cost, completion.service_tier)
            replied = ModelReplied(reply, tokens, charge.cost)
            self._spending.charge(charge, replied, settles=reservation, turns=1)
        else:
            size = max(self._model.received or 0, size_of(reply))
            charge = self._estimated(Tokens(window.tokens, tokens_in(size)))
            replied = ModelReplied(reply, None, None)
            self._spending.charge(charge, replied, UsageReported.of(charge), settles=reservation, turns=1)
        self._spending.note_reply(self._model.account, self._name, self._name)
        return replied

    async def _start(self) -> None:
        if not self._started:
            try:
                with self._ctx.uncharged():
                    await self._model.start(self._ctx.attendant.on_progress)
            except ModelFailure as failure:
                hold = Hold(HoldKind.SETUP) if failure.kind == "auth" else None
                raise Stop(
                    _REASONS.get(failure.kind, Reason.INTERRUPTED), failure.message, hold=hold
                ) from failure
            self._started = True
            self._spending.require_available(self._model.account, self._name)

    async def _complete(self, request: ModelRequest, size: int) -> tuple[Completion, str]:
        """Return the model's reply and its reservation. `size` is about how many tokens are sent."""
        ctx = self._ctx
        estimate = self._estimated(Tokens(size, limits.ESTIMATED_OUTPUT_TOKENS))
        attempts = count(1)
        while True:
            reservation = await self._spending.reserve(estimate, estimate.usage)
            try:
                return await self._model.complete(request, ctx.attendant.on_text), reservation
            except asyncio.CancelledError:
                self._charge_unfinished(reservation, size)
                raise
            except ModelFailure as failure:
                self._charge_unfinished(reservation, size)
                if (delay := self._delay_after(failure, next(attempts))) is None:
                    raise self._stop_for(failure) from failure
                ctx.record(ModelRetried(ctx.hide_secrets(failure.message), round(delay, 2)))
            await asyncio.sleep(delay)

    def _charge_unfinished(self, reservation: str, size: int) -> None:
        if (received := self._model.received) is None:
            self._spending.charge(None, settles=reservation)
        else:
            tokens = self._model.reported or Tokens(size, 0)
            charge = self._estimated(replace(tokens, output=max(tokens.output, tokens_in(received))))
            self._spending.charge(charge, UsageReported.of(charge), settles=reservation)

    def _priced(self, tokens: Tokens, billed: float | None = None, tier: str | None = None) -> Charge:
        cost = cost_of(tokens, self._prices(tier)) if billed is None else billed
        return Charge(self._model.account.payer, self._name, tokens, cost)

    def _estimated(self, tokens: Tokens) -> Charge:
        return replace(self._priced(tokens), estimated="tokens")

    def _delay_after(self, failure: ModelFailure, attempt: int) -> float | None:
        """Return the seconds to wait before the next attempt, or None if none is worth waiting for here."""
        attempts = self._attempts
        # If the server has never answered, a wrong address is likelier than a transient fault.
        if failure.kind == "unreachable" and not self._answered:
            attempts = min(attempts, limits.UNREACHABLE_ATTEMPTS)
        backoff = min(limits.BACKOFF_SECONDS, _FIRST_BACKOFF_SECONDS * 2 ** min(attempt - 1, 16))
        delay = backoff * random.uniform(0.75, 1) if failure.retry_after is None else failure.retry_after
        longest = min(self._spending.patience, self._ctx.left("seconds") or 0)
        return delay if failure.kind in _WORTH_A_RETRY and attempt < attempts and delay <= longest else None

    def _stop_for(self, failure: ModelFailure) -> Stop:
        hold = None
        if kind := _HOLDS.get(failure.kind):
            seconds = None if failure.retry_after == math.inf else failure.retry_after
            hold = self._spending.hold(
                kind.refined_by(failure.message), self._model.account, self._name, seconds
            )
        return Stop(_REASONS.get(failure.kind, Reason.INTERRUPTED), failure.message, hold=hold)
